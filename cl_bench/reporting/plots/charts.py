"""Which charts compare the methods of some boards, and what is on their axes. Nothing here draws."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...common.errors import UsageError
from ...common.wording import suggest, text
from ...plugin.provenance import DISTRIBUTION
from ...plugin.specs import Metric
from ...storage.record import Record
from ..leaderboard import grouping_keys
from ..leaderboard.consistency import contradiction
from ..leaderboard.cross_scenario import method_names
from ..leaderboard.ranking import Board, Row
from ..rerun_command import options_of
from .plot_styles import looks

COSTS = {
    "flops": ("train_flops", "FLOPs"),
    "memory": ("state_bytes", "memory"),
    "time": ("train_seconds", "time"),
    "components": ("components", "the number of components"),
}
CURVES = {"stream": "along the stream", "first": "on the first experience", "labels": "against the labels asked"}
ROC = "roc"
KINDS = (*CURVES, *COSTS, ROC)

Rows = dict[str, Row]
Series = dict[str, list[tuple[Any, Row]]]


def labels_asked(record: Record) -> Any:
    """After each experience."""
    return np.cumsum([0, *(one.asked for one in record.rounds)])


class Curves(NamedTuple):
    """A line for each row, through its exams."""

    kind: str
    rows: Rows

    @property
    def x_label(self) -> str:
        return "labels asked" if self.kind == "labels" else next(iter(self.rows.values())).example.along_the_stream.axis

    @property
    def log(self) -> bool:
        """True if a row asks for every label."""
        return self.kind == "labels" and any(row.standing == "privileged" for row in self.rows.values())

    def x(self, row: Row) -> list[float]:
        if self.kind != "labels":
            return list(next(iter(row.records.values())).along_the_stream.places)
        return list(np.mean([labels_asked(record) for record in row.records.values()], 0))


class Points(NamedTuple):
    """A point for each row, with a metric against a cost or an option."""

    board: Board
    against: str
    x_label: str
    series: dict[str, list[tuple[float, Row]]]
    words: Sequence[str] = ()
    """If the option's values are no numbers, x counts these."""

    @property
    def xs(self) -> list[float]:
        return [x for points in self.series.values() for x, _ in points]

    @property
    def log(self) -> bool:
        return max(self.xs) > 10 * min(self.xs) > 0


def metric_name(metric: Metric) -> str:
    title = metric.title.removesuffix(" %")
    return title[0].upper() + title[1:]


def _cost(row: Row, key: str) -> float | None:
    if key in row.measures:
        return value.mean * row.measures[key].factor if (value := row.values[key]) else None
    counts: list[Any] = [record.details.get(key) for record in row.records.values()]
    return float(np.mean(counts)) if all(isinstance(count, int) for count in counts) else None


def machine(record: Record) -> str:
    used = record.environment
    threads = f"{used.threads} thread{'s' * (used.threads != 1)}"
    return f"{used.processor or 'an unknown processor'}, {threads}" if used.device == "cpu" else used.device


def _costs(rows: Rows, key: str) -> dict[str, Series]:
    """The points of one plot or, for times, of one for each machine, from the seeds that ran on it."""
    if key != "train_seconds":
        return {"": {name: [(x, row)] for name, row in rows.items() if (x := _cost(row, key)) is not None}}
    plots: dict[str, Series] = {}
    for name, row in rows.items():
        for where in dict.fromkeys(map(machine, row.records.values())):
            seconds = [record.cost.train_seconds for record in row.records.values() if machine(record) == where]
            plots.setdefault(where, {})[name] = [(float(np.mean(seconds)), row)]
    return plots


class Charts:
    """`wanted` holds some of `KINDS`, and keys of options. If it is empty, there are all that the runs allow."""

    def __init__(self, boards: Sequence[Board], wanted: Sequence[str] = ()) -> None:
        self._boards, self._wanted = boards, wanted
        self._rows = [{name: row for name, row in rows.items() if row.records} for rows in method_names(boards)]
        options = {key for rows in self._rows for row in rows.values() for key in options_of(row.example)}
        for kind in (kind for kind in wanted if kind not in KINDS and kind not in options):
            raise UsageError(
                f"There is no figure {kind!r}.{suggest(kind, [*KINDS, *options])}\n"
                f"Choose from {', '.join(KINDS)}, or give the key of an option, such as train.memory."
            )
        self.against_options = [_against(*grid) for grid in self._varied()]
        named = [(name, row) for rows in self._rows for name, row in rows.items()]
        named += [(name, points[0][1]) for chart in self.against_options for name, points in chart.series.items()]
        self.looks = looks(name for name, _ in named)
        self.own = _own(named)
        """The names that are to stand out."""

    def of_board(self, index: int) -> Iterator[Curves | Points]:
        board, rows = self._boards[index], self._rows[index]
        sound = {name: row for name, row in rows.items() if not any(map(contradiction, row.records.values()))}
        for kind in self._wanted or KINDS:
            drawn = {"stream": True, "first": not board.example.prequential, "labels": board.example.rounds}
            if sound and drawn.get(kind):
                yield Curves(kind, sound)
            elif kind in COSTS:
                key, cost = COSTS[kind]
                for where, series in _costs(sound, key).items():
                    if len(series) > (key not in board.measures):
                        title = board.measures[key].title if key in board.measures else key
                        yield Points(board, cost, f"{title}, on {where}" if where else title, series)

    def rows_of(self, board: Board) -> Rows:
        return next(rows for other, rows in zip(self._boards, self._rows, strict=True) if other is board)

    def _varied(self) -> Iterator[tuple[Board, str, Series]]:
        """For each scenario and each option that a method was run with several values of, the methods' points."""
        scenarios: dict[tuple[str, int], list[tuple[Board, Row]]] = {}
        for board, rows in zip(self._boards, self._rows, strict=True):
            key = board.example.scenario.name, board.example.protocol
            scenarios.setdefault(key, []).extend((board, row) for row in rows.values())
        for pairs in filter(None, scenarios.values()):
            options = [options_of(row.example) for _, row in pairs]
            values: dict[tuple[str, str], set[str]] = {}
            for (_, row), own in zip(pairs, options, strict=True):
                for option, value in own.items():
                    values.setdefault((row.label, option), set()).add(text(value))
            varied = list(dict.fromkeys(option for (_, option), seen in values.items() if len(seen) > 1))
            varied = [k for k in varied if not _follows(k, options)]
            for option in [k for k in self._wanted if k not in KINDS] if self._wanted else varied:
                series: Series = {}
                for (_, row), own in zip(pairs, options, strict=True):
                    others = [k for k in varied if k != option and len(values.get((row.label, k), ())) > 1]
                    name = f"{row.label} ({grouping_keys.spelled(own, others)})" if others else row.label
                    if option in own:
                        series.setdefault(name, []).append((own[option], row))
                if series:
                    yield pairs[0][0], option, series


def _own(named: Sequence[tuple[str, Row]]) -> set[str]:
    """The user's methods among those of cl-bench or, if there are none, the user's runs among the reference."""
    mine = [(name, row) for name, row in named if not row.reference and row.example.origin.entry is None]
    own = {name for name, row in mine if row.example.strategy.provider.distribution != DISTRIBUTION}
    own = own or {name for name, _ in mine}
    return set() if own == {name for name, _ in named} else own


def _against(board: Board, option: str, series: Series) -> Points:
    values = [value for points in series.values() for value, _ in points]
    numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    words = [] if numeric else sorted(set(map(text, values)))
    placed = {
        name: sorted(((x if numeric else words.index(text(x)), row) for x, row in points), key=lambda point: point[0])
        for name, points in series.items()
    }
    return Points(board, option, option, placed, words)


def _follows(key: str, options: Sequence[dict[str, Any]]) -> bool:
    """Whether a strategy's option only repeats the recipe, as `strategy.lr` does when `train.lr` is varied."""
    leader = key.replace("strategy.", "train.", 1)
    return leader != key and all(own.get(key, own.get(leader)) == own.get(leader) for own in options)
