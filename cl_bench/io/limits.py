"""How much data is accepted. Each limit is checked from file headers, before anything is decoded."""

from ..common.errors import UsageError

MAX_BYTES = 16 * 2**30
MAX_DISK_BYTES = 512 * 2**30
MAX_PIXELS = 250_000_000
MAX_FILES = 2_000_000
MAX_CLASSES = 25_000
MAX_SECONDS = 3600
MAX_TABLE_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 2**30
MAX_LINE = 10_000_000
MAX_PACKING = 200
MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000


def check_bytes(size: int, origin: object, remedy: str = "Use a part of it.") -> None:
    if size > MAX_BYTES:
        raise UsageError(
            f"{origin} would take {size / 2**30:,.1f} GiB of memory; the limit is {MAX_BYTES // 2**30} GiB. {remedy}"
        )


def check_images(size: int, origin: object) -> None:
    """Decoded images need not fit into memory."""
    if size > MAX_DISK_BYTES:
        raise UsageError(
            f"{origin} would take {size / 2**30:,.1f} GiB once decoded; the limit is {MAX_DISK_BYTES // 2**30} GiB. "
            "Lower scenario.image_size."
        )


def check_table(rows: int, columns: int, origin: object) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise UsageError(
            f"{origin} has about {rows:,} rows and {columns:,} columns; the limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Use a part of it."
        )


def check_unpacked(size: int, packed: int, origin: object) -> None:
    if size > MAX_TABLE_BYTES:
        raise UsageError(f"{origin} is larger than {MAX_TABLE_BYTES // 2**30} GiB, the limit for a table.")
    if size > max(2**25, MAX_PACKING * packed):
        raise UsageError(f"{origin} unpacks to over {MAX_PACKING} times its size, the limit. Unpack it yourself.")
