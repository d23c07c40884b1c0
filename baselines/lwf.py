"""Avalanche's LwF, with its teacher in eval mode, and resumable."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import networks


@cl_bench.strategy("lwf", needs=("labels", "boundaries"))
class LwF(cl_bench.Method):
    """Learning without forgetting (Li and Hoiem 2016), by Avalanche's plugin."""

    class Options(cl_bench.RecipeConfig):
        alpha: float = Field(default=1.0, ge=0, le=1e6, description="The weight of the distillation loss.")
        temperature: float = Field(default=2.0, gt=0, le=1e3, description="The temperature of the distillation.")

    extends = "avalanche.training.plugins:LwFPlugin"
    saved = ("experiences", "classes")

    def __init__(self, config: Options, context: cl_bench.Context) -> None:
        super().__init__(config, context, alpha=config.alpha, temperature=config.temperature)
        self.experiences = 0
        self.classes: dict[int, list[int]] = {}

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        # The teacher is the model as it stands between experiences, so it need not be stored.
        self.lwf.prev_model = networks.frozen_copy(strategy.model) if self.experiences else None
        # Avalanche sums over a set, whose order depends on its history, and a resumed run has another.
        self.lwf.prev_classes_by_task.update({task: set(labels) for task, labels in self.classes.items()})

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().after_training_exp(strategy, **kwargs)
        self.experiences += 1
        self.classes = {int(task): sorted(map(int, labels)) for task, labels in self.lwf.prev_classes_by_task.items()}
