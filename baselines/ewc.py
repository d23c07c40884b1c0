"""Elastic weight consolidation, and its online form (Schwarz et al. 2018).

A sum of quadratic penalties is itself one, so even `separate` costs the same after any number of experiences. Its
anchor is the Fisher-weighted mean of the old weights. `online` anchors at the latest weights instead.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

import cl_bench
from cl_bench import data, networks
from cl_bench.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor, nn

FISHER_VALUES = 2**26  # of the inputs that are held at once


@cl_bench.strategy("ewc", needs=("labels", "boundaries"))
class EWC(cl_bench.Method):
    """Elastic weight consolidation (Kirkpatrick et al. 2017)."""

    class Options(cl_bench.RecipeConfig):
        strength: float = Field(default=150.0, ge=0, le=1e12, description="The weight of the penalty (lambda).")
        mode: Literal["separate", "online"] = Field(
            default="separate", description="Keep a penalty for each experience, or one running penalty."
        )
        decay: float = Field(
            default=1.0, ge=0, le=1, description="The share (gamma) of the old Fisher that online EWC keeps."
        )
        fisher_samples: int = Field(
            default=4000, ge=1, le=10_000_000, description="The number of samples that the Fisher is estimated on."
        )
        fisher_labels: Literal["sampled", "true"] = Field(
            default="sampled",
            description="Labels drawn from the model give the Fisher; the true ones give the empirical Fisher.",
        )

    needs_one_network = True

    def setup(self) -> None:
        self.importance: dict[str, Tensor] = {}
        self.anchor: dict[str, Tensor] = {}

    def penalty(self, model: nn.Module) -> Tensor:
        """The penalty, up to a constant in `separate`. Its gradient is added to each parameter that has one."""
        total = torch.zeros(())
        for name, parameter in model.named_parameters():
            if name in self.importance:
                shift = parameter.detach() - self.anchor[name]
                pull = shift * self.importance[name]
                total = total + shift.flatten() @ pull.flatten()
                if parameter.grad is not None:
                    parameter.grad.add_(pull, alpha=self.config.strength)
        return total * float(self.config.strength) / 2

    def after_backward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.loss = strategy.loss.detach() + self.penalty(strategy.model)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        from avalanche.models import avalanche_forward

        from .models.fisher import fisher

        model, config = strategy.model, self.config
        dataset = strategy.experience.dataset
        new: dict[str, Any] = {}
        wanted = left = min(config.fisher_samples, len(dataset))
        at_once = min(wanted, max(1, FISHER_VALUES // math.prod(self.context.input_shape)))
        for batch in data.batches(dataset, at_once, strategy.device, shuffle=True):
            x, y, task = (column[:left] for column in batch)
            if config.fisher_labels == "sampled":
                with torch.no_grad(), networks.evaluating(model):
                    size = data.eval_batch_size(x.shape[1:])
                    parts = zip(x.split(size), task.split(size), strict=True)
                    y = torch.cat([avalanche_forward(model, *part) for part in parts]).softmax(1).multinomial(1)[:, 0]
            for name, value in fisher(model, x, y, int(task[0])).items():
                new[name] = new.get(name, 0) + value * (len(x) / wanted)
            if not (left := left - len(x)):
                break
        for name, parameter in model.named_parameters():
            old, weight = self.importance.get(name, 0.0), parameter.detach()
            if config.mode == "online" or name not in self.anchor:
                self.importance[name], self.anchor[name] = config.decay * old + new[name], weight.clone()
            else:
                self.importance[name] = old + new[name]
                self.anchor[name] = self.anchor[name].lerp(weight, new[name] / self.importance[name].clamp(min=1e-30))
