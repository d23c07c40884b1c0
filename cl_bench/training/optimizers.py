"""Keeping the optimizer in step with a model that grows, and noticing the weights that nothing trains."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook

from ..common.errors import RunError

Weights = Mapping[str, nn.Parameter]


def _held(optimizers: Iterable[Optimizer]) -> set[Tensor]:
    return {weight for optimizer in optimizers for group in optimizer.param_groups for weight in group["params"]}


def _shared_path(name: str, other: str) -> int:
    pairs = zip(name.split("."), other.split("."), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def add_weights(optimizer: Optimizer, wanted: Weights, now: Weights, before: Weights) -> None:
    """Give the optimizer those of `wanted` that it lacks. `now` and `before` are all the model's, by name.

    A weight joins the group of the one whose name it has taken, or else that of the weight with the most similar name.
    """
    group_of = {weight: group for group in optimizer.param_groups for weight in group["params"]}
    new = {name: weight for name, weight in wanted.items() if weight not in group_of}
    if not new:
        return
    groups = {name: group_of[weight] for name, weight in (*now.items(), *before.items()) if weight in group_of}
    present = set(now.values())
    for name, weight in new.items():
        nearest = max(groups, key=functools.partial(_shared_path, name), default="")
        members = groups.get(nearest, optimizer.param_groups[0])["params"]
        replaced = before.get(name)
        if replaced is not None and replaced in group_of and replaced not in present:
            optimizer.state.pop(replaced, None)
            group = group_of[replaced]
            members = group["params"] = [other for other in group["params"] if other is not replaced]
        members.append(weight)


class UntrainedWeights:
    """Finds the weights that get gradients, are in no optimizer, and so never change."""

    def __init__(self) -> None:
        self._optimizers: set[Optimizer] = set()
        self._first_values: dict[Tensor, Tensor] = {}
        self._hooks: dict[Tensor, Any] = {}

    def _stepped(self, optimizer: Optimizer, *_: Any) -> None:
        self._optimizers.add(optimizer)

    def _got_gradient(self, weight: Tensor) -> None:
        if weight not in self._first_values:
            self._first_values[weight] = weight.detach().clone()

    def watch(self, model: nn.Module, optimizer: Optimizer) -> None:
        """Call this before each epoch."""
        held = _held([optimizer, *self._optimizers])
        for weight in model.parameters():
            if weight.requires_grad and weight not in held and weight not in self._hooks:
                self._hooks[weight] = weight.register_post_accumulate_grad_hook(self._got_gradient)

    @contextmanager
    def during_an_experience(self) -> Iterator[None]:
        try:
            with register_optimizer_step_post_hook(self._stepped):
                yield
        finally:
            for hook in self._hooks.values():
                hook.remove()
            for collection in (self._optimizers, self._first_values, self._hooks):
                collection.clear()

    def check(self, model: nn.Module, optimizer: Optimizer) -> None:
        """Call this after the experience."""
        held = _held([optimizer, *self._optimizers])
        names = [
            name
            for name, weight in model.named_parameters()
            if weight not in held and weight.requires_grad and self._is_stuck(weight)
        ]
        if names:
            raise RunError(
                f"No optimizer holds {len(names)} trainable parameter(s) of the model, such as {names[0]}, so they "
                "never learn. Add them to your optimizer, or freeze them with requires_grad_(False)."
            )

    def _is_stuck(self, weight: Tensor) -> bool:
        if weight not in self._hooks:  # it joined the model within the last epoch
            return weight.grad is not None
        return weight in self._first_values and torch.equal(weight, self._first_values[weight])
