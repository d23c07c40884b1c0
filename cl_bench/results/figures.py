"""The figures of reports and leaderboards, each as a PNG."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from PIL import Image

from ..console import plain
from .leaderboard import Board
from .record import OpenSet, Record

MAX_LEGEND = 15
MAX_IMAGES = 400
_STYLE: Any = {
    "text.parse_math": False,  # names are text, dollar signs and all
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.axisbelow": True,
    "font.size": 9,
}


@dataclass
class Picture:
    title: str
    png: bytes = field(default=b"", repr=False)


@contextmanager
def _drawing(picture: Picture, x_label: str, y_label: str) -> Iterator[Axes]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5.4, 3.2), layout="constrained")
        axes = figure.add_subplot(xlabel=plain(x_label), ylabel=plain(y_label))
        yield axes
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=170)
        picture.png = content.getvalue()


def _legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    short = [name if len(name) <= 28 else f"{name[:27]}~" for name in map(plain, names)]
    if names:
        axes.legend(handles[:MAX_LEGEND], short[:MAX_LEGEND], frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def lines(
    title: str, series: Any, names: Sequence[str], labels: Sequence[str], *, log: bool = False, bold: bool = False
) -> Picture:
    """A line for each row of `series`, over points numbered from 1. With `bold`, the first stands out."""
    picture, series = Picture(title), np.array(series, dtype=float)
    shown = [i for i, row in enumerate(series) if np.isfinite(row).any()]
    with _drawing(picture, *labels) as axes:
        handles = []
        for i in shown:
            style: dict[str, Any] = {"color": "black", "linewidth": 2.2, "zorder": 3} if bold and not i else {}
            marker = "o" if series.shape[1] <= 40 else ""
            handles += axes.plot(np.arange(1, series.shape[1] + 1), series[i], marker=marker, markersize=4, **style)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if log and shown and np.nanmin(series) > 0:
            _log_axis(axes, "y")
        elif np.array_equal(series, series.round(), equal_nan=True):
            axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _legend(axes, handles, [names[i] for i in shown if i < len(names)])
    return picture


def _log_axis(axes: Axes, which: str) -> None:
    """With plain numbers, as the usual powers of ten are written in the maths that is switched off."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def curve(record: Record) -> Picture:
    labelled = record.accuracy_matrix is not None
    matrix = np.array(record.accuracy_matrix or (record.reconstruction or {})["mse"], dtype=float)
    so_far = [row[: t + 1].mean() for t, row in enumerate(matrix)]
    matrix[np.triu_indices_from(matrix, 1)] = np.nan
    names = ["mean so far", *(experience.name for experience in record.scenario.experiences)]
    title, unit, factor = ("Accuracy", "accuracy %", 100) if labelled else ("Squared error", "squared error", 1)
    series = factor * np.array([so_far, *matrix.T])
    return lines(f"{title} along the stream", series, names, ("after experience", unit), bold=True)


def detection(name: str, result: OpenSet) -> Picture:
    exams = result.by_experience
    sources = list(dict.fromkeys(source for exam in exams for source in exam.by_source))
    series = [[getattr(exam.by_source.get(source), "auroc", None) for exam in exams] for source in sources]
    title = f"{name}: detection along the stream"
    far = [exam.auroc for exam in exams]
    return lines(title, [far, *series], ["mean of far", *sources], ("after experience", "AUROC"), bold=True)


def _unknowns(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {key.removeprefix("unknown: "): values for key, values in scores.items() if key.startswith("unknown: ")}


def roc(name: str, scores: Mapping[str, Any]) -> Picture | None:
    picture, known, unknowns = (
        Picture(f"{name}: ROC after the last experience"),
        np.sort(scores["known"]),
        _unknowns(scores),
    )
    if not unknowns:
        return None
    with _drawing(picture, "known rejected %", "unknown detected %") as axes:
        handles = []
        for unknown in map(np.sort, unknowns.values()):
            thresholds = np.r_[-np.inf, np.unique(np.r_[known, unknown])]
            above = [100 - 100 * np.searchsorted(part, thresholds, "right") / len(part) for part in (known, unknown)]
            handles += axes.plot(*above)
        axes.plot([0, 100], [0, 100], ":", color="grey")
        _legend(axes, handles, list(unknowns))
    return picture


def histogram(name: str, scores: Mapping[str, Any], threshold: float | None) -> Picture:
    picture, groups = (
        Picture(f"{name}: scores after the last experience"),
        {"known": scores["known"]} | _unknowns(scores),
    )
    low, high = np.quantile(np.concatenate(list(groups.values())), [0.005, 0.995])
    edges = np.linspace(low, max(high, low + 1e-6 * (1 + abs(low))), 61)
    with _drawing(picture, "score (the outer bins take in the tails)", "share of inputs %") as axes:
        handles: list[Any] = []
        for i, values in enumerate(groups.values()):
            shares = 100 * np.histogram(values.clip(edges[0], edges[-1]), edges)[0] / len(values)
            handles.append(axes.stairs(shares, edges, fill=not i, color=f"C{i - 1}" if i else "0.75", linewidth=1.3))
        if threshold is not None:
            handles.append(axes.axvline(threshold, color="black", linestyle="--"))
        _legend(axes, handles, [*groups, "threshold"][: len(handles)])
    return picture


def images(values: Any, captions: Sequence[str]) -> list[Picture]:
    """A picture for each of the uint8 images (n, channels, height, width)."""
    pictures = []
    for i, pixels in enumerate(values[:MAX_IMAGES]):
        content = io.BytesIO()
        Image.fromarray(pixels.transpose(1, 2, 0) if len(pixels) in (3, 4) else pixels[0]).save(content, "PNG")
        pictures.append(Picture(str(captions[i]) if i < len(captions) else "", content.getvalue()))
    return pictures


def trade_offs(board: Board) -> list[Picture]:
    """The ranked measure against memory and against time."""
    measure, factor = ("accuracy %", 100) if board.measure == "final_accuracy" else ("squared error", 1)
    pictures = []
    for key, title, label, unit in (
        ("state_bytes", "memory", "state, MB", 1e-6),
        ("train_seconds", "time", "training, s", 1),
    ):
        points = [(row, x, y) for row in board.rows if (x := row.values[key]) and (y := row.values[board.measure])]
        if not points:
            continue
        pictures.append(Picture(f"{measure.rstrip(' %').capitalize()} against {title}"))
        with _drawing(pictures[-1], label, measure) as axes:
            handles = []
            for i, (row, x, y) in enumerate(points):
                fill = {"markerfacecolor": "none"} if row.standing == "privileged" else {}
                style: dict[str, Any] = {"marker": "osD^vP"[i % 6], "linestyle": "", "color": f"C{i}", **fill}
                handles.append(axes.errorbar(x.mean * unit, y.mean * factor, (y.std or 0) * factor, **style)[0])
            if max(x.mean for _, x, _ in points) > 10 * min(x.mean for _, x, _ in points) > 0:
                _log_axis(axes, "x")
            _legend(axes, handles, [row.name for row, _, _ in points])
    return pictures
