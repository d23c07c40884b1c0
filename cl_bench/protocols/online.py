"""Online learning: one pass in small batches, each of which is an experience to the learner."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..common.errors import IncompatibleError
from ..data.streams import Stream
from ..lazy import torch
from ..planning.plan import Plan
from ..plugin.config import Train
from ..storage.record import Record
from .base import ExperienceData, Protocol, refuse_risk

if TYPE_CHECKING:
    from ..data.batching import Batch


class Online(Protocol):
    stage = "exam"
    recipe: ClassVar[Mapping[str, object]] = {"epochs": 1, "schedule": "constant", "batch_size": 10}
    has_boundaries = False
    own_metrics: ClassVar[Sequence[str]] = ("anytime_accuracy",)

    @classmethod
    def applies_to(cls, stream: Stream) -> bool:
        return stream.online

    @classmethod
    def check(cls, plan: Plan, stream: Stream, train: Train) -> None:
        super().check(plan, stream, train)
        strategy, scenario = plan.strategy.spec, plan.scenario.spec
        if needs := {"boundaries", "past_data"} & set(strategy.needs):
            work = "trains again on all past data at each task"
            if "boundaries" in needs:
                work = "does its work where a task begins or ends"
            raise IncompatibleError(
                f"{strategy.name} needs task boundaries, as it {work}, and {scenario.name} has none. "
                "Choose a rehearsal or closed-form strategy."
            )
        refuse_risk(plan)
        if (train.epochs, train.schedule) != (cls.recipe["epochs"], cls.recipe["schedule"]):
            raise IncompatibleError(
                "An online stream has one pass and no known end, so it needs train.epochs=1 and a constant schedule."
            )

    def lesson(self, index: int) -> ExperienceData:
        return replace(super().lesson(index), validation=None)

    @staticmethod
    def _batch(tensors: Batch, start: int, size: int) -> Batch:
        """A copy, as a view would lead to the samples still to come."""
        from ..data.batching import as_tensor

        x, y, task = (rows[start : start + size] for rows in tensors)
        return x.clone() if isinstance(x, torch.Tensor) else as_tensor(np.asarray(x)), y.clone(), task.clone()

    def teach(self, lesson: ExperienceData) -> float:
        with self._student.scorers_fitted_once(lesson.tensors):
            return self._teach_in_batches(lesson)

    def _teach_in_batches(self, lesson: ExperienceData) -> float:
        from ..data.batching import BatchLoader

        student, tensors = self._student, lesson.tensors
        seen, passes, start = set(student.taught), 0.0, 0
        for size in BatchLoader.sizes_of(len(tensors[1]), student.context.train.batch_size):
            batch = self._batch(tensors, start, size)
            labels, start = batch[1].unique().tolist(), start + size
            passes = max(passes, student.train(batch, student.experiences_trained, [sorted(seen), labels]))
            seen.update(labels)
        return passes

    def complete(self, record: Record) -> None:
        record.metrics.anytime_accuracy = record.metrics.average_incremental_accuracy
