"""Learning without forgetting (Li and Hoiem 2016): Avalanche's plugin, with its teacher in eval mode, and resumable."""

from typing import Any

from avalanche.training.plugins import LwFPlugin

import cl_bench
from cl_bench.networks import frozen_copy

from .optimised import learner
from .options import LwFConfig


class ResumableLwF(LwFPlugin):
    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        """The teacher is the model as it stands between experiences, so it need not be stored."""
        self.lwf.prev_model = frozen_copy(strategy.model) if self.lwf.expcount else None

    def state_dict(self) -> dict[str, Any]:
        classes = {int(task): sorted(map(int, labels)) for task, labels in self.lwf.prev_classes_by_task.items()}
        return {"experiences": self.lwf.expcount, "classes": classes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.lwf.expcount = state["experiences"]
        self.lwf.prev_classes_by_task.update({task: set(labels) for task, labels in state["classes"].items()})

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        # Avalanche sums over a set, whose order depends on its history, and a resumed run has another.
        self.load_state_dict(self.state_dict())


def build(config: LwFConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return learner(config, context.backbone(), ResumableLwF(config.alpha, config.temperature))
