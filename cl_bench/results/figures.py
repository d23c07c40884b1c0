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
from .leaderboard import Board, Row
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


def _matrix(record: Record) -> tuple[Any, str, str]:
    """What a run is ranked by, in the units that people read, with its title and unit."""
    if record.accuracy_matrix is None:
        return np.array((record.reconstruction or {})["mse"], dtype=float), "Squared error", "squared error"
    return 100 * np.array(record.accuracy_matrix, dtype=float), "Accuracy", "accuracy %"


def _so_far(matrix: Any) -> list[float]:
    return [row[: t + 1].mean() for t, row in enumerate(matrix)]


def curve(record: Record) -> Picture:
    matrix, title, unit = _matrix(record)
    matrix[np.triu_indices_from(matrix, 1)] = np.nan
    names = ["mean so far", *(experience.name for experience in record.scenario.experiences)]
    return lines(
        f"{title} along the stream", [_so_far(matrix), *matrix.T], names, ("after experience", unit), bold=True
    )


def risk(record: Record) -> Picture:
    analysis = record.diagnostics["risk"]
    target, source, discrepancy = (
        100 * np.array([step and step[key] for step in analysis["by_experience"]], dtype=float)
        for key in ("target_risk", "source_risk", "discrepancy")
    )
    title = f"Why {record.scenario.experiences[analysis['experience'] - 1].name} is forgotten"
    names = ["target risk", "source risk", "discrepancy", "source + discrepancy"]
    series = [target, source, discrepancy, source + discrepancy]
    return lines(title, series, names, ("after experience", "error %"), bold=True)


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


def comparisons(board: Board) -> list[Picture]:
    """The ranked measure against memory, time and the number of components; and each row along the stream."""
    rows = board.rows
    costs: list[tuple[str, str, list[float | None]]] = [
        (title, label, [value.mean * unit if (value := row.values[key]) else None for row in rows])
        for key, title, label, unit in (
            ("state_bytes", "memory", "state, MB", 1e-6),
            ("train_seconds", "time", "training, s", 1),
        )
    ]
    sizes: list[list[Any]] = [[record.details.get("components") for record in row.records.values()] for row in rows]
    means = [float(np.mean(part)) if all(isinstance(size, int) for size in part) else None for part in sizes]
    costs += [("the number of components", "components", means)] if len(rows) - means.count(None) > 1 else []
    return [*filter(None, (_trade_off(board, *cost) for cost in costs)), *_courses(rows[:MAX_LEGEND])]


def _trade_off(board: Board, title: str, label: str, costs: Sequence[float | None]) -> Picture | None:
    measure, factor = ("accuracy %", 100) if board.measure == "final_accuracy" else ("squared error", 1)
    points = [
        (row, x, y)
        for row, x in zip(board.rows, costs, strict=True)
        if x is not None and (y := row.values[board.measure])
    ]
    if not points:
        return None
    picture = Picture(f"{measure.rstrip(' %').capitalize()} against {title}")
    with _drawing(picture, label, measure) as axes:
        handles, xs = [], [x for _, x, _ in points]
        for i, (row, x, y) in enumerate(points):
            fill = {"markerfacecolor": "none"} if row.standing == "privileged" else {}
            style: dict[str, Any] = {"marker": "osD^vP"[i % 6], "linestyle": "", "color": f"C{i}", **fill}
            handles.append(axes.errorbar(x, y.mean * factor, (y.std or 0) * factor, **style)[0])
        if max(xs) > 10 * min(xs) > 0:
            _log_axis(axes, "x")
        elif all(x == round(x) for x in xs):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        _legend(axes, handles, [row.name for row, _, _ in points])
    return picture


def _courses(rows: Sequence[Row]) -> list[Picture]:
    means = [np.mean([_matrix(record)[0] for record in row.records.values()], 0) for row in rows]
    _, title, unit = _matrix(rows[0].example)
    names, labels = [row.name for row in rows], ("after experience", unit)
    return [
        lines(f"{title} along the stream", [_so_far(mean) for mean in means], names, labels),
        lines(f"{title} on the first experience", [mean[:, 0] for mean in means], names, labels),
    ]
