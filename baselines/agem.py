"""Averaged gradient episodic memory (Chaudhry et al. 2019): Avalanche's projection, on the shared buffer."""

from typing import Any

from avalanche.training.plugins import AGEMPlugin

import cl_bench
from cl_bench.data import Buffer

from .memory import KeepsSamples
from .optimised import learner
from .options import AGEMConfig


class ResumableAGEM(KeepsSamples, AGEMPlugin):
    def __init__(self, capacity: int, reference_size: int) -> None:
        super().__init__(patterns_per_experience=capacity, sample_size=reference_size)
        self.memory = Buffer(capacity)

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self._device = strategy.device
        self.buffers = [self.memory] if len(self.memory) > 1 else []  # Avalanche asks only whether there are any

    def sample_from_memory(self) -> Any:
        return self.memory.sample(self.sample_size, self._device)

    def update_memory(self, dataset: Any, **kwargs: Any) -> None:
        self.memory.add_dataset(dataset, self._device)


def build(config: AGEMConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return learner(config, context.backbone(), ResumableAGEM(context.train.memory, config.reference_size))
