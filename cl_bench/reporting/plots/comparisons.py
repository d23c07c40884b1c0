"""The figures that compare methods: along the stream, against what they spend, and against an option."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...common.errors import UsageError
from ...common.wording import suggest, text
from ...storage.record import Record
from ..leaderboard import grouping_keys
from ..leaderboard.cross_scenario import method_names
from ..leaderboard.measures import MEASURES
from ..leaderboard.ranking import Board, Row
from ..rerun_command import options_of
from . import figures
from .drawing import Picture, drawing, legend, line, log_axis, whole_ticks
from .plot_styles import looks

COSTS = {
    "flops": ("train_flops", "FLOPs"),
    "memory": ("state_bytes", "memory"),
    "time": ("train_seconds", "time"),
    "components": ("components", "the number of components"),
}
KINDS = ("stream", "first", "labels", *COSTS)

Rows = dict[str, Row]
Series = dict[str, list[tuple[Any, Row]]]


def _name(metric: str) -> str:
    title = MEASURES[metric].title.removesuffix(" %")
    return title[0].upper() + title[1:]


def _cost(row: Row, key: str) -> float | None:
    if key in MEASURES:
        return value.mean * MEASURES[key].factor if (value := row.values[key]) else None
    counts: list[Any] = [record.details.get(key) for record in row.records.values()]
    return float(np.mean(counts)) if all(isinstance(count, int) for count in counts) else None


def _figure(row: Row, metric: str) -> tuple[float, float]:
    value, factor = row.values[metric], MEASURES[metric].factor
    return (np.nan, 0) if value is None else (value.mean * factor, (value.std or 0) * factor)


def _scale(axes: Any, xs: Sequence[float]) -> None:
    if max(xs) > 10 * min(xs) > 0:
        log_axis(axes, "x")
    elif all(x == round(x) for x in xs):
        whole_ticks(axes)


class Comparisons:
    """`wanted` holds some of `KINDS`, and keys of options. If it is empty, all that the runs allow are drawn."""

    def __init__(self, boards: Sequence[Board], metrics: Sequence[str] = (), wanted: Sequence[str] = ()) -> None:
        self._boards, self._metrics, self._wanted = boards, metrics, wanted
        self._rows = [{name: row for name, row in rows.items() if row.records} for rows in method_names(boards)]
        options = {key for rows in self._rows for row in rows.values() for key in options_of(row.example)}
        for kind in (kind for kind in wanted if kind not in KINDS and kind not in options):
            raise UsageError(
                f"There is no figure {kind!r}.{suggest(kind, [*KINDS, *options])}\n"
                f"Choose from {', '.join(KINDS)}, or give the key of an option, such as train.memory."
            )
        self._grids = list(self._varied())
        names = [name for rows in self._rows for name in rows]
        self._looks = looks([*names, *(name for *_, series in self._grids for name in series)])

    def every(self) -> list[Picture]:
        pictures = []
        for i, board in enumerate(self._boards):
            for picture in self.of_board(i):
                picture.title = f"{board.title}: {picture.title}"
                pictures.append(picture)
        return pictures + self.against_options()

    def of_board(self, index: int) -> list[Picture]:
        board, rows = self._boards[index], self._rows[index]
        if not rows:
            return []
        _, title, unit = figures.matrix_of(next(iter(rows.values())).example)
        pictures: list[Picture | None] = []
        for kind in self._wanted or KINDS:
            if kind == "stream":
                pictures.append(self._along(rows, f"{title} along the stream", unit, figures.so_far))
            elif kind == "first":
                first = f"{title} on the first experience"
                pictures.append(self._along(rows, first, unit, lambda record: figures.matrix_of(record)[0][:, 0]))
            elif kind == "labels" and board.example.rounds:
                pictures.append(
                    self._along(rows, f"{title} against the labels asked", unit, figures.so_far, asked=True)
                )
            elif kind in COSTS:
                pictures += [self._trade_off(rows, metric, *COSTS[kind]) for metric in self._metrics or [board.measure]]
        return list(filter(None, pictures))

    def _along(self, rows: Rows, title: str, unit: str, curve: Callable[[Record], Any], asked: bool = False) -> Picture:
        """The band is the standard deviation over the seeds."""
        picture, handles = Picture(title), []
        with drawing(picture, "labels asked" if asked else "after experience", unit) as axes:
            for name, row in rows.items():
                seeds = np.array([curve(record) for record in row.records.values()])
                x: Any = np.arange(1, seeds.shape[1] + 1)
                if asked:
                    x = np.mean([figures.labels_asked(record) for record in row.records.values()], 0)
                mean, look = seeds.mean(0), self._looks[name]
                handles.append(line(axes, x, mean, look))
                if len(seeds) > 1:
                    spread = seeds.std(0, ddof=1)
                    axes.fill_between(x, mean - spread, mean + spread, color=look["color"], alpha=0.15, linewidth=0)
            if asked and any(row.standing == "privileged" for row in rows.values()):  # which asks for everything
                axes.set_xscale("symlog", linthresh=10)
                axes.xaxis.set_major_formatter("{x:g}")
            else:
                whole_ticks(axes)
            legend(axes, handles, list(rows))
        return picture

    def _trade_off(self, rows: Rows, metric: str, key: str, cost: str) -> Picture | None:
        """A row that is not ranked is hollow."""
        xs = {name: x for name, row in rows.items() if row.values[metric] and (x := _cost(row, key)) is not None}
        if len(xs) < 1 + (key not in MEASURES):
            return None
        picture, handles = Picture(f"{_name(metric)} against {cost}"), []
        with drawing(picture, MEASURES[key].title if key in MEASURES else key, MEASURES[metric].title) as axes:
            for name, x in xs.items():
                look: dict[str, Any] = self._looks[name] | {
                    "linestyle": "",
                    "fillstyle": "full" if rows[name].rank else "none",
                }
                handles.append(axes.errorbar(x, *_figure(rows[name], metric), **look)[0])
            _scale(axes, list(xs.values()))
            legend(axes, handles, list(xs))
        return picture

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

    def against_options(self) -> list[Picture]:
        return [
            self._against(board, option, series, metric)
            for board, option, series in self._grids
            for metric in self._metrics or [board.measure]
        ]

    def _against(self, board: Board, option: str, series: Series, metric: str) -> Picture:
        picture = Picture(f"{board.example.scenario.name}: {_name(metric)} against {option}")
        values = [value for points in series.values() for value, _ in points]
        numeric = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
        words, handles = sorted(set(map(text, values))), []
        with drawing(picture, option, MEASURES[metric].title) as axes:
            for name, points in series.items():
                places = [
                    (value if numeric else words.index(text(value)), *_figure(row, metric)) for value, row in points
                ]
                x, y, spread = np.array(sorted(places)).T
                handles.append(line(axes, x, y, self._looks[name]))
                axes.errorbar(x, y, spread, linestyle="", color=self._looks[name]["color"], linewidth=1)
            if numeric:
                _scale(axes, values)
            if not numeric or len(words) <= 8:
                ticks = sorted(set(values)) if numeric else range(len(words))
                axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks] if numeric else words)
            legend(axes, handles, list(series))
        return picture


def _follows(key: str, options: Sequence[dict[str, Any]]) -> bool:
    """Whether a strategy's option only repeats the recipe, as `strategy.lr` does when `train.lr` is varied."""
    leader = key.replace("strategy.", "train.", 1)
    return leader != key and all(own.get(key, own.get(leader)) == own.get(leader) for own in options)
