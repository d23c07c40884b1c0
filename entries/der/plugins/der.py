"""Rehearse the logits that the network gave when it saw a sample."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data
from cl_bench.lazy import functional


@cl_bench.strategy("der")
class DER(cl_bench.Method):
    """Dark Experience Replay (Buzzega et al. 2020)."""

    class Options(cl_bench.RecipeConfig):
        alpha: float = Field(default=0.3, ge=0, description="The weight of matching the stored logits.")
        beta: float = Field(default=0.5, ge=0, description="The weight of the stored labels. 0 is DER, and more DER++.")

    def setup(self) -> None:
        self.memory = data.Buffer(self.context.train.memory)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        from avalanche.models import avalanche_forward

        if len(self.memory) < 2:
            return
        x, _, task, logits = self.memory.sample(strategy.train_mb_size, strategy.device)
        strategy.loss += self.config.alpha * functional.mse_loss(avalanche_forward(strategy.model, x, task), logits)
        if self.config.beta:
            x, y, task, _ = self.memory.sample(strategy.train_mb_size, strategy.device)
            strategy.loss += self.config.beta * functional.cross_entropy(avalanche_forward(strategy.model, x, task), y)

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        """The reservoir fills along the whole course of training, not at the ends of experiences."""
        self.memory.add(strategy.mb_x, strategy.mb_y, strategy.mb_task_id, logits=strategy.mb_output)
