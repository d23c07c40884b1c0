"""The charts that compare methods, drawn for a paper."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import numpy as np

from ...common.errors import UsageError
from ...storage.artifacts import read_artifact
from ...storage.record_reader import in_full
from ..leaderboard.ranking import Board, Row
from . import figures
from .charts import CURVES, ROC, Charts, Curves, Points, metric_name
from .drawing import Picture, drawing, legend, line, log_axis, whole_ticks
from .plot_styles import Look

OWN: Look = {"linewidth": 2.8, "markersize": 8, "markeredgewidth": 1.8, "markeredgecolor": "black", "zorder": 5}
OTHERS: Look = {"linewidth": 1.0, "alpha": 0.65}


def _figure(row: Row, metric: str) -> tuple[float, float]:
    value, factor = row.values[metric], row.measures[metric].factor
    return (np.nan, 0) if value is None else (value.mean * factor, (value.std or 0) * factor)


def _scores(row: Row) -> list[dict[str, Any]]:
    """Those of its scorer in each seed's last exam. A reference, or a record that was copied alone, has none."""
    found = []
    for record in map(in_full, row.records.values()):
        for info in (one for one in record.artifacts if (one.kind, one.name) == ("scores", row.scorer)):
            with suppress(UsageError):
                found.append(read_artifact(record.folder, info))
    return found


def roc_curves(board: Board, charts: Charts) -> list[Picture]:
    """For each source of unknowns, a curve for each method: the mean over its seeds."""
    rejected, curves = np.linspace(0, 1, 401), dict[str, dict[tuple[str, str | None], list[Any]]]()
    for name, row in charts.rows_of(board).items():
        for scores in _scores(row):
            limits = np.quantile(scores["known"], 1 - rejected)
            for source in (one for one in board.common.shared_by(row.example) if f"unknown: {one}" in scores):
                unknown = np.sort(scores[f"unknown: {source}"])
                detected = 1 - np.searchsorted(unknown, limits, "right") / len(unknown)
                curves.setdefault(source, {}).setdefault((name, row.scorer), []).append(detected)
    pictures = [Picture(f"{board.title}: ROC against {source}") for source in curves]
    for picture, own in zip(pictures, curves.values(), strict=True):
        with drawing(picture, "known rejected %", "unknown detected %") as axes:
            handles = [
                line(axes, 100 * rejected, 100 * np.mean(seeds, 0), charts.looks[name])
                for (name, _), seeds in own.items()
            ]
            axes.plot([0, 100], [0, 100], ":", color="grey")
            legend(axes, handles, [f"{name}, by {scorer}" for name, scorer in own])
    return pictures


class Comparisons:
    def __init__(self, boards: Sequence[Board], metrics: Sequence[str] = (), wanted: Sequence[str] = ()) -> None:
        self._boards, self._metrics, self._charts = boards, metrics, Charts(boards, wanted)
        self._wanted = wanted

    def every(self) -> list[Picture]:
        titled = [(board.title, chart) for i, board in enumerate(self._boards) for chart in self._charts.of_board(i)]
        titled += [(chart.board.example.scenario.name, chart) for chart in self._charts.against_options]
        pictures = []
        for title, chart in titled:
            if isinstance(chart, Curves):
                pictures.append(self._curves(title, chart))
                continue
            for metric in self._metrics or [chart.board.measure]:
                series = {name: pts for name, pts in chart.series.items() if any(row.values[metric] for _, row in pts)}
                pictures += [self._points(title, chart._replace(series=series), metric)] if series else []
        return pictures + (self._roc() if not self._wanted or ROC in self._wanted else [])

    def _roc(self) -> list[Picture]:
        pictures = [one for board in self._boards for one in roc_curves(board, self._charts)]
        if self._wanted and not pictures:
            raise UsageError(
                "ROC curves need the folders of runs that were examined on far unknowns. "
                "A reference, or a result.json alone, does not hold the scores."
            )
        return pictures

    def _look(self, name: str) -> Look:
        look, own = self._charts.looks[name], self._charts.own
        return look | (OWN | {"linestyle": "-"} if name in own else OTHERS if own else {})

    def _legend(self, axes: Any, handles: Sequence[Any], names: Sequence[str], remarks: Sequence[str] = ()) -> None:
        legend(axes, handles, [name + remark for name, remark in zip_longest(names, remarks, fillvalue="")])
        for name, label in zip(names, axes.get_legend().get_texts(), strict=False):
            label.set_fontweight("bold" if name in self._charts.own else "normal")

    def _curves(self, title: str, chart: Curves) -> Picture:
        """The band is the standard deviation over the seeds."""
        _, subject, unit = figures.matrix_of(next(iter(chart.rows.values())).example)
        picture, handles = Picture(f"{title}: {subject} {CURVES[chart.kind]}"), []
        with drawing(picture, chart.x_label, unit) as axes:
            for name, row in chart.rows.items():
                records, x, look = row.records.values(), chart.x(row), self._look(name)
                seeds = np.array(
                    [figures.matrix_of(r)[0][:, 0] if chart.kind == "first" else figures.so_far(r) for r in records]
                )
                mean = seeds.mean(0)
                handles.append(line(axes, x, mean, look))
                if len(seeds) > 1:
                    spread = seeds.std(0, ddof=1)
                    axes.fill_between(x, mean - spread, mean + spread, color=look["color"], alpha=0.15, linewidth=0)
            if chart.log:
                axes.set_xscale("symlog", linthresh=10)
                axes.xaxis.set_major_formatter("{x:g}")
            else:
                whole_ticks(axes)
            self._legend(axes, handles, list(chart.rows))
        return picture

    def _points(self, title: str, chart: Points, metric: str) -> Picture:
        """A method that is not ranked is hollow."""
        measure = chart.board.measures[metric]
        picture, handles = Picture(f"{title}: {metric_name(measure)} against {chart.against}"), []
        with drawing(picture, chart.x_label, measure.title) as axes:
            for name, points in chart.series.items():
                x, y, spread = np.array([(x, *_figure(row, metric)) for x, row in points]).T
                look = self._look(name) | {"fillstyle": "full" if any(row.rank for _, row in points) else "none"}
                handles.append(line(axes, x, y, look if points[1:] else look | {"linestyle": ""}))
                axes.errorbar(x, y, spread, linestyle="", color=look["color"], linewidth=1)
            ticks = sorted(set(chart.xs))
            if chart.log:
                log_axis(axes, "x")
            elif all(x == round(x) for x in ticks):
                whole_ticks(axes)
            if chart.words:
                axes.set_xticks(range(len(chart.words)), chart.words)
            elif chart.against == chart.x_label and len(ticks) <= 8:  # the values of an option
                axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            scorers = [f", by {points[0][1].scorer}" * measure.of_scorer for points in chart.series.values()]
            self._legend(axes, handles, list(chart.series), scorers)
        return picture
