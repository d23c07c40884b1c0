"""Where a page, a table or a figure may be written."""

from pathlib import Path

from ..common.errors import UsageError
from ..storage.record import DIVERGED_FILE, FILE

PICTURES = ("pdf", "png")


def check_output(path: Path | None) -> None:
    """Refuse to write in the place of a record."""
    if path is not None and path.name in (FILE, DIVERGED_FILE):
        raise UsageError(f"{path.name} is the name of a run's record. Choose another for --output.")
