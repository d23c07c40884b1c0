"""Synaptic intelligence (Zenke et al. 2017): Avalanche's plugin, made to work on a CPU and to resume."""

from typing import Any

import torch
from avalanche.training.plugins import SynapticIntelligencePlugin
from avalanche.training.utils import ParamData
from torch import Tensor

import cl_bench

from .optimised import learner
from .options import SIConfig


def _unshare(snapshots: dict[str, Any]) -> None:
    """On a CPU, Avalanche's snapshots are views of the live weights, so every difference from them is zero."""
    for snapshot in snapshots.values():
        snapshot.data = snapshot.data.clone()


class SIPlugin(SynapticIntelligencePlugin):
    def __init__(self, config: SIConfig) -> None:
        super().__init__(si_lambda=config.strength, eps=config.damping)
        self._paths: dict[str, Tensor] = {}

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().before_training_exp(strategy, **kwargs)
        _unshare(self.ewc_data[0])
        for name, path in self._paths.items():
            self.syn_data["cum_trajectory"][name].data = path.cpu().clone()
            # Avalanche also caps importances at 0.001, which the paper does not.
            self.ewc_data[1][name] = ParamData(name, init_tensor=(-path.cpu()).clamp(min=0))

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        super().before_training_iteration(strategy, **kwargs)
        _unshare(self.syn_data["old_theta"])

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        for parameter in strategy.model.parameters():  # Avalanche expects a gradient even for the heads of other tasks
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        super().after_training_iteration(strategy, **kwargs)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().after_training_exp(strategy, **kwargs)
        self._paths = {name: path.data.clone() for name, path in self.syn_data["cum_trajectory"].items()}

    def state_dict(self) -> dict[str, Tensor]:
        return self._paths

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._paths = dict(state)


def build(config: SIConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return learner(config, context.backbone(), SIPlugin(config))
