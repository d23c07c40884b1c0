"""Turning the loss and the logged numbers of each step into the points of a run's curves."""

import math
import time
from pathlib import Path
from typing import Any

from ..plugin.logged_values import Logged
from ..storage import curves

POINTS = 50  # in an experience
MOST_STEPS = 500  # behind one point
WRITE_EVERY = 0.5  # seconds


class MetricLogger:
    def __init__(self, folder: Path | None) -> None:
        self.logged: Logged = {}
        self.loss: float | None = None
        """That of the last point."""
        self._folder = folder
        self._points: list[curves.Point] = []
        self._written = -math.inf
        self._experience, self._every, self._steps = 0, 1, 0

    def begin(self, experience: int, steps: int) -> None:
        self._experience, self._every, self._steps = experience, min(MOST_STEPS, max(1, steps // POINTS)), 0

    def stepped(self, step: int, loss: Any) -> None:
        """`loss` is None for a method that has none."""
        if loss is not None:
            self.logged.setdefault("loss", []).append(loss)
        self._steps += 1
        if self._steps % self._every == 0:
            self._add_point(step)
            if time.monotonic() - self._written >= WRITE_EVERY:
                self.flush(step)

    def flush(self, step: int) -> None:
        self._add_point(step)
        if self._points and self._folder is not None:
            curves.append(self._folder, self._points)
        self._points, self._written = [], time.monotonic()

    def _add_point(self, step: int) -> None:
        means = {name: sum(map(float, values)) / len(values) for name, values in self.logged.items()}
        self.logged.clear()
        if means:
            self.loss = means.get("loss", self.loss)
            values = {name: float(f"{mean:.6g}") if math.isfinite(mean) else None for name, mean in means.items()}
            self._points.append(curves.Point(step=step, experience=self._experience + 1, values=values))
