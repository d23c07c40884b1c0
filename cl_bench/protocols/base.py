"""What a kind of stream decides. Its checks run while a job is planned, so this module loads no torch."""

from __future__ import annotations

import typing
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..common.errors import IncompatibleError, RunError
from ..data.arrays import Samples
from ..data.streams import Stream
from ..io.lazy_images import join
from ..planning.plan import Configured, Plan
from ..plugin.config import Train
from ..plugin.learner import Context
from ..plugin.specs import Policy
from ..storage.record import ExperienceSummary, Record

if TYPE_CHECKING:
    from torch import Tensor, nn

    from ..data.batching import Batch
    from ..evaluation.answers import Answers, Choice
    from ..io.media import Array


@dataclass(frozen=True)
class ExperienceInfo:
    """The labels and the task id of an experience, without its data."""

    labels: list[int]
    task: int


@dataclass(frozen=True)
class ExperienceData:
    """What the learner is given for one experience."""

    tensors: Batch
    outline: ExperienceInfo
    validation: Batch | None = None


class RunningStrategy(typing.Protocol):
    """The running strategy, as a protocol sees it."""

    context: Context
    learned: list[ExperienceInfo]

    @property
    def model(self) -> nn.Module: ...

    @property
    def taught(self) -> list[int]: ...

    @property
    def experiences_trained(self) -> int: ...

    def train(self, tensors: Batch, index: int, labels: Sequence[list[int]]) -> float: ...

    def scorers_fitted_once(self, tensors: Batch) -> AbstractContextManager[None]: ...

    def counting_flops(self) -> AbstractContextManager[None]: ...

    def outside_the_budget(self) -> AbstractContextManager[None]: ...

    def answer(self, x: Tensor, task: Tensor, keep: Choice | None = None) -> Answers: ...


class Protocol:
    """Offline learning: labelled experiences, each of which the learner gets whole. Other protocols depart from it."""

    stage: ClassVar[str] = "experience"
    """What progress lines call each part of the stream."""
    recipe: ClassVar[Mapping[str, object]] = {}
    """The `train.` values for those that neither the stream nor the user sets."""
    has_boundaries: ClassVar[bool] = True
    """False if the learner is never told where an experience ends, so that no schedule can run within one."""
    knows_components: ClassVar[bool] = True
    """False if the exam cannot tell which of a model's components has learned a sample."""
    own_metrics: ClassVar[Sequence[str]] = ()
    """Those that `complete` works out from the rest of a record."""

    @classmethod
    def applies_to(cls, stream: Stream) -> bool:
        return True

    @classmethod
    def check(cls, plan: Plan, stream: Stream, train: Train) -> None:
        """Refuse a plan that cannot run under this protocol. `train` is what the strategy would run with."""
        if plan.policy is not None:
            raise RunError(f"{plan.scenario.spec.name} has a default policy, so its stream needs label budgets.")

    @classmethod
    def for_tuning(cls, stream: Stream) -> Stream:
        """The stream without all that an exam would score."""
        return stream.without_test_data()

    @classmethod
    def graded(cls, stream: Stream, ahead: Sequence[Array]) -> dict[str, Any]:
        """The fields of a record that follow from `answered_ahead` of each experience."""
        return {}

    def __init__(
        self, stream: Stream, student: RunningStrategy, policy: Configured[Policy[Any]] | None, seed: int
    ) -> None:
        self.stream = stream
        """With the labels as the model knows them."""
        self.order = list(range(len(stream.classes)))
        """For each of those labels, the scenario's."""
        self.answered_ahead: Array = np.zeros(0, np.int64)
        """The answers, if any were asked for, to the latest experience's training samples before they were learned."""
        self._student, self._policy, self._seed = student, policy, seed

    def open_to(self, index: int) -> range:
        """The experiences whose training data the learner gets at `index`."""
        return range(0 if self._student.context.past_data else index, index + 1)

    def _samples(self, index: int) -> Samples:
        return self.stream.experiences[index].train

    def _tensors(self, index: int) -> Batch:
        from ..data.batching import as_tensor, to_tensors

        parts = [to_tensors(self._samples(i), i * self.stream.task_labels) for i in self.open_to(index)]
        x, y, task = parts[0] if len(parts) == 1 else (as_tensor(join(column)) for column in zip(*parts, strict=True))
        return x, y, task

    def lesson(self, index: int) -> ExperienceData:
        from ..data.batching import to_tensors

        experience, task = self.stream.as_of(index).experiences[index], index * self.stream.task_labels
        return ExperienceData(
            self._tensors(index), ExperienceInfo(experience.labels, task), to_tensors(experience.validation, task)
        )

    def teach(self, lesson: ExperienceData) -> float:
        """Train the student, and return how many passes it made over the lesson."""
        past = [outline.labels for outline in self._student.learned]
        return self._student.train(lesson.tensors, len(past), [*past, lesson.outline.labels])

    def answerable(self, index: int) -> list[int]:
        """The labels that may be answered in the exam after experience `index`."""
        return labels_until(self.stream, index)

    def standing(self) -> str | None:
        """A few words on the run so far, if the exams do not tell how it goes."""
        return None

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a checkpoint."""

    def complete(self, record: Record) -> None:
        """Add what only this protocol knows to the record of a run, which may have diverged."""


def labels_until(stream: Stream, index: int) -> list[int]:
    return sorted({label for past in stream.experiences[: index + 1] for label in past.labels})


def refuse_risk(plan: Plan) -> None:
    if plan.request.risk is not None:
        name = plan.scenario.spec.name
        raise IncompatibleError(f"--risk follows one labelled experience, which {name} has not. Drop --risk.")


def describe_experiences(stream: Stream) -> list[ExperienceSummary]:
    return [
        ExperienceSummary(
            name=e.name, labels=e.labels, train=len(e.train), validation=len(e.validation), test=len(e.test)
        )
        for e in stream.experiences
    ]
