"""Elastic weight consolidation (Kirkpatrick et al. 2017), and its online form (Schwarz et al. 2018)."""

import functools
from contextlib import ExitStack
from typing import Any

import torch
from avalanche.core import SupervisedPlugin
from avalanche.models import MultiTaskModule, avalanche_forward
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap
from torch.nn import functional

import cl_bench
from cl_bench.data import at_once, batches
from cl_bench.networks import evaluating

from .optimised import learner
from .options import EWCConfig

GRADIENT_VALUES = 2**23  # held at once: samples x parameters


def fisher(model: nn.Module, x: Tensor, y: Tensor, task: int = 0, batch_size: int | None = None) -> dict[str, Tensor]:
    """The mean over the samples of each one's squared gradient of log p(y | x)."""
    extra = (task,) if isinstance(model, MultiTaskModule) else ()
    weights = {name: parameter.detach() for name, parameter in model.named_parameters()}
    total = {name: torch.zeros_like(weight) for name, weight in weights.items()}

    def loss(some: dict[str, Tensor], one_x: Tensor, one_y: Tensor) -> Tensor:
        return functional.cross_entropy(functional_call(model, weights | some, (one_x[None], *extra)), one_y[None])

    size = batch_size or at_once(x.shape[1:])
    with evaluating(model):
        for inputs, labels in zip(x.split(size), y.split(size), strict=True):
            dense = _dense_sums(model, inputs, labels, extra)
            for name, value in dense.items():
                total[name] += value
            rest = {name: weight for name, weight in weights.items() if name not in dense}
            few = max(1, GRADIENT_VALUES // max(1, sum(weight.numel() for weight in rest.values())))
            for part in zip(inputs.split(few), labels.split(few), strict=True) if rest else ():
                for name, gradients in vmap(grad(loss), in_dims=(None, 0, 0))(rest, *part).items():
                    total[name] += gradients.square().sum(0)
    return {name: value / len(x) for name, value in total.items()}


@torch.enable_grad()
def _dense_sums(model: nn.Module, x: Tensor, y: Tensor, extra: tuple[int, ...]) -> dict[str, Tensor]:
    """The sums for each dense layer that is used once, on a vector.

    There a sample's gradient is an outer product, so the sum of their squares is one matrix product.
    """
    calls: dict[str, list[tuple[Tensor, Tensor]]] = {}

    def note(name: str, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        calls.setdefault(name, []).append((inputs[0].detach().square(), output))
        return output.clone()  # the next layer may work in place

    layers = {name: layer for name, layer in model.named_modules() if type(layer) is nn.Linear}
    with ExitStack() as hooks:
        for name, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(functools.partial(note, name)))
        loss = functional.cross_entropy(model(x, *extra), y, reduction="sum")
    once = {name: used[0] for name, used in calls.items() if len(used) == 1 and used[0][1].shape[:-1] == y.shape}
    once = {name: call for name, call in once.items() if call[1].requires_grad}
    outputs = [output for _, output in once.values()]
    slopes = torch.autograd.grad(loss, outputs, materialize_grads=True) if outputs else ()
    sums: dict[str, Tensor] = {}
    for (name, (squares, _)), slope in zip(once.items(), slopes, strict=True):
        values = {"weight": slope.square().T @ squares, "bias": slope.square().sum(0)}
        sums |= {f"{name}.{key}".lstrip("."): values[key] for key, _ in layers[name].named_parameters()}
    return sums


class EWCPlugin(SupervisedPlugin):
    """A sum of quadratic penalties is itself one, so even `separate` costs the same after any number of experiences.

    Its anchor is the Fisher-weighted mean of the old weights. `online` anchors at the latest weights instead.
    """

    def __init__(self, config: EWCConfig) -> None:
        super().__init__()
        self.config = config
        self.importance: dict[str, Tensor] = {}
        self.anchor: dict[str, Tensor] = {}

    @torch.no_grad()
    def penalty(self, model: nn.Module) -> Tensor:
        """The penalty, up to a constant in `separate`. Its gradient is added to each parameter that has one."""
        total = torch.zeros(())
        for name, parameter in model.named_parameters():
            if name in self.importance:
                shift = parameter - self.anchor[name]
                pull = shift * self.importance[name]
                total = total + shift.flatten() @ pull.flatten()
                if parameter.grad is not None:
                    parameter.grad.add_(pull, alpha=self.config.strength)
        return total * self.config.strength / 2

    def after_backward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.loss = strategy.loss.detach() + self.penalty(strategy.model)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        model, config = strategy.model, self.config
        x, y, task = next(batches(strategy.experience.dataset, config.fisher_samples, strategy.device, shuffle=True))
        if config.fisher_labels == "sampled":
            with torch.no_grad(), evaluating(model):
                size = at_once(x.shape[1:])
                logits = [avalanche_forward(model, *part) for part in zip(x.split(size), task.split(size), strict=True)]
            y = torch.cat(logits).softmax(1).multinomial(1)[:, 0]
        new = fisher(model, x, y, int(task[0]))
        for name, parameter in model.named_parameters():
            old, weight = self.importance.get(name, 0.0), parameter.detach()
            if config.mode == "online" or name not in self.anchor:
                self.importance[name], self.anchor[name] = config.decay * old + new[name], weight.clone()
            else:
                self.importance[name] = old + new[name]
                self.anchor[name] = self.anchor[name].lerp(weight, new[name] / self.importance[name].clamp(min=1e-30))

    def state_dict(self) -> dict[str, Any]:
        return {"importance": self.importance, "anchor": self.anchor}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.importance, self.anchor = dict(state["importance"]), dict(state["anchor"])


def build(config: EWCConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return learner(config, context.backbone(), EWCPlugin(config))
