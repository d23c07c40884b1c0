"""GDumb (Prabhu et al. 2020): Avalanche's plugin, on the shared buffer."""

import copy
from typing import Any

from avalanche.training.plugins import GDumbPlugin
from torch import nn

import cl_bench
from cl_bench.data import Buffer

from .memory import KeepsSamples
from .optimised import learner
from .options import GDumbConfig


class ResumableGDumb(KeepsSamples, GDumbPlugin):
    """Starts from the same initial weights in every experience, which the seed gives again on resuming."""

    def __init__(self, model: nn.Module, capacity: int, epochs: int) -> None:
        super().__init__(mem_size=capacity)
        self.memory = Buffer(capacity, balanced=True)
        self._initial = copy.deepcopy(model.state_dict())
        self._epochs = epochs
        self._budget: int | None = None

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        # Heads that tasks have added since are kept, and trained on from where they are.
        self.init_model = copy.deepcopy(strategy.model)
        self.init_model.load_state_dict(self._initial, strict=False)
        super().before_train_dataset_adaptation(strategy, **kwargs)

    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        dataset = strategy.experience.dataset
        self.memory.add_dataset(dataset, strategy.device)
        strategy.adapted_dataset = self.memory.dataset()
        # The memory is small, so it gets more passes, though never more samples than the budget holds.
        self._budget = self._budget or strategy.train_epochs
        strategy.train_epochs = max(1, min(self._epochs, self._budget * len(dataset) // len(self.memory)))


def build(config: GDumbConfig, context: cl_bench.Context) -> cl_bench.Learner:
    model = context.backbone()
    return learner(config, model, ResumableGDumb(model, context.train.memory, config.epochs))
