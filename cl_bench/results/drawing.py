"""Plots and images as PNG files, in one style. It knows nothing of records."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from PIL import Image

from ..common.console import plain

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
def drawing(picture: Picture, x_label: str, y_label: str) -> Iterator[Axes]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5.4, 3.2), layout="constrained")
        axes = figure.add_subplot(xlabel=plain(x_label), ylabel=plain(y_label))
        yield axes
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=170)
        picture.png = content.getvalue()


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    short = [name if len(name) <= 28 else f"{name[:27]}~" for name in map(plain, names)]
    if names:
        axes.legend(handles[:MAX_LEGEND], short[:MAX_LEGEND], frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def lines(
    title: str, series: Any, names: Sequence[str], labels: Sequence[str], *, log: bool = False, bold: bool = False
) -> Picture:
    """A line for each row of `series`, over points numbered from 1. With `bold`, the first stands out."""
    picture, series = Picture(title), np.array(series, dtype=float)
    shown = [i for i, row in enumerate(series) if np.isfinite(row).any()]
    with drawing(picture, *labels) as axes:
        handles = []
        for i in shown:
            style: dict[str, Any] = {"color": "black", "linewidth": 2.2, "zorder": 3} if bold and not i else {}
            marker = "o" if series.shape[1] <= 40 else ""
            handles += axes.plot(np.arange(1, series.shape[1] + 1), series[i], marker=marker, markersize=4, **style)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if log and shown and np.nanmin(series) > 0:
            log_axis(axes, "y")
        elif np.array_equal(series, series.round(), equal_nan=True):
            axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        legend(axes, handles, [names[i] for i in shown if i < len(names)])
    return picture


def log_axis(axes: Axes, which: str) -> None:
    """With plain numbers, as the usual powers of ten are written in the maths that is switched off."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def points(title: str, values: Any, captions: Sequence[str], labels: Sequence[str]) -> Picture:
    """A dot for each row of `values`, in the colour of its caption."""
    picture, groups = Picture(title), np.array(captions or [""] * len(values))
    names = list(dict.fromkeys(groups.tolist()))
    with drawing(picture, *labels) as axes:
        points = (values[groups == name].T for name in names)
        handles = [axes.scatter(x, y, s=7, alpha=0.7, linewidths=0) for x, y in points]
        legend(axes, handles, names if captions else [])
    return picture


def images(values: Any, captions: Sequence[str]) -> list[Picture]:
    """A picture for each of the uint8 images (n, channels, height, width)."""
    pictures = []
    for i, pixels in enumerate(values[:MAX_IMAGES]):
        content = io.BytesIO()
        Image.fromarray(pixels.transpose(1, 2, 0) if len(pixels) in (3, 4) else pixels[0]).save(content, "PNG")
        pictures.append(Picture(str(captions[i]) if i < len(captions) else "", content.getvalue()))
    return pictures
