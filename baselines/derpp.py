"""Rehearse the logits that the network gave when it saw a sample, and the labels of other stored samples."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench.lazy import functional, torch

from .online_memory import OnlineMemory


@cl_bench.strategy("derpp")
class DERpp(OnlineMemory):
    """Dark experience replay, DER++ (Buzzega et al. 2020)."""

    class Options(cl_bench.RecipeConfig):
        alpha: float = Field(default=1.0, ge=0, le=1e3, description="The weight of the stored logits.")
        beta: float = Field(default=0.5, ge=0, le=1e3, description="The weight of the stored labels; 0 is DER.")

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if len(self.memory):
            draws = [self.memory.sample(strategy.train_mb_size, strategy.device) for _ in range(2)]
            x, y, task, logits = (torch.cat(pair) for pair in zip(*draws, strict=True))
            first, second = self.answer(strategy.model, x, task).chunk(2)
            strategy.loss += self.config.alpha * functional.mse_loss(first, logits.chunk(2)[0])
            strategy.loss += self.config.beta * strategy._criterion(second, y.chunk(2)[1])

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        self.remember(strategy, logits=strategy.mb_output.float())
