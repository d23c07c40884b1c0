"""The README's picture. It carries the figures that it shows, as its pixels change with matplotlib's version."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image
from runs import HEADLINE, MNIST

from cl_bench.common.files import atomic

PANELS = {
    "MSFIRC: accuracy %": ("msfirc", 6, 100, "by_experience.accuracy.{t}.all"),
    "MNIST in pairs: accuracy %": (MNIST, 5, 100, "by_experience.accuracy.{t}.all"),
    "MNIST in pairs: far AUROC": (MNIST, 5, 1, "open_set.{scorer}.by_experience.{t}.auroc"),
}
MARKERS = "osD^vx+*p<"

Series = dict[str, dict[str, list[float]]]


def series(row_of: Callable[[str], Any]) -> Series:
    return {
        title: {
            name: [round(factor * row.mean(path.format(t=t, scorer=row.scorer)), 3) for t in range(length)]
            for name in HEADLINE
            if (row := row_of(f"{scenario}/{name}")).n
        }
        for title, (scenario, length, factor, path) in PANELS.items()
    }


def is_current(path: Path, shown: Series) -> bool:
    if not path.exists():
        return False
    with Image.open(path) as image:
        return bool(image.info.get("Description") == json.dumps(shown))


def draw(path: Path, shown: Series) -> None:
    from matplotlib.figure import Figure

    figure, handles = Figure(figsize=(11, 3.3), layout="constrained"), {}
    for axes, (title, lines) in zip(figure.subplots(1, len(shown)), shown.items(), strict=True):
        for name, values in lines.items():
            steps, i = range(1, len(values) + 1), HEADLINE.index(name)
            style = "--" if name == "joint" else "-" + MARKERS[i]  # hollow, so that lines that coincide all show
            (handles[name],) = axes.plot(steps, values, style, color=f"C{i}", fillstyle="none", linewidth=1.2)
            axes.set_xticks(steps)
        axes.set(title=title, xlabel="after experience")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    names = [name for name in HEADLINE if name in handles]
    figure.legend([handles[name] for name in names], names, loc="outside right center", frameon=False)
    with atomic(path) as file:
        figure.savefig(file, format="png", dpi=110, metadata={"Description": json.dumps(shown)})
