"""The diagonal of the Fisher information, from each sample's own gradient."""

import functools
from contextlib import ExitStack

import torch
from avalanche.models import MultiTaskModule
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap
from torch.nn import functional

from cl_bench.data import eval_batch_size
from cl_bench.networks import evaluating

GRADIENT_VALUES = 2**23  # held at once: samples x parameters


def fisher(model: nn.Module, x: Tensor, y: Tensor, task: int = 0, batch_size: int | None = None) -> dict[str, Tensor]:
    """The mean over the samples of each one's squared gradient of log p(y | x)."""
    extra = (task,) if isinstance(model, MultiTaskModule) else ()
    weights = {name: parameter.detach() for name, parameter in model.named_parameters()}
    total = {name: torch.zeros_like(weight) for name, weight in weights.items()}

    def loss(some: dict[str, Tensor], one_x: Tensor, one_y: Tensor) -> Tensor:
        return functional.cross_entropy(functional_call(model, weights | some, (one_x[None], *extra)), one_y[None])

    size = batch_size or eval_batch_size(x.shape[1:])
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
