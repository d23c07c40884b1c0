"""The base of the methods whose loss sees only the classes of the current experience."""

from typing import Any

import cl_bench
from cl_bench import data
from cl_bench.lazy import torch


class AmongNewClasses(cl_bench.Method):
    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._mask = torch.full((self.context.labels,), -1e4, device=strategy.device)
        self._mask[data.labels_of(strategy.experience.dataset)] = 0

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.mb_output = strategy.mb_output + self._mask


def by_adam(lr: float, schedule: str = "constant") -> dict[Any, dict[str, object]]:
    """The presets of a method whose paper trains with Adam."""
    return {"paper": {"strategy.optimizer": "adamw", "strategy.lr": lr, "strategy.schedule": schedule}}
