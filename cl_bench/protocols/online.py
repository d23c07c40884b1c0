"""Online learning: one pass in small batches, each of which is an experience to the learner."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from ..common.errors import IncompatibleError
from ..data.streams import Stream
from ..lazy import torch
from ..planning.plan import Plan
from ..plugin.config import Train
from ..storage.record import Record
from .base import ExperienceData, Protocol, refuse_risk


class Online(Protocol):
    stage = "exam"
    recipe: ClassVar[Mapping[str, object]] = {"epochs": 1, "schedule": "constant", "batch_size": 10}
    has_boundaries = False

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

    def teach(self, lesson: ExperienceData) -> float:
        from ..data.batching import BatchLoader, as_tensor

        student, tensors = self._student, lesson.tensors
        seen, passes, start = set(student.taught), 0.0, 0
        with student.scorers_fitted_once(tensors):
            for size in BatchLoader.sizes_of(len(tensors[1]), student.context.train.batch_size):
                x, y, task = (rows[start : start + size] for rows in tensors)
                labels, start = y.unique().tolist(), start + size
                # Copies, as a view would lead to the samples still to come.
                batch = x.clone() if isinstance(x, torch.Tensor) else as_tensor(np.asarray(x)), y.clone(), task.clone()
                passes = max(passes, student.train(batch, student.experiences_trained, [sorted(seen), labels]))
                seen.update(labels)
        return passes

    def complete(self, record: Record) -> None:
        record.metrics.anytime_accuracy = record.metrics.average_incremental_accuracy
