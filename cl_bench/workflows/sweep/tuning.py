"""`tune`: a grid search on validation data, whose winner becomes an entry of a config file."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import tomlkit

from ...common.errors import RunError, UsageError
from ...common.files import write_text
from ...common.wording import text
from ...planning.configfile import ENTRIES
from ...planning.options import parse_assignments, read_toml
from ...planning.plan import Request
from ...results.record import Record
from . import grid
from .driver import Outcome

METRICS = ("accuracy", "auroc")
_TUNABLE = ("strategy.", "scorer.")


@dataclass(frozen=True)
class Candidate:
    entry: str
    """The strategy, or the entry of the config file, that is being tuned."""
    point: dict[str, str]
    requests: list[Request]
    """One for each scenario."""

    @property
    def settings(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.point.items())


def parse_grid(assignments: Sequence[str]) -> list[dict[str, str]]:
    """Every combination. Commas part the values, except within brackets."""
    axes = {}
    for key, values in parse_assignments(assignments, "--grid").items():
        if not key.startswith(_TUNABLE):
            raise UsageError(
                f"--grid takes strategy. and scorer. keys, not {key}: the rest is equal for all strategies."
            )
        axes[key] = list(dict.fromkeys(filter(None, map(str.strip, re.findall(r"\s*\[[^\]]*\]|[^,]+", values)))))
        if not axes[key]:
            raise UsageError(f"--grid {key} has no values. Give some, as in {key}=0.001,0.0003.")
    if len(axes) < len(assignments):
        raise UsageError("--grid names a key twice. Give all its values at once, with commas between them.")
    grid.check_size(math.prod(map(len, axes.values())))
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def candidates(pairs: Sequence[Request], points: Sequence[dict[str, str]]) -> list[Candidate]:
    by_entry: dict[str, list[Request]] = {}
    for request in pairs:
        by_entry.setdefault(request.label or str(request.strategy), []).append(request)
    result = []
    for (entry, requests), point in itertools.product(by_entry.items(), points):
        label = " ".join([entry, *(f"{key}={value}" for key, value in point.items())])
        changes: dict[str, Any] = {"label": label, "tuning": True}
        own = [replace(r, options={**r.options, **point}, out=r.out / "tuning", **changes) for r in requests]
        result.append(Candidate(entry, point, own))
    return result


def _value(record: Record, metric: str) -> float:
    if metric == "auroc":
        value = next((result.auroc for result in record.open_set.values()), None)
        if value is None:
            raise UsageError("--metric auroc needs a scorer, and far unknowns that have training data to tune on.")
        return value
    return -(record.metrics.mse or 0) if record.metrics.final_accuracy is None else record.metrics.final_accuracy


def scores(candidates: Sequence[Candidate], outcome: Outcome, metric: str) -> list[tuple[float, Record] | None]:
    """Each candidate's mean over its runs, with one of their records. None if any of them did not finish."""
    records: dict[str | None, list[Record | None]] = {}
    for run in outcome.runs:
        records.setdefault(run.request.label, []).append(outcome.record(run))
    result: list[tuple[float, Record] | None] = []
    for own in (records[candidate.requests[0].label] for candidate in candidates):
        done = [record for record in own if record is not None]
        result.append((fmean(_value(record, metric) for record in done), done[0]) if len(done) == len(own) else None)
    if not any(result):
        raise RunError("No candidate finished all its runs, so there is no winner.")
    return result


def section(candidate: Candidate, record: Record) -> dict[str, Any]:
    """The winner as an entry, with its values as they were validated."""
    request = candidate.requests[0]
    entry: dict[str, Any] = {"name": record.strategy.name}
    if request.scorers is not None or any(key.startswith("scorer.") for key in request.options):
        entry["scorers"] = list(record.open_set)
    for key in (key for key in request.options if key.startswith(_TUNABLE)):
        kind, *middle, name = key.split(".")
        value = (record.open_set[middle[0]] if middle else record.strategy).config[name]
        table = entry.setdefault(kind, {})
        (table.setdefault(middle[0], {}) if middle else table)[name] = text(value) if value is None else value
    return entry


def write_section(path: Path, stem: str, entry: Mapping[str, Any], comment: str) -> str:
    """Add the entry, and return its label. The rest of the file stays as it is, an entry of the same label too."""
    existing = read_toml(path).get(ENTRIES, {}) if path.exists() else {}
    labels = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    label = next(label for label in labels if existing.get(label, entry) == entry)
    if label not in existing:
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
        entries = document.setdefault(ENTRIES, tomlkit.table(is_super_table=True))
        entries[label] = entry
        if isinstance(entries[label], tomlkit.items.Table):
            entries[label].comment(comment)
        write_text(path.resolve(), tomlkit.dumps(document))
    return label
