"""Ranking records: like with like, only what kept to the rules, and with marks that noise cannot win."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from types import MappingProxyType
from typing import Literal, NamedTuple

from ...common.errors import UsageError
from ...common.wording import listed
from ...plugin.config import LOG_MEL, PATCH_ENCODERS
from ...storage.record import PROTOCOL, Record
from .. import formatting
from . import grouping_keys, measures
from .consistency import contradiction
from .measures import Measures
from .significance import MARGIN, Statistic, difference, statistic
from .unknowns import CommonUnknowns

FALLBACK_SCORERS = ("evt", "evt-plus")
_PLAIN_INPUTS: Mapping[str | None, str] = {
    "image": "pixels",
    "audio": "spectrograms",
    "vector": "vectors",
    "series": "time series",
    "table": "the columns of a table",
    "tensor": "images as their transforms give them",
}
_PLAIN_NETWORKS = {
    "vit_small_patch14_dinov2.lvd142m": "DINOv2 (ViT-S/14)",
    "vit_base_patch16_224.augreg_in21k": "ViT-B/16 (ImageNet-21k)",
    "vit_tiny_patch16_224.augreg_in21k_ft_in1k": "ViT-Tiny/16 (ImageNet)",
    "all-MiniLM-L6-v2": "MiniLM",
    "granite-embedding-107m-multilingual": "multilingual Granite",
}
"""The weights that are a default or have a reference. Any others go by the name that the user gave."""
REFERENCE = " (reference)"

Standing = Literal["best", "tied", "untested", "behind", "privileged", "unranked"]
Limits = Mapping[str, float]
"""The most that a row may have spent, by the cost's key."""
NO_LIMITS: Limits = MappingProxyType({})
FRONTIERS = ("state_bytes", "train_flops")


@dataclass
class Row:
    name: str
    example: Record
    records: dict[int, Record]
    """The runs that finished, by seed."""
    diverged: list[int]
    """The seeds of those that did not."""
    scorer: str | None = None
    measures: Measures = field(default_factory=dict)
    values: dict[str, Statistic | None] = field(default_factory=dict)
    by_seed: dict[int, dict[str, float | None]] = field(default_factory=dict)
    rank: int | None = None
    standing: Standing = "unranked"
    reason: str | None = None
    """Why it is not ranked."""
    difference: tuple[float, float] | None = None
    """The interval of its figure less the best row's."""
    best_at: list[str] = field(default_factory=list)
    """The costs in which no row that spends as little or less is better."""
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
    measures: Measures

    @property
    def of_scorers(self) -> list[str]:
        """The metrics that depend on the scorer."""
        return [key for key, one in self.measures.items() if one.of_scorer]

    def with_scorer(self, row: Row, scorer: str) -> Row:
        """The row as it would be with another of its scorers."""
        return _measured(replace(row, scorer=scorer), {key: self.measures[key] for key in self.of_scorers}, self.common)

    def by_scorer(self, row: Row, scorer: str) -> dict[str, Statistic | None]:
        return self.with_scorer(row, scorer).values

    def standings(self, key: str, rows: Sequence[Row]) -> list[tuple[Standing, tuple[float, float] | None]]:
        """How each of `rows` stands to the best of them in one measure, and the interval of its difference."""

        def by_seed(row: Row) -> dict[int, float]:
            return {seed: values[key] or 0 for seed, values in row.by_seed.items()}

        best = min(rows, key=lambda row: (_loss(row, key), -len(row.records)))
        lowest = _loss(best, key)
        margin = MARGIN * (1 if best.measures[key].bounds[1] == 1 else abs(lowest)) + 1e-12  # or else 1% of the best
        results: list[tuple[Standing, tuple[float, float] | None]] = []
        for row in rows:
            ends = None if _loss(row, key) == lowest else difference(by_seed(row), by_seed(best))
            if ends is not None:
                results.append(("tied" if max(map(abs, ends)) <= margin else "behind", ends))
            else:
                gap = _loss(row, key) - lowest
                results.append(("best" if not gap else "untested" if gap <= margin else "behind", None))
        return results


def _loss(row: Row, key: str) -> float:
    value = row.values[key]
    return math.inf if value is None else round(-value.mean if row.measures[key].higher_is_better else value.mean, 12)


class Order(NamedTuple):
    """What a table has figures of, and which of them ranks it. By default that is its scenario's own."""

    measures: Measures | None = None
    by: str | None = None


USUAL_ORDER = Order()


def rank(
    records: Iterable[Record],
    scorer: str | None = None,
    reference: Iterable[Record] = (),
    limits: Limits = NO_LIMITS,
    order: Order = USUAL_ORDER,
) -> list[Board]:
    """The `reference` records keep rows of their own, and so do those of each bundle."""
    known = order.measures or measures.load()
    tables: dict[str, dict[tuple[bool, str | None, str], dict[int, Record]]] = {}
    for shipped, group in ((False, records), (True, reference)):
        for record in group:
            rows = tables.setdefault(grouping_keys.table_key(record), {})
            seeds = rows.setdefault((shipped, record.origin.entry, grouping_keys.row_key(record)), {})
            seeds[record.seed] = _one_of(seeds[record.seed], record) if record.seed in seeds else record
    all_rows = [[_row(by_seed, scorer, key[0]) for key, by_seed in rows.items()] for rows in tables.values()]
    within = ([row for row in rows if _is_within(row, limits)] for rows in all_rows)
    boards = [_board(rows, known, order.by) for rows in within if rows]
    if order.by and boards and all(board.measure != order.by for board in boards):
        raise UsageError(f"None of these runs has the metric {order.by}.")
    if all_rows and not boards:
        raise UsageError("No row has spent so little. Raise --max-bytes or --max-flops.")
    for board in boards if limits else ():
        most = listed(f"{value:,.0f} {'bytes' if key == 'state_bytes' else 'FLOPs'}" for key, value in limits.items())
        board.notes.append(f"It has only the rows that are known to have spent at most {most}.")
    titles = grouping_keys.tell_apart(
        [board.title for board in boards], [grouping_keys.setting(board.example) for board in boards]
    )
    for board, title in zip(boards, titles, strict=True):
        board.title = title
    if scorer is not None and not any(row.scorer for board in boards for row in board.rows):
        raise UsageError(f"No run has the scorer {scorer!r}. Run with --scorer {scorer} first.")
    return sorted(boards, key=lambda board: (board.example.scenario.name, -board.example.protocol, board.title))


def _is_within(row: Row, limits: Limits) -> bool:
    spent = ((getattr(record.cost, key), most) for record in row.records.values() for key, most in limits.items())
    return all(value is not None and value <= most for value, most in spent)


def _one_of(first: Record, second: Record) -> Record:
    """A seed that is found twice counts once. A second try does not undo a divergence, or a fault."""
    kept = max(
        first, second, key=lambda record: (record.diverged is not None, bool(record.overspent or contradiction(record)))
    )
    if first.strategy.provider.package != second.strategy.provider.package and first.metrics != second.metrics:
        warnings.warn(
            f"{first.folder} and {second.folder} have one method and seed, but other code and other results. "
            f"The row shows {kept.folder}. If the method has changed, raise its version.",
            stacklevel=1,
        )
    return kept


def default_scorer(record: Record) -> str | None:
    """The first that its method names and that it ran with, or else evt, or else its first."""
    names = (*record.strategy.scorers, *FALLBACK_SCORERS, *record.open_set)
    return next((name for name in names if name in record.open_set), None)


def with_default_scorer(record: Record) -> Record:
    """The record with that scorer first, where a metric looks for it."""
    scorer = default_scorer(record)
    return record if scorer is None else CommonUnknowns([record]).seen_by(record, scorer)


def _row(by_seed: dict[int, Record], scorer: str | None, reference: bool) -> Row:
    runs = dict(sorted(by_seed.items()))
    finished = {seed: record for seed, record in runs.items() if record.diverged is None}
    first = next(iter((finished or runs).values()))
    label = next((record.label for record in runs.values() if record.label), first.name)
    chosen = default_scorer(first) if scorer is None else scorer if scorer in first.open_set else None
    name = label + REFERENCE if reference else label
    row = Row(name, first, finished, sorted(runs.keys() - finished.keys()), chosen, reference=reference, label=name)
    reasons = next((record.overspent for record in runs.values() if record.overspent), [])
    for seed, cause in [(seed, cause) for seed, record in runs.items() if (cause := contradiction(record))][:1]:
        reasons.append(f"the record of seed {seed} contradicts itself, as {cause}")
    if first.origin.problem:
        reasons.append(f"its bundle has failed verify ({first.origin.problem.rstrip('.')})")
    if row.diverged:
        reasons.insert(0, f"{len(row.diverged)} of its {len(runs)} seeds diverged ({listed(map(str, row.diverged))})")
    if first.strategy.privileges:
        row.standing = "privileged"
        reasons.append(f"it is given {listed(formatting.privileges(first.strategy.privileges))}")
    row.reason = ", and ".join(reasons) or None
    return row


def _measured(row: Row, wanted: Measures, unknowns: CommonUnknowns) -> Row:
    """With the values of those metrics, and of no others."""
    usable = {key: one for key, one in wanted.items() if row.scorer or not one.of_scorer}
    records = {seed: unknowns.seen_by(r, row.scorer) if row.scorer else r for seed, r in row.records.items()}
    by_seed = {seed: dict.fromkeys(wanted) | measures.values_of(record, usable) for seed, record in records.items()}
    values = {key: statistic([own[key] for own in by_seed.values()]) for key in wanted}
    return replace(row, measures=wanted, by_seed=by_seed, values=values)


def _board(rows: list[Row], known: Measures, by: str | None) -> Board:
    unknowns = CommonUnknowns([record for row in rows if row.scorer for record in row.records.values()])
    methods = [grouping_keys.method(row.example) | {"entry": row.example.origin.entry} for row in rows]
    names = grouping_keys.tell_apart([row.name for row in rows], methods)
    rows = [_measured(replace(row, name=name), known, unknowns) for row, name in zip(rows, names, strict=True)]
    first = rows[0].example
    scenarios = sorted(
        {
            r.scenario.name
            for row in rows
            if row.reference == rows[0].reference
            for r in (row.example, *row.records.values())
        }
    )
    measure, notes = first.measure, unknowns.notes
    if by is not None:
        measure = by if any(row.values[by] for row in rows) else measure
        notes.append(f"It is ranked by {known[measure].title.removesuffix(' %')}.")
    if first.protocol != PROTOCOL:
        notes.append(
            f"These runs have protocol {first.protocol}, and are ranked apart from those of protocol {PROTOCOL}."
        )
    title = ", ".join([listed(scenarios), first.preset, *given_input(first)])
    board = Board(title, first, rows, measure, unknowns.names, notes, unknowns, known)
    _place(board)
    return board


def _pretrained(network: str) -> str:
    name = network.removeprefix("unnormalized:")
    return f"pretrained {_PLAIN_NETWORKS.get(name, name)}" + " without normalisation" * (name != network)


def given_input(record: Record) -> list[str]:
    """What every row of a table reads, and any weights that it starts from."""
    scenario, (kind, _, backbone) = record.scenario, record.train["backbone"].partition(":")
    remarks = [f"from {_pretrained(PurePath(backbone).name)}"] if kind == "timm" else []
    if scenario.encoder in PATCH_ENCODERS:
        return [*remarks, f"on {scenario.encoder.replace('-', ' ')}"]
    if scenario.encoder == LOG_MEL:
        return [*remarks, "on log-mel statistics"]
    if scenario.encoder is not None:
        precision = " in bfloat16" * (scenario.config.get("encoder_precision") == "bfloat16")
        return [*remarks, f"on {_pretrained(scenario.encoder)}{precision}"]
    return [*remarks, f"on {_PLAIN_INPUTS.get(scenario.medium, 'the data as given')}"]


def _place(board: Board) -> None:
    """Sort the rows, and give each its rank, its standing and its marks."""
    rows, measure = board.rows, board.measure
    for row in rows:
        if row.reason is None and row.values[measure] is None:
            row.reason = f"it has no {measure.replace('_', ' ')}"
    rows.sort(key=lambda row: (row.standing == "privileged", row.reason is not None, _loss(row, measure), row.name))
    ranked = [row for row in rows if row.reason is None]
    for i, (row, standing) in enumerate(zip(ranked, board.standings(measure, ranked) if ranked else (), strict=True)):
        row.rank = ranked[i - 1].rank if i and _loss(ranked[i - 1], measure) == _loss(row, measure) else i + 1
        row.standing, row.difference = standing
    for cost in FRONTIERS if ranked[1:] else ():
        points = [(_loss(row, cost), row.rank or 0) for row in ranked]
        for row, own in zip(ranked, points, strict=True):
            beaten = any(other != own and other[0] <= own[0] and other[1] <= own[1] for other in points)
            row.best_at += [] if beaten or row.values[cost] is None else [cost]
