"""Experience replay (Chaudhry et al. 2019): each batch is joined by one from a reservoir of earlier experiences."""

from typing import Any

import torch
from avalanche.core import SupervisedPlugin

import cl_bench
from cl_bench.data import Buffer

from .memory import KeepsSamples
from .optimised import learner
from .options import RehearsalConfig


class ReplayPlugin(KeepsSamples, SupervisedPlugin):
    def __init__(self, capacity: int, ratio: float = 1.0) -> None:
        super().__init__()
        self.memory = Buffer(capacity)
        self.ratio = ratio
        self.real = 0
        """How many samples at the front of the batch are new."""

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        self.real = len(strategy.mb_y)
        if len(self.memory):
            stored = self.memory.sample(max(1, round(self.ratio * self.real)), strategy.device)
            strategy.mbatch = [torch.cat(pair) for pair in zip(strategy.mbatch, stored, strict=True)]

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.memory.add_dataset(strategy.experience.dataset, strategy.device)


def build(config: RehearsalConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return learner(
        config, context.backbone(width=config.width), ReplayPlugin(context.train.memory, config.replay_ratio)
    )
