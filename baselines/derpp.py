"""Rehearse the logits that the network gave when it saw a sample, and the labels of other stored samples."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data
from cl_bench.lazy import functional, torch

from .feature_scorers import WITH_MEMORY
from .online_memory import OnlineMemory


@cl_bench.strategy("derpp", version=2, scorers=WITH_MEMORY)
class DERpp(OnlineMemory):
    """Dark experience replay, DER++ (Buzzega et al. 2020)."""

    class Options(cl_bench.RecipeConfig):
        alpha: float = Field(default=1.0, ge=0, le=1e3, description="The weight of the stored logits.")
        beta: float = Field(default=0.5, ge=0, le=1e3, description="The weight of the stored labels; 0 is DER.")

    owns_the_batch = True

    def before_forward(self, strategy: Any, **kwargs: Any) -> None:
        """Both draws join the batch, so that a step has one pass, and batch norm sees old and new together."""
        self._stored = None
        if len(self.memory):
            draws = [self.memory.sample(strategy.train_mb_size, strategy.device) for _ in range(2)]
            x, task = (torch.cat([draw[column] for draw in draws]) for column in (0, 2))
            data.join_replay(strategy, x, task=task)
            self._stored = draws[0][3], draws[1][1]

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        if self._stored is not None:
            (logits, y), (first, second) = self._stored, data.split_replay(strategy).chunk(2)
            strategy.loss += self.config.alpha * functional.mse_loss(first, logits)
            strategy.loss += self.config.beta * strategy._criterion(second, y)
        del self._stored

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        self.remember(strategy, logits=strategy.mb_output.float())
