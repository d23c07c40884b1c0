"""Finding the records below a folder."""

import functools
import json
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..common.console import plain
from ..common.errors import UsageError
from ..common.process import uncollected
from .bundle import is_bundle, read_verdict
from .record import DIVERGED_FILE, FILE, Origin, Record
from .record_reader import read_record

TUNING = "tuning"
"""The folder within `--out` that holds the trials of `tune`."""


def _find(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give the folder that run or sweep wrote to.")
    if path.is_file():
        yield path
    for folder, inner, files in os.walk(path):
        inner[:] = sorted(name for name in inner if not name.startswith("."))  # such as an unfinished bundle
        if FILE in files or DIVERGED_FILE in files:
            yield Path(folder, FILE if FILE in files else DIVERGED_FILE)


def _read_all(paths: Sequence[Path]) -> list[Record]:
    records = []
    for file in dict.fromkeys(file for path in paths for file in _find(path.expanduser())):
        try:
            records.append(read_record(file, brief=True))
        except UsageError as error:
            warnings.warn(f"{error} Skipping it.", stacklevel=1)
    return records


def tuning_runs(paths: Sequence[Path]) -> list[Record]:
    return [record for record in _read_all([path for path in paths if path.exists()]) if record.examined_on != "test"]


def note_origins(records: Sequence[Record], tuning: Sequence[Record]) -> None:
    """Give each record its bundle's verdict, and the count of its strategy's trials. A bundle has only its own."""

    @functools.cache
    def bundle_of(folder: Path) -> Path | None:
        """The outermost, as one within it could bring a verdict of its own."""
        outer = None if folder.parent == folder else bundle_of(folder.parent)
        return outer or (folder if is_bundle(folder) else None)

    verdict_of = functools.cache(read_verdict)
    tried: dict[tuple[Path | None, str], set[str]] = {}
    for trial in tuning:
        settings = [part.config for part in (trial.strategy, trial.policy, *trial.open_set.values()) if part]
        key = bundle_of(trial.folder.absolute()), trial.strategy.name
        tried.setdefault(key, set()).add(json.dumps([settings, trial.strategy.provider.code], sort_keys=True))
    for record in records:
        bundle = bundle_of(record.folder.absolute())
        origin = Origin(len(tried.get((bundle, record.strategy.name), ())), plain(bundle.name) if bundle else None)
        if bundle and (verdict := verdict_of(bundle)):
            origin = origin._replace(status=verdict.status, problem=next(iter(verdict.problems), None))
        record._origin = origin


@uncollected()  # searching ten thousand records for cycles takes as long as reading them
def collect(paths: Sequence[Path]) -> list[Record]:
    """Read the records below `paths`. A damaged one is named and skipped, and tuning runs are only counted."""
    found = _read_all(paths)
    records, tuning = ([one for one in found if (one.examined_on == "test") == wanted] for wanted in (True, False))
    if not records:
        note = f" It has {len(tuning)} tuning runs, which are never ranked." if tuning else ""
        raise UsageError(f"There is no finished run in {', '.join(map(str, paths))}.{note}")
    note_origins(records, tuning)
    return records
