"""How far a run is, and how long it has left."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..common.console import console, plain, say

LINE_EVERY = 30.0  # seconds between lines, where stderr is not a terminal


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


class ProgressMeter:
    """`sizes` is the work in each part that is still to do. Without `lines`, it shows itself only on a terminal."""

    def __init__(self, sizes: Sequence[int], *, lines: bool = True) -> None:
        self._lines = lines
        self._total = max(1, sum(sizes))
        self._done = self._spent = 0.0
        self.effort = 1.0
        """The factor by which replay multiplies the work of this part. It is assumed for the later parts too."""
        self._label = ""
        self._start = self._shown = time.monotonic()
        errors = console(stderr=True)
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        self._live = errors.is_terminal
        label, left = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[left]}"))
        self._bar = Progress(
            label, BarColumn(), TaskProgressColumn(), left, console=errors, transient=True, disable=not self._live
        )
        self._task = self._bar.add_task("", total=self._total, left="")

    @property
    def left(self) -> str:
        elapsed, ahead = time.monotonic() - self._start, self.effort * (self._total - self._done)
        return f"{duration(elapsed * ahead / self._spent)} left" if self._spent else ""

    @contextmanager
    def showing(self, label: str) -> Iterator[None]:
        self._label = plain(label)
        self._bar.update(self._task, description=self._label, completed=self._done, left=self.left)
        if self._live:
            self._bar.start()
        try:
            yield
        finally:
            if self._live:
                self._bar.stop()
            self._shown = time.monotonic()

    def reach(self, done: float, loss: float | None = None) -> None:
        done = min(done, self._total)
        self._done, self._spent = done, self._spent + self.effort * (done - self._done)
        now = time.monotonic()
        if now - self._shown >= (0.1 if self._live else LINE_EVERY):
            self._shown = now
            state = self.left + ("" if loss is None else f", loss {loss:.4g}")
            self._bar.update(self._task, completed=self._done, left=state)
            if not self._live and self._lines:
                say(f"{self._label}: {self._done / self._total:.0%} of the run, {state}")
