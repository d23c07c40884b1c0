"""New samples compete only among the classes in their own batch, so they cannot push the old classes down.

Only the memory weighs old against new, and so it takes in the current experience from the start.
"""

from typing import Any

import cl_bench
from cl_bench.lazy import torch

from .feature_scorers import WITH_MEMORY
from .replay import Replay


@cl_bench.strategy("er-ace", offers=("classify", "embed"), scorers=WITH_MEMORY)
class ERACE(Replay):
    """Replay with asymmetric cross-entropy (Caccia et al. 2022)."""

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.memory.add_dataset(strategy.experience.dataset, strategy.device)

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        self._real = len(strategy.mb_y)
        super().before_training_iteration(strategy, **kwargs)

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        hidden = torch.zeros_like(strategy.mb_output, dtype=torch.bool)
        hidden[: self._real] = True
        hidden[:, strategy.mb_y[: self._real]] = False
        strategy.mb_output = strategy.mb_output.masked_fill(hidden, -1e4)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        """The memory has seen this experience already."""
