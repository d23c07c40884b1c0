"""What the learner is given at each experience."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..common.randomness import derive
from ..data.arrays import Samples, concatenate
from ..data.rows import join
from ..data.streams import Stream
from ..data.tensors import Batch, as_tensor, to_tensors
from . import discovery
from .agent import Agent
from .history import History
from .job import Job
from .restoring import Outline


@dataclass(frozen=True)
class Lesson:
    tensors: Batch
    outline: Outline
    validation: Batch | None = None
    flops: int = 0
    """What it took to choose it."""


class Lessons:
    """The labelled experiences of a stream, with all the earlier ones for a strategy that may have them."""

    def __init__(self, job: Job, agent: Agent) -> None:
        self.stream: Stream = job.stream
        self._job, self._agent = job, agent

    def open_to(self, index: int) -> range:
        """The experiences whose training data the learner gets at `index`."""
        return range(0 if self._agent.context.past_data else index, index + 1)

    def resume(self, history: History, state: list[Tensor]) -> None:
        """Go on from a checkpoint."""

    @property
    def state(self) -> list[Tensor]:
        return []

    def _samples(self, index: int) -> Samples:
        return self.stream.experiences[index].train

    def _tensors(self, index: int) -> Batch:
        parts = [to_tensors(self._samples(i), i * self.stream.task_labels) for i in self.open_to(index)]
        x, y, task = parts[0] if len(parts) == 1 else (as_tensor(join(column)) for column in zip(*parts, strict=True))
        return x, y, task

    def next(self, index: int, history: History) -> Lesson:
        experience, task = self.stream.as_of(index).experiences[index], index * self.stream.task_labels
        outline = Outline(experience.labels if self._job.labelled else [], task)
        return Lesson(
            self._tensors(index), outline, None if self.stream.online else to_tensors(experience.validation, task)
        )


class Discovered(Lessons):
    """After the first experience, what a policy has labelled. The stream's labels follow the order of discovery."""

    def __init__(self, job: Job, agent: Agent) -> None:
        super().__init__(job, agent)
        self._guesses: list[Tensor] = []

    def _follow(self, history: History) -> None:
        history.found = history.found or list(self._job.stream.experiences[0].labels)
        self.stream = self._job.stream.reordered(history.order(len(self.stream.classes)))

    def resume(self, history: History, state: list[Tensor]) -> None:
        self._guesses = [guesses.cpu() for guesses in state]
        self._follow(history)
        # What a model works out at its first answer was done in the exam, and is no work of the next policy.
        self._agent.answer(as_tensor(self.stream.experiences[0].train.x[:1]), torch.zeros(1, dtype=torch.long))

    @property
    def state(self) -> list[Tensor]:
        return self._guesses

    def _samples(self, index: int) -> Samples:
        pool = super()._samples(index)
        if not index:
            return pool
        guesses = self._guesses[index - 1].numpy()
        labelled = Samples(pool.x, guesses)[guesses >= 0]
        return concatenate([labelled] * 2) if len(labelled) == 1 else labelled  # batch norm cannot train on one

    def next(self, index: int, history: History) -> Lesson:
        self._follow(history)
        if not index:
            return super().next(index, history)
        assert self._job.policy is not None
        pool, budget = self.stream.experiences[index].train, self.stream.label_budgets[index - 1]
        seed = derive(self._job.request.seed, "policy", index)
        outcome = discovery.play(self._job.policy, self._agent, pool, len(history.found), budget, seed)
        order = history.order(len(self.stream.classes))
        history.found += [order[label] for label in outcome.revealed]
        found = len(history.found) - len(self.stream.experiences[0].labels)
        history.rounds.append(outcome.info.model_copy(update={"found": found}))
        history.cost.labels_asked = sum(round.asked for round in history.rounds)
        self._guesses.append(outcome.guesses)
        self._follow(history)
        return Lesson(self._tensors(index), Outline(self._samples(index).labels, 0), flops=outcome.flops)
