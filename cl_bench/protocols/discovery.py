"""Discovery: after the first experience, the learner gets only what a policy has labelled."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..common.errors import RunError
from ..data.arrays import Samples, concatenate
from ..data.streams import Stream
from ..evaluation.metrics import mean
from ..lazy import torch
from ..planning.plan import Configured, Plan
from ..plugin.config import Train
from ..plugin.specs import Policy
from ..storage.record import Record, RoundInfo
from .base import ExperienceData, ExperienceInfo, Protocol, RunningStrategy, describe_experiences, refuse_risk


class Discovery(Protocol):
    """The model's labels follow the order in which the classes are found, so that they tell nothing in advance."""

    knows_components = False
    own_metrics = ("old_accuracy", "new_accuracy", "classes_found")

    @classmethod
    def applies_to(cls, stream: Stream) -> bool:
        return bool(stream.label_budgets)

    @classmethod
    def check(cls, plan: Plan, stream: Stream, train: Train) -> None:
        if plan.policy is None:
            raise RunError(f"The stream of {plan.scenario.spec.name} has label budgets, so it needs a default policy.")
        refuse_risk(plan)

    def __init__(
        self, stream: Stream, student: RunningStrategy, policy: Configured[Policy[Any]] | None, seed: int
    ) -> None:
        super().__init__(stream, student, policy, seed)
        self._original = stream
        self._found = list(stream.experiences[0].labels)
        """The original labels, in the order in which they were first given."""
        self._rounds: list[RoundInfo] = []
        self._guesses: list[Any] = []
        self._relabel()

    def _relabel(self) -> None:
        self.order = self._found + sorted(set(range(len(self._original.classes))) - set(self._found))
        self.stream = self._original.reordered(self.order)

    def _samples(self, index: int) -> Samples:
        pool = super()._samples(index)
        if not index:
            return pool
        guesses = self._guesses[index - 1].numpy()
        labelled = Samples(pool.x, guesses)[guesses >= 0]
        return concatenate([labelled] * 2) if len(labelled) == 1 else labelled  # batch norm cannot train on one

    def lesson(self, index: int) -> ExperienceData:
        from .oracle import play

        if not index:
            return super().lesson(index)
        assert self._policy is not None
        pool, budget = self.stream.experiences[index].train, self.stream.label_budgets[index - 1]
        outcome = play(self._policy, self._student, pool, len(self._found), budget, (self._seed, "policy", index))
        self._found += [self.order[label] for label in outcome.revealed]
        found = len(self._found) - len(self.stream.experiences[0].labels)
        self._rounds.append(outcome.info.model_copy(update={"found": found}))
        self._guesses.append(outcome.guesses)
        self._relabel()
        return ExperienceData(self._tensors(index), ExperienceInfo(self._samples(index).labels, 0))

    def answerable(self, index: int) -> list[int]:
        return self._student.taught

    def state_dict(self) -> dict[str, Any]:
        return {"found": self._found, "rounds": [one.model_dump() for one in self._rounds], "guesses": self._guesses}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        from ..data.batching import as_tensor

        self._found, self._rounds = list(state["found"]), [RoundInfo(**one) for one in state["rounds"]]
        self._guesses = [guesses.cpu() for guesses in state["guesses"]]
        self._relabel()
        # What a model works out at its first answer was done in the exam, and is no work of the next policy.
        self._student.answer(as_tensor(self.stream.experiences[0].train.x[:1]), torch.zeros(1, dtype=torch.long))

    def complete(self, record: Record) -> None:
        update = {"classes": list(self.stream.classes), "experiences": describe_experiences(self.stream)}
        record.scenario, record.rounds = record.scenario.model_copy(update=update), self._rounds
        if self._rounds:
            record.cost.labels_asked = sum(one.asked for one in self._rounds)
        if self._rounds and record.accuracy_matrix:
            (old, *new), classes = record.accuracy_matrix[-1], [len(e.labels) for e in self.stream.experiences[1:]]
            record.metrics.old_accuracy, record.metrics.new_accuracy = old, mean(new, classes)
            record.metrics.classes_found = self._rounds[-1].found / sum(classes)
