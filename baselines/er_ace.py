"""Replay with asymmetric cross-entropy (Caccia et al. 2022).

New samples compete only among the classes in their own batch, so they cannot push the old classes down. Only the
memory weighs old against new, and so it takes in the current experience from the start.
"""

from typing import Any

import torch

import cl_bench

from .optimised import learner
from .options import RehearsalConfig
from .replay import ReplayPlugin


class ERACEPlugin(ReplayPlugin):
    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.memory.add_dataset(strategy.experience.dataset, strategy.device)

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        hidden = torch.zeros_like(strategy.mb_output, dtype=torch.bool)
        hidden[: self.real] = True
        hidden[:, strategy.mb_y[: self.real]] = False
        strategy.mb_output = strategy.mb_output.masked_fill(hidden, -1e4)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        """The memory has seen this experience already."""


def build(config: RehearsalConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return learner(config, context.backbone(width=config.width), ERACEPlugin(context.train.memory, config.replay_ratio))
