"""Drift in time: each chunk of an online stream is answered, and learned only after that (Gama et al. 2013)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..common.errors import IncompatibleError, UsageError
from ..data.arrays import Samples
from ..data.streams import Experience, Stream
from ..io.media import Array
from ..planning.plan import Configured, Plan
from ..plugin.config import Train
from ..plugin.specs import Policy
from ..storage.record import Prequential, Record
from .base import ExperienceData, RunningStrategy
from .online import Online

MOST_POINTS = 200  # of the curve in a record


class Drift(Online):
    stage = "stretch"
    own_metrics = ("anytime_accuracy", "prequential_accuracy")

    @classmethod
    def applies_to(cls, stream: Stream) -> bool:
        return stream.delay is not None

    @classmethod
    def check(cls, plan: Plan, stream: Stream, train: Train) -> None:
        super().check(plan, stream, train)
        if plan.request.probe_every:
            raise IncompatibleError(f"{plan.scenario.spec.name} holds no sample out to probe with. Drop --probe-every.")

    @classmethod
    def for_tuning(cls, stream: Stream) -> Stream:
        """Only the first experience, which no exam scores. Its first fifth is learned, and the rest answered."""
        rows = stream.experiences[0].train
        if len(rows) < 5 * (stream.delay or 1):
            raise UsageError(f"There are only {len(rows):,} samples to tune on. Raise scenario.warm_up.")
        first, rest = rows[: len(rows) // 5], rows[len(rows) // 5 :]
        parts = [
            Experience.of(name, labels, part, part[:0], part[:0])
            for name, labels, part in (
                ("first", first.labels, first),
                ("rest", sorted(set(rest.labels) - set(first.labels)), rest),
            )
        ]
        return replace(stream, experiences=parts)

    @classmethod
    def graded(cls, stream: Stream, ahead: Sequence[Array]) -> dict[str, Any]:
        if [len(given) for given in ahead[1:]] != [len(later.train) for later in stream.experiences[1:]]:
            raise UsageError("each sample after the first experience needs one answer")
        right = [count for index in range(1, len(ahead)) for count in _right_by_chunk(stream, index, ahead[index])]
        return {"prequential": _prequential(stream, right)}

    def __init__(
        self, stream: Stream, student: RunningStrategy, policy: Configured[Policy[Any]] | None, seed: int
    ) -> None:
        super().__init__(stream, student, policy, seed)
        self._right: list[int] = []
        """In each chunk so far."""

    def _samples(self, index: int) -> Samples:
        """A feature counts only from the experience after the one that has given it a scale."""
        samples, unscaled = super()._samples(index), np.array(self.stream.first_varied) >= max(1, index)
        return replace(samples, x=np.where(unscaled, np.float32(0), samples.x)) if unscaled.any() else samples

    def _teach_in_batches(self, lesson: ExperienceData) -> float:
        from ..evaluation.answers import Choice

        student, index = self._student, len(self._student.learned)
        seen, passes, answers = set(student.taught), 0.0, []
        size = (self.stream.delay or 1) if index else len(lesson.tensors[1])
        for start in range(0, len(lesson.tensors[1]), size):
            x, y, task = batch = self._batch(lesson.tensors, start, size)
            if index:
                with student.outside_the_budget():
                    answers.append(student.answer(x, task, Choice([sorted(seen)])).output[:, 0].long().numpy())
            labels = y.unique().tolist()
            passes = max(passes, student.train(batch, student.experiences_trained, [sorted(seen), labels]))
            seen.update(labels)
        if index:
            self.answered_ahead = np.concatenate(answers)
            self._right += _right_by_chunk(self.stream, index, self.answered_ahead)
        return passes

    def standing(self) -> str:
        if not self._right:
            return "learned"
        return f"prequential accuracy {_prequential(self.stream, self._right).accuracy:.1%} so far"

    def state_dict(self) -> dict[str, Any]:
        return {"right": self._right}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._right = list(state["right"])

    def complete(self, record: Record) -> None:
        record.prequential = _prequential(self.stream, self._right)
        record.metrics.prequential_accuracy = None if record.diverged else record.prequential.accuracy


def _starts(stream: Stream, index: int) -> Array:
    """Of each chunk within an experience."""
    return np.arange(0, len(stream.experiences[index].train), stream.delay or 1)


def _right_by_chunk(stream: Stream, index: int, answered: Array) -> list[int]:
    right = (answered == stream.experiences[index].train.y).astype(np.int64)
    counts: list[int] = np.add.reduceat(right, _starts(stream, index)).tolist()
    return counts


def _prequential(stream: Stream, right: Sequence[int]) -> Prequential:
    """`right` is for each chunk so far."""
    y = np.concatenate([experience.train.y for experience in stream.experiences])
    offsets = np.cumsum([len(experience.train) for experience in stream.experiences])
    edges = np.concatenate([*(offsets[i - 1] + _starts(stream, i) for i in range(1, len(offsets))), offsets[-1:]])
    edges, sizes = edges[: len(right) + 1], np.diff(edges[: len(right) + 1])
    repeated = np.repeat(y[edges[:-1] - 1], sizes) == y[edges[0] : edges[-1]]
    points = np.unique([*range(0, len(right), max(1, -(-len(right) // MOST_POINTS))), len(right)])
    return Prequential(
        edges=edges[points].tolist(),
        right=np.diff(np.cumsum([0, *right])[points]).tolist(),
        last_label_right=int(repeated.sum()),
    )
