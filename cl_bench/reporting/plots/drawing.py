"""Plots and images, in one style. It knows nothing of records."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from PIL import Image

from ...common.console import plain
from ...common.errors import UsageError
from ...common.files import atomic
from .plot_styles import Look, Looks, looks

MAX_LEGEND = 200
MAX_STACKED = 60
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
    "pdf.fonttype": 42,  # conferences refuse Type 3 fonts
}
MEAN: Look = {"color": "black", "linewidth": 2.2, "marker": "o", "linestyle": "-", "zorder": 1.9}


@contextmanager
def _styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@dataclass
class Picture:
    title: str
    content: bytes = field(default=b"", repr=False)
    """An image, as a PNG file."""
    figure: Figure | None = field(default=None, repr=False)
    """Or else a plot."""

    @property
    def png(self) -> bytes:
        return self.content or self.rendered(dpi=130)

    def rendered(self, dpi: int) -> bytes:
        content = io.BytesIO()
        with _styled():
            cast(Figure, self.figure).savefig(content, format="png", dpi=dpi, bbox_inches="tight")
        return content.getvalue()


@contextmanager
def drawing(picture: Picture, x_label: str, y_label: str) -> Iterator[Axes]:
    with _styled():
        picture.figure = Figure(figsize=(5.6, 3.2))
        yield picture.figure.add_subplot(xlabel=plain(x_label), ylabel=plain(y_label))


def save(pictures: Sequence[Picture], path: Path, form: str) -> None:
    """A PDF has a page for each plot, and a PNG has them one below the other. One alone has no title."""
    from matplotlib.backends.backend_pdf import PdfPages

    figures = [picture.figure for picture in pictures if picture.figure]
    if not figures:
        raise UsageError("These runs have nothing to plot.")
    if form == "png" and len(figures) > MAX_STACKED:
        raise UsageError(f"That makes {len(figures)} plots, and a PNG holds {MAX_STACKED}. Choose fewer, or a PDF.")
    with _styled(), atomic(path) as file:
        for picture, figure in zip(pictures, figures, strict=True) if figures[1:] else ():
            figure.axes[0].set_title(textwrap.fill(plain(picture.title), 70), loc="left", fontweight="bold")
        if form == "pdf":
            with PdfPages(file, metadata={"CreationDate": None}) as pages:
                for figure in figures:
                    pages.savefig(figure, bbox_inches="tight")
            return
        parts = [Image.open(io.BytesIO(picture.rendered(dpi=200))) for picture in pictures]
        sheet = Image.new("RGB", (max(part.width for part in parts), sum(part.height for part in parts)), "white")
        for i, part in enumerate(parts):
            sheet.paste(part, (0, sum(above.height for above in parts[:i])))
        sheet.save(file, "PNG", dpi=(200, 200))


def legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Below the plot, with every name in full, in as many columns as fit."""
    shown = [textwrap.fill(name, 70) for name in map(plain, names[:MAX_LEGEND])]
    if not shown:
        return
    columns = max(1, min(len(shown), 84 // (max(map(len, shown)) + 8)))
    columns = math.ceil(len(shown) / math.ceil(len(shown) / columns))
    title = f"The first {MAX_LEGEND} of {len(names)}" if names[MAX_LEGEND:] else None
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": columns}
    axes.legend(handles[:MAX_LEGEND], shown, frameon=False, handlelength=3, title=title, **place)


def line(axes: Axes, x: Any, y: Any, look: Look) -> Any:
    """Markers are hollow, so that lines which coincide all show."""
    every = None if len(x) <= 40 else 0.1
    usual: Look = {"markersize": 5, "fillstyle": "none", "markevery": every, "linewidth": 1.3}
    return axes.plot(x, y, **usual | look)[0]


def whole_ticks(axes: Axes, which: str = "x") -> None:
    getattr(axes, f"{which}axis").set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def lines(
    title: str,
    series: Any,
    names: Sequence[str],
    labels: Sequence[str],
    *,
    log: bool = False,
    bold: bool = False,
    known: Looks | None = None,
    x: Any = None,
) -> Picture:
    """A line for each row of `series`, by default over points numbered from 1. With `bold`, the first stands out."""
    picture, series = Picture(title), np.array(series, dtype=float)
    shown = [i for i, row in enumerate(series) if np.isfinite(row).any()]
    keys = [names[i] if i < len(names) and names.index(names[i]) == i else f"\0{i}" for i in range(len(series))]
    own = known or looks(keys[bold:])
    with drawing(picture, *labels) as axes:
        steps = np.arange(1, series.shape[1] + 1) if x is None else x
        handles = [line(axes, steps, series[i], MEAN if bold and not i else own[keys[i]]) for i in shown]
        whole_ticks(axes)
        if log and shown and np.nanmin(series) > 0:
            log_axis(axes, "y")
        elif np.array_equal(series, series.round(), equal_nan=True):
            whole_ticks(axes, "y")
        legend(axes, handles, [names[i] for i in shown if i < len(names)])
    return picture


def log_axis(axes: Axes, which: str) -> None:
    """With plain numbers, as the usual powers of ten are written in the maths that is switched off."""
    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def points(title: str, values: Any, captions: Sequence[str], labels: Sequence[str]) -> Picture:
    """A dot for each row of `values`, in the colour of its caption."""
    picture, groups = Picture(title), np.array(captions or [""] * len(values))
    names = list(dict.fromkeys(groups.tolist()))
    with drawing(picture, *labels) as axes:
        own = looks(names)
        dots: Look = {"linestyle": "", "markersize": 3, "markeredgewidth": 0, "alpha": 0.7}
        handles = [axes.plot(*values[groups == name].T, **own[name] | dots)[0] for name in names]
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
