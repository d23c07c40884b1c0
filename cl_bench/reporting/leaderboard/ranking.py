"""Ranking records: like with like, only what kept to the rules, and with a test of who is really best."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal

from ...common.errors import UsageError
from ...common.wording import listed
from ...storage.record import PROTOCOL, Record
from . import grouping_keys
from .measures import COSTS, FAR, MEASURES, OPEN_SET
from .significance import ALPHA, Statistic, holm, paired_p_value, statistic
from .unknowns import CommonUnknowns

FALLBACK_SCORER = "evt"

Standing = Literal["best", "tied", "untested", "behind", "privileged", "unranked"]


@dataclass
class Row:
    name: str
    example: Record
    records: dict[int, Record]
    """The runs that finished, by seed."""
    diverged: list[int]
    """The seeds of those that did not."""
    scorer: str | None = None
    values: dict[str, Statistic | None] = field(default_factory=dict)
    rank: int | None = None
    standing: Standing = "unranked"
    reason: str | None = None
    """Why it is not ranked."""
    p_value: float | None = None
    """Against the best row, after Holm's correction."""
    reference: bool = False
    """True if it is shipped with cl-bench."""
    label: str = ""
    """Its name, without what tells it from others of that name."""


@dataclass
class Board:
    title: str
    example: Record
    rows: list[Row]
    measure: str
    """What it is ranked by."""
    unknowns: list[str]
    """The far sources that its open-set figures are means over."""
    notes: list[str]
    common: CommonUnknowns

    def by_scorer(self, row: Row, scorer: str) -> dict[str, Statistic | None]:
        """The open-set figures that a row would have with another of its scorers."""
        records = row.records.values()
        return {key: statistic([_measure(key, r, scorer, self.common) for r in records]) for key in OPEN_SET}


def rank(records: Iterable[Record], scorer: str | None = None, reference: Iterable[Record] = ()) -> list[Board]:
    """The `reference` records keep rows of their own."""
    tables: dict[str, dict[tuple[bool, str], dict[int, Record]]] = {}
    for shipped, group in ((False, records), (True, reference)):
        for record in group:
            seeds = tables.setdefault(grouping_keys.table_key(record), {}).setdefault(
                (shipped, grouping_keys.row_key(record)), {}
            )
            seeds[record.seed] = _one_of(seeds.get(record.seed, record), record)
    boards = [
        _board([_row(by_seed, scorer, shipped) for (shipped, _), by_seed in rows.items()]) for rows in tables.values()
    ]
    titles = grouping_keys.tell_apart(
        [board.title for board in boards], [grouping_keys.setting(board.example) for board in boards]
    )
    for board, title in zip(boards, titles, strict=True):
        board.title = title
    if scorer is not None and not any(row.scorer for board in boards for row in board.rows):
        raise UsageError(f"No run has the scorer {scorer!r}. Run with --scorer {scorer} first.")
    return sorted(boards, key=lambda board: (board.example.scenario.name, -board.example.protocol, board.title))


def _one_of(first: Record, second: Record) -> Record:
    """A seed that is found twice counts once. A second try does not undo a divergence, or the overspending."""
    kept = max(first, second, key=lambda record: (record.diverged is not None, bool(record.overspent)))
    if first.strategy.provider.package != second.strategy.provider.package and first.metrics != second.metrics:
        warnings.warn(
            f"{first.folder} and {second.folder} have one method and seed, but other code and other results. "
            f"The row shows {kept.folder}. If the method has changed, raise its version.",
            stacklevel=1,
        )
    return kept


def default_scorer(record: Record) -> str | None:
    """The first that its method names and that it ran with, or else evt, or else its first."""
    names = (*record.strategy.scorers, FALLBACK_SCORER, *record.open_set)
    return next((name for name in names if name in record.open_set), None)


def _row(by_seed: dict[int, Record], scorer: str | None, reference: bool) -> Row:
    runs = dict(sorted(by_seed.items()))
    finished = {seed: record for seed, record in runs.items() if record.diverged is None}
    first = next(iter((finished or runs).values()))
    label = next((record.label for record in runs.values() if record.label), first.name)
    chosen = default_scorer(first) if scorer is None else scorer if scorer in first.open_set else None
    name = f"{label} (reference)" if reference else label
    row = Row(name, first, finished, sorted(runs.keys() - finished.keys()), chosen, reference=reference, label=name)
    reasons = next((record.overspent for record in runs.values() if record.overspent), [])
    if row.diverged:
        reasons.insert(0, f"{len(row.diverged)} of its {len(runs)} seeds diverged ({listed(map(str, row.diverged))})")
    if first.strategy.privileges:
        row.standing = "privileged"
        reasons.append(f"it is given {listed(first.strategy.privileges).replace('_', ' ')}")
    row.reason = ", and ".join(reasons) or None
    return row


def _measure(key: str, record: Record, scorer: str | None, unknowns: CommonUnknowns) -> float | None:
    if key in FAR:
        return None if scorer is None else unknowns.far(record, scorer, key)
    if key == "near_auroc":
        return None if scorer is None else unknowns.near_auroc(record, scorer)
    value: float | None = getattr(record.cost if key in COSTS else record.metrics, key)
    return value


def _board(rows: list[Row]) -> Board:
    unknowns = CommonUnknowns([record for row in rows if row.scorer for record in row.records.values()])
    names = grouping_keys.tell_apart([row.name for row in rows], [grouping_keys.method(row.example) for row in rows])
    for row, name in zip(rows, names, strict=True):
        row.name = name
        for key in MEASURES:
            row.values[key] = statistic([_measure(key, r, row.scorer, unknowns) for r in row.records.values()])
    first = rows[0].example
    scenarios = sorted(
        {
            r.scenario.name
            for row in rows
            if row.reference == rows[0].reference
            for r in (row.example, *row.records.values())
        }
    )
    accuracy = "anytime_accuracy" if first.scenario.online else "final_accuracy"
    measure = accuracy if first.accuracy_matrix is not None else "mse"
    _place(rows, measure)
    notes = unknowns.notes
    if first.protocol != PROTOCOL:
        notes.append(
            f"These runs have protocol {first.protocol}, and are ranked apart from those of protocol {PROTOCOL}."
        )
    title = ", ".join([listed(scenarios), first.preset, *_pretrained(first)])
    return Board(title, first, rows, measure, unknowns.names, notes, unknowns)


def _pretrained(record: Record) -> list[str]:
    """The weights that every row of a table is given, so that no figure reads as one from scratch."""
    scenario, (kind, _, backbone) = record.scenario, record.train["backbone"].partition(":")
    remarks = [f"from pretrained {PurePath(backbone).name}"] if kind == "timm" else []
    if scenario.encoder is not None:
        precision = " in bfloat16" * (scenario.config.get("encoder_precision") == "bfloat16")
        remarks.append(f"on pretrained {scenario.encoder}{precision}")
    return remarks


def _place(rows: list[Row], measure: str) -> None:
    """Sort the rows, and give each its rank and standing."""

    def loss(row: Row) -> float:
        value = row.values[measure]
        return math.inf if value is None else value.mean if measure == "mse" else -value.mean

    def by_seed(row: Row) -> dict[int, float]:
        return {seed: getattr(record.metrics, measure) for seed, record in row.records.items()}

    for row in rows:
        if row.reason is None and row.values[measure] is None:
            row.reason = f"it has no {measure.replace('_', ' ')}"
    rows.sort(key=lambda row: (row.standing == "privileged", row.reason is not None, loss(row), row.name))
    ranked = [row for row in rows if row.reason is None]
    p_values = holm([paired_p_value(by_seed(ranked[0]), by_seed(row)) if i else None for i, row in enumerate(ranked)])
    for i, (row, p_value) in enumerate(zip(ranked, p_values, strict=True)):
        row.rank = ranked[i - 1].rank if i and loss(ranked[i - 1]) == loss(row) else i + 1
        row.p_value = p_value
        tested: Standing = "untested" if p_value is None else "tied" if p_value >= ALPHA else "behind"
        row.standing = tested if i else "best"
