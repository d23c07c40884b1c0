"""Running an entry again. Its code gets a process of its own, and a copy of its files."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...common.errors import UsageError
from ...common.wording import listed
from ...storage import answer_sheets
from ...storage.bundle import Manifest
from ...storage.record import FILE, Record
from ...storage.record_reader import read_record
from .. import TOLERANCE
from ..reproduction import compare
from .regrading import differences

_MEASURED = {"train_seconds", "eval_seconds", "peak_rss_bytes"}


class Outcome(NamedTuple):
    difference: str | None
    excused: bool = False
    """True if the figures are close, and another machine may explain the rest."""


def rerun(record: Record, bundle: Path, manifest: Manifest, data_dir: Path | None, device: str) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for place in {place for places in manifest.plugins for place in places}:
            (scratch / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle / place, scratch / place)
        shutil.copyfile(record.path, scratch / FILE)
        words = [sys.executable, "-m", "cl_bench", "reproduce", str(scratch / FILE), "--tolerance", "1"]
        words += ["--out", str(scratch / "out"), "--device", device]
        words += ["--data-dir", str(data_dir)] if data_dir else []
        words += [word for places in manifest.plugins for word in ("--plugin", str(scratch / places[0]))]
        code = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=False).returncode
        try:
            again = read_record(next((scratch / "out").rglob(FILE)))
            return _compared(record, again)
        except (StopIteration, UsageError):
            return Outcome(f"its rerun ended with exit code {code}, and without a result")


def _terms(record: Record) -> dict[str, Any]:
    """What a row shows, and no processor changes."""
    parts = {"strategy": record.strategy, "policy": record.policy, **record.open_set}
    plugins = {
        name: [part.version, part.config, part.provider.code, part.provider.distribution]
        for name, part in parts.items()
        if part
    }
    terms = record.model_dump(mode="json", include={"train", "overrides", "backbone"})
    return terms | {"plugins": plugins, "privileges": record.strategy.privileges, "scorers": record.strategy.scorers}


def _compared(record: Record, again: Record) -> Outcome:
    for other_terms in differences("run", _terms(record), _terms(again), "the rerun"):
        return Outcome(other_terms)
    if again.overspent:
        return Outcome(f"in the rerun, {again.overspent[0]}")
    if (difference := next(_departures(record, again), None)) is None:
        return Outcome(None)
    other = _other_machine(record, again)
    close = all(one.agrees for one in compare(record, again, TOLERANCE)) and _costs_are_close(record, again)
    return Outcome(
        f"{difference}. Not as in the record: {listed(other)}" if other else difference, bool(other and close)
    )


def _departures(record: Record, again: Record) -> Iterator[str]:
    for exam in range(len(record.scenario.experiences)):
        old, new = (answer_sheets.read(one.folder, exam) for one in (record, again))
        if not old.equals(new):
            count = (old.answered != new.answered).sum() if len(old.answered) == len(new.answered) else "all"
            what = f"other answers ({count} of {len(old.answered):,})" if count else "other scores"
            yield f"in exam {exam + 1}, the rerun gave {what}"
    first, second = (
        {"cost": one.cost.model_dump(exclude=_MEASURED), "rounds": [r.model_dump() for r in one.rounds]}
        for one in (record, again)
    )
    yield from differences("run", first, second, "the rerun")


def _costs_are_close(record: Record, again: Record) -> bool:
    pairs = ((value, getattr(again.cost, key, None)) for key, value in record.cost if key not in _MEASURED)
    return all(old == new or (old and new and abs(old - new) <= TOLERANCE * new) for old, new in pairs)


def _other_machine(record: Record, again: Record) -> list[str]:
    old, new = record.environment, again.environment
    other = [key for key in ("device", "processor", "threads", "matmul") if getattr(old, key) != getattr(new, key)]
    other += ["device"] if new.device != "cpu" else []  # on which a run need not repeat itself exactly
    return other + [name for name, version in new.versions.items() if old.versions.get(name) != version]
