"""`curves.jsonl`: the loss and the logged numbers, a line for every few steps. It grows while the run goes on."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..common.files import write_text, writing
from ..common.models import Model

FILE = "curves.jsonl"


class Point(Model):
    step: int
    experience: int
    """Counted from 1."""
    values: dict[str, float | None]
    """The means since the last point. What is not finite is None."""


def read_curves(folder: Path) -> list[Point]:
    points = []
    with suppress(OSError):
        for line in (folder / FILE).read_bytes().splitlines():
            with suppress(ValueError):  # a line that is still being written, or was cut off by a crash
                points.append(Point.model_validate_json(line))
    return points


def _lines(points: Iterable[Point]) -> str:
    return "".join(json.dumps(point.model_dump()) + "\n" for point in points)


def append(folder: Path, points: Iterable[Point]) -> None:
    with writing(folder), (folder / FILE).open("a", encoding="utf-8") as file:
        file.write(_lines(points))


def rewind(folder: Path, experiences: int) -> None:
    """Drop the points of the experience that was interrupted."""
    if (folder / FILE).exists():
        kept = (point for point in read_curves(folder) if point.experience <= experiences)
        write_text(folder / FILE, _lines(kept))
