"""Ranking records: like with like, a row for each config and code, and a test of who is really best."""

import json
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from ..collector import uncollected
from ..errors import UsageError
from .record import FILE, OpenSet, Record, read_record

ALPHA = 0.05
TEST = f"paired t-test by seed, two-sided, p >= {ALPHA}"

Standing = Literal["best", "tied", "untested", "behind", "privileged", "unranked"]
Measure = Callable[[Record, OpenSet | None], float | None]

MEASURES: dict[str, Measure] = {
    "final_accuracy": lambda record, _: record.metrics.final_accuracy,
    "average_incremental_accuracy": lambda record, _: record.metrics.average_incremental_accuracy,
    "forgetting": lambda record, _: record.metrics.forgetting,
    "mse": lambda record, _: record.metrics.mse,
    "ssim": lambda record, _: record.metrics.ssim,
    "psnr": lambda record, _: record.metrics.psnr,
    "auroc": lambda _, scored: scored.auroc if scored else None,
    "fpr95": lambda _, scored: scored.fpr95 if scored else None,
    "oscr": lambda _, scored: scored.oscr if scored else None,
    "detected": lambda _, scored: scored.detected if scored else None,
    "near_auroc": lambda _, scored: scored.near.auroc if scored else None,
    "train_seconds": lambda record, _: record.cost.train_seconds,
    "state_bytes": lambda record, _: record.cost.state_bytes,
    "stored_samples": lambda record, _: record.cost.stored_samples,
}


@dataclass(frozen=True)
class Statistic:
    mean: float
    std: float | None
    """The sample standard deviation. None for one seed."""


@dataclass
class Row:
    name: str
    records: dict[int, Record]
    """By seed."""
    scorer: str | None = None
    values: dict[str, Statistic | None] = field(default_factory=dict)
    rank: int | None = None
    standing: Standing = "unranked"
    p_value: float | None = None
    reference: bool = False
    """True if it is shipped with cl-bench."""

    @property
    def example(self) -> Record:
        return next(iter(self.records.values()))


@dataclass
class Board:
    title: str
    rows: list[Row]
    measure: str
    """What it is ranked by."""
    notes: list[str] = field(default_factory=list)

    @property
    def example(self) -> Record:
        return self.rows[0].example


def _find(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give the folder that run or sweep wrote to.")
    if path.is_file():
        yield path
    for folder, inner, files in os.walk(path):
        inner.sort()
        if FILE in files:
            yield Path(folder, FILE)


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


def paired_p_value(first: dict[int, float], second: dict[int, float]) -> float | None:
    """The two-sided p of a paired t-test over the seeds that both have. None if those are fewer than two."""
    from scipy.special import stdtr

    differences = _statistic([first[seed] - second[seed] for seed in first.keys() & second.keys()])
    if differences is None or differences.std is None:
        return None
    if differences.std == 0:
        return float(differences.mean == 0)
    n = len(first.keys() & second.keys())
    return float(2 * stdtr(n - 1, -abs(differences.mean) / differences.std * math.sqrt(n)))


def _statistic(values: Sequence[float | None]) -> Statistic | None:
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    mean = fmean(known)
    squares = math.fsum((value - mean) ** 2 for value in known)
    return Statistic(mean, math.sqrt(squares / (len(known) - 1)) if len(known) > 1 else None)


def setting(record: Record) -> dict[str, Any]:
    """What must be equal for runs to share a table."""
    scenario = record.scenario
    return {
        **{f"scenario.{key}": value for key, value in scenario.config.items()},
        **{f"train.{key}": value for key, value in record.train.items()},
        "version": scenario.version,
        "data": scenario.fingerprint,
    }


def _method(record: Record) -> dict[str, Any]:
    """What must be equal for runs to share a row."""
    strategy, scorers = record.strategy, record.open_set
    return {
        **strategy.config,
        **{f"{name}.{key}": value for name, result in scorers.items() for key, value in result.config.items()},
        "scorers": list(scorers),
        "parent": record.parent,
        "code": [strategy.version, strategy.privileges, strategy.provider.code, record.environment.harness]
        + [result.provider.code for result in scorers.values()],
    }


def _key(*parts: object) -> str:
    return json.dumps(parts, sort_keys=True)


def _tell_apart(names: Sequence[str], settings: Sequence[dict[str, Any]]) -> list[str]:
    """Add to each name that occurs more than once the settings in which its holders differ."""
    from ..catalogue import text
    from ..provenance import digest

    groups: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        groups.setdefault(name, []).append(i)
    result = list(names)
    for name, members in groups.items():
        shared = [key for key in settings[members[0]] if all(key in settings[i] for i in members)]
        keys = [key for key in shared if len({_key(settings[i][key]) for i in members}) > 1]
        plain = [key for key in keys if key not in ("code", "data")]
        if len({_key([settings[i][key] for key in plain]) for i in members}) == len(members):
            keys = plain
        for i in members if len(members) > 1 else ():
            hashed = {key: digest([_key(settings[i][key]).encode()])[:6] for key in keys if key not in plain}
            result[i] = f"{name} ({', '.join(f'{key}={text(hashed.get(key, settings[i][key]))}' for key in keys)})"
    return result


def rank(records: Iterable[Record], scorer: str | None = None, reference: Iterable[Record] = ()) -> list[Board]:
    """The `reference` records keep rows of their own."""
    tables: dict[str, dict[tuple[bool, str], dict[int, Record]]] = {}
    for shipped, group in ((False, records), (True, reference)):
        for record in group:
            rows = tables.setdefault(_key(record.scenario.name, setting(record)), {})
            seeds = rows.setdefault((shipped, _key(record.strategy.name, _method(record))), {})
            seeds.setdefault(record.seed, record)
    boards = []
    for _, rows in sorted(tables.items()):
        names = (name for by_seed in rows.values() for name in by_seed[min(by_seed)].open_set)
        scorers = Counter(name for name in names if scorer in (None, name))
        boards.append(_board([_row(by_seed, scorers, shipped) for (shipped, _), by_seed in rows.items()]))
    titles = _tell_apart([board.title for board in boards], [setting(board.example) for board in boards])
    for board, title in zip(boards, titles, strict=True):
        board.title = title
    if scorer is not None and not any(row.scorer for board in boards for row in board.rows):
        raise UsageError(f"No run has the scorer {scorer!r}. Run with --scorer {scorer} first.")
    return boards


def _row(by_seed: dict[int, Record], scorers: Counter[str], reference: bool) -> Row:
    """Of its scorers, a row shows the one that most rows have, so that like stands beside like."""
    records = dict(sorted(by_seed.items()))
    first = next(iter(records.values()))
    label = next((record.label for record in records.values() if record.label), first.strategy.name)
    chosen = max((name for name in first.open_set if name in scorers), key=scorers.__getitem__, default=None)
    row = Row(f"{label} (reference)" if reference else label, records, chosen, reference=reference)
    for key, measure in MEASURES.items():
        row.values[key] = _statistic([measure(r, r.open_set.get(row.scorer or "")) for r in records.values()])
    return row


def _board(rows: list[Row]) -> Board:
    for row, name in zip(
        rows, _tell_apart([row.name for row in rows], [_method(row.example) for row in rows]), strict=True
    ):
        row.name = name
    first = rows[0].example
    measure, sign = ("final_accuracy", -1) if first.accuracy_matrix is not None else ("mse", 1)

    def order(row: Row) -> tuple[bool, float, str]:
        value = row.values[measure]
        return bool(row.example.strategy.privileges), math.inf if value is None else sign * value.mean, row.name

    def by_seed(row: Row) -> dict[int, float]:
        return {seed: MEASURES[measure](record, None) or 0.0 for seed, record in row.records.items()}

    rows.sort(key=order)
    for i, row in enumerate(rows):
        if row.example.strategy.privileges:
            row.standing = "privileged"
        elif row.values[measure] is not None:
            row.rank = rows[i - 1].rank if i and order(rows[i - 1])[1] == order(row)[1] else i + 1
            row.p_value = paired_p_value(by_seed(rows[0]), by_seed(row)) if i else None
            tested: Standing = "untested" if row.p_value is None else "tied" if row.p_value >= ALPHA else "behind"
            row.standing = tested if i else "best"
    return Board(f"{first.scenario.name}, {first.preset}", rows, measure)
