"""`tune`: a grid search on validation data, whose winner becomes an entry of a config file."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import tomlkit

from ..common.errors import RunError, UsageError
from ..common.files import write_text
from ..common.wording import text
from ..planning.configfile import ENTRIES
from ..planning.options import read_toml
from ..planning.plan import Request
from ..plugin.specs import Metric
from ..reporting.leaderboard.measures import Measures
from ..storage.collection import TUNING
from ..storage.record import Record
from .driver import Outcome

ACCURACY = "accuracy"
"""It stands for the final accuracy or, where there is none, for what ranks the scenario's table."""
_TUNABLE = ("strategy.", "scorer.", "policy.")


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


def candidates(pairs: Sequence[Request], points: Sequence[dict[str, str]]) -> list[Candidate]:
    for key in (key for key in points[0] if not key.startswith(_TUNABLE)):
        raise UsageError(
            f"tune takes strategy. and scorer. keys, and policy. ones, not {key}: the rest is equal for all strategies."
        )
    by_entry: dict[str, list[Request]] = {}
    for request in pairs:
        by_entry.setdefault(request.label or str(request.strategy), []).append(request)
    result = []
    for (entry, requests), point in itertools.product(by_entry.items(), points):
        label = " ".join([entry, *(f"{key}={value}" for key, value in point.items())])
        changes: dict[str, Any] = {"label": label, "tuning": True}
        own = [replace(r, options={**r.options, **point}, out=r.out / TUNING, **changes) for r in requests]
        result.append(Candidate(entry, point, own))
    return result


def metric_for(name: str, outcome: Outcome, known: Measures) -> Metric:
    usual = (record.measure for record in outcome.records() if record.metrics.final_accuracy is None)
    return known[name if name != ACCURACY else next(usual, "final_accuracy")]


def _value(record: Record, metric: Metric) -> float:
    if (value := metric.compute(record)) is None:
        needs = " It needs a scorer, and unknowns that have training data to tune on." if metric.of_scorer else ""
        raise UsageError(f"--metric {metric.name} is not defined for runs on {record.scenario.name}.{needs}")
    return value


def scores(candidates: Sequence[Candidate], outcome: Outcome, metric: Metric) -> list[tuple[float, Record] | None]:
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
        kind, *path = key.split(".")
        table = entry.setdefault(kind, {})
        part = record.open_set[path[0]] if kind == "scorer" else getattr(record, kind)
        table, name = (table.setdefault(path[0], {}), path[1]) if kind == "scorer" else (table, path[0])
        value = part.config.get(name, request.options[key])  # the key may be an alias
        table[name] = text(value) if value is None or isinstance(value, dict) else value
    if request.policy is not None:
        entry.setdefault("policy", {})["name"] = request.policy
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
