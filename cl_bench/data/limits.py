"""How much data is accepted. Each limit is checked from file headers, before anything is decoded."""

from ..common.errors import UsageError

MAX_BYTES = 16 * 2**30
MAX_PIXELS = 250_000_000
MAX_FILES = 2_000_000
MAX_CLASSES = 25_000


def check_bytes(size: int, origin: object, remedy: str = "Use a part of it.") -> None:
    if size > MAX_BYTES:
        raise UsageError(
            f"{origin} would take {size / 2**30:,.1f} GiB of memory; the limit is {MAX_BYTES // 2**30} GiB. {remedy}"
        )
