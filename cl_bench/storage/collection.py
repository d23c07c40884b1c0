"""Finding the records below a folder."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..common.errors import UsageError
from ..common.process import uncollected
from .record import DIVERGED_FILE, FILE, Record, read_record


def _find(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give the folder that run or sweep wrote to.")
    if path.is_file():
        yield path
    for folder, inner, files in os.walk(path):
        inner.sort()
        if FILE in files or DIVERGED_FILE in files:
            yield Path(folder, FILE if FILE in files else DIVERGED_FILE)


@uncollected()  # searching ten thousand records for cycles takes as long as reading them
def collect(paths: Sequence[Path]) -> list[Record]:
    """Read the records below `paths`. A damaged one is named and skipped, and tuning runs are passed over."""
    records, tuning = [], 0
    for file in dict.fromkeys(file for path in paths for file in _find(path.expanduser())):
        try:
            record = read_record(file, brief=True)
        except UsageError as error:
            warnings.warn(f"{error} Skipping it.", stacklevel=1)
            continue
        tuning += record.examined_on != "test"
        records += [record] if record.examined_on == "test" else []
    if not records:
        note = f" It has {tuning} tuning runs, which are never ranked." if tuning else ""
        raise UsageError(f"There is no finished run in {', '.join(map(str, paths))}.{note}")
    return records
