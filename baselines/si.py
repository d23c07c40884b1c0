"""Avalanche's synaptic intelligence, made to work on a CPU and to resume."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench.lazy import torch


def _unshare(snapshots: dict[str, Any]) -> None:
    """On a CPU, Avalanche's snapshots are views of the live weights, so every difference from them is zero."""
    for snapshot in snapshots.values():
        snapshot.data = snapshot.data.clone()


@cl_bench.strategy("si", needs=("labels", "boundaries"))
class SI(cl_bench.Method):
    """Synaptic intelligence (Zenke et al. 2017), by Avalanche's plugin."""

    class Options(cl_bench.RecipeConfig):
        strength: float = Field(default=100.0, ge=0, le=1e12, description="The weight of the penalty.")
        damping: float = Field(
            default=0.1,
            gt=0,
            le=1e3,
            description="The constant (xi) that is added to the squared distance that a weight moved.",
        )

    extends = "avalanche.training.plugins:SynapticIntelligencePlugin"
    saved = ("paths",)

    def __init__(self, config: Options, context: cl_bench.Context) -> None:
        super().__init__(config, context, si_lambda=config.strength, eps=config.damping)
        self.paths: dict[str, Any] = {}

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        from avalanche.training.utils import ParamData

        super().before_training_exp(strategy, **kwargs)
        _unshare(self.ewc_data[0])
        for name, path in self.paths.items():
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
        self.paths = {name: path.data.clone() for name, path in self.syn_data["cum_trajectory"].items()}
