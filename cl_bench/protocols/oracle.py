"""A round of discovery: the harness holds the labels, and gives a policy as many as its budget allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..common.errors import RunError
from ..common.randomness import derive, isolated
from ..data.arrays import Samples
from ..data.batching import as_tensor
from ..networks import evaluating
from ..planning.plan import Configured
from ..plugin.rounds import ORACLES, UNUSED, Round
from ..plugin.specs import Policy
from ..storage.record import RoundInfo
from .base import RunningStrategy


@dataclass(frozen=True)
class Outcome:
    guesses: Tensor
    """For each sample, its label as the model will know it, or -1."""
    revealed: list[int]
    """The classes that were met for the first time, in turn, by their labels in the pool."""
    info: RoundInfo


class _Oracle:
    """Labels below `known` have been given before. Any other gets the next free one when it is first asked about."""

    def __init__(self, y: list[int], known: int, budget: int, name: str) -> None:
        self.label = {label: label for label in range(known)}
        self.asked: set[int] = set()
        self.overspent: str | None = None
        self._y, self._budget, self._name = y, budget, name

    def __call__(self, rows: list[int]) -> list[int]:
        if (wanted := len(self.asked.union(rows))) > self._budget:
            self.overspent = (
                f"The policy {self._name} asked for {wanted:,} labels in a round, and may have {self._budget:,}."
            )
            raise RunError(self.overspent)
        self.asked.update(rows)
        return [self.label.setdefault(self._y[row], len(self.label)) for row in rows]


def _versions(model: nn.Module) -> list[tuple[int, int]]:
    return [(tensor.data_ptr(), tensor._version) for tensor in (*model.parameters(), *model.buffers())]


def play(
    policy: Configured[Policy[Any]],
    student: RunningStrategy,
    pool: Samples,
    known: int,
    budget: int,
    seed: Sequence[object],
) -> Outcome:
    """`known` is the number of labels that have been given so far. `seed` is what the round's seed is derived from."""
    name, model = policy.spec.name, student.model
    budget = len(pool) if policy.spec.all_labels else min(budget, len(pool))
    with isolated(derive(*seed), student.context.device), evaluating(model), student.counting_flops():
        order = torch.randperm(len(pool))
        shuffled, before = pool[order.numpy()], _versions(model)
        round = Round(model, as_tensor(shuffled.x), student.taught, budget, student.context.device)
        oracle = ORACLES[round] = _Oracle(shuffled.y.tolist(), known, budget, name)
        try:
            returned = policy.spec.build(policy.config, student.context)(round)
        finally:
            del ORACLES[round]
    if oracle.overspent:  # even if the policy caught that
        raise RunError(oracle.overspent)
    if _versions(model) != before:
        raise RunError(f"The policy {name} changed the model. Only the strategy may: work on a copy.")
    guesses = _checked(returned, len(pool), len(oracle.label), name)[order.argsort()]
    truth = torch.tensor([oracle.label.get(label, UNUSED - 1) for label in pool.y.tolist()])
    learned, correct = int((guesses != UNUSED).sum()), int((guesses == truth).sum())
    info = RoundInfo(samples=len(pool), asked=len(oracle.asked), learned=learned, correct=correct, found=0)
    return Outcome(guesses, list(oracle.label)[known:], info)


def _checked(returned: Any, samples: int, labels: int, name: str) -> Tensor:
    try:
        guesses = torch.as_tensor(returned).detach().cpu()
    except (TypeError, ValueError, RuntimeError):
        guesses = torch.zeros(())
    if guesses.shape != (samples,) or guesses.is_floating_point() or guesses.dtype == torch.bool:
        raise RunError(f"The policy {name} must return a whole number for each of the round's {samples:,} samples.")
    if guesses.min() < UNUSED or guesses.max() >= labels:
        raise RunError(f"The policy {name} guessed a label that it was never given. Return -1 for such a sample.")
    return guesses.long()
