"""Replay the stored samples whose loss a step on the new batch would raise most."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench
from cl_bench import networks
from cl_bench.lazy import functional, torch

from .online_memory import OnlineMemory

if TYPE_CHECKING:
    from torch import Tensor
from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("mir", scorers=WITH_MEMORY)
class MIR(OnlineMemory):
    """Maximally interfered retrieval (Aljundi et al. 2019)."""

    class Options(cl_bench.RecipeConfig):
        candidates: int = Field(
            default=5,
            ge=1,
            le=1000,
            description="The number of stored samples that are tried for each one that is replayed.",
        )
        current: bool = Field(default=False, description="Whether the current experience's classes are candidates too.")

    needs_one_network = True

    def interference(self, strategy: Any, x: Tensor, y: Tensor, task: Tensor) -> Tensor:
        """How much each loss rises after a virtual step of plain gradient descent."""
        model, rate = strategy.model, strategy.optimizer.param_groups[0]["lr"]
        weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        slopes = torch.autograd.grad(strategy.loss, list(weights.values()), retain_graph=True, materialize_grads=True)
        with torch.no_grad(), networks.evaluating(model):
            moved = {name: weight - rate * slope for (name, weight), slope in zip(weights.items(), slopes, strict=True)}
            stepped = self.answer(lambda *inputs: torch.func.functional_call(model, moved, inputs), x, task)
            before, after = (
                functional.cross_entropy(z, y, reduction="none") for z in (self.answer(model, x, task), stepped)
            )
        return after - before

    def candidates(self, strategy: Any, count: int) -> tuple[Tensor, ...]:
        if self.config.current:
            return self.memory.sample(count, strategy.device)
        drawn = self.memory.sample(3 * count, strategy.device)
        current = torch.isin(drawn[1], drawn[1].new_tensor(strategy.experience.classes_in_this_experience))
        others = (~current).nonzero()[:, 0]
        rows = others if len(others) > 1 else current.int().argsort(stable=True)  # in a new domain, all are current
        return tuple(column[rows[:count]] for column in drawn)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if len(self.memory) > 1:
            x, y, task = self.candidates(strategy, self.config.candidates * strategy.train_mb_size)
            worst = self.interference(strategy, x, y, task).argsort(descending=True)[: strategy.train_mb_size]
            strategy.loss += strategy._criterion(self.answer(strategy.model, x[worst], task[worst]), y[worst])

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        self.remember(strategy)
