"""Avalanche's GDumb, on the shared buffer."""

import copy
from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data

from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("gdumb", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class GDumb(cl_bench.Method):
    """Train anew on a balanced memory (Prabhu et al. 2020), by Avalanche's plugin."""

    class Options(cl_bench.RecipeConfig):
        epochs: int = Field(
            default=100,
            ge=1,
            le=100_000,
            description="The number of passes over the memory, as far as the budget allows.",
        )

    extends = "avalanche.training.plugins:GDumbPlugin"
    saved = ("memory",)
    needs_one_network = True

    def setup(self) -> None:
        self.context.require_one_of_each_class()
        self.memory = data.Buffer(self.context.train.memory, balanced=True)

    def make_model(self) -> Any:
        model = self.context.backbone()
        self._initial = copy.deepcopy(model.state_dict())  # which the seed gives again on resuming
        return model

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
        budget = self.context.train.epochs * len(dataset) // len(self.memory)
        strategy.train_epochs = max(1, min(self.config.epochs, budget))
