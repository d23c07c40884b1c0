"""Giving a freshly built model and its plugins the state that a checkpoint holds. Training and `predict` share it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from ..common.errors import UsageError, one_line
from ..interface.learner import Context
from ..methods.structure import loaded
from .state import has_state


@dataclass(frozen=True)
class Outline:
    """The labels and the task id of an experience, without its data."""

    labels: list[int]
    task: int


def taught_labels(outlines: Sequence[Outline]) -> list[int]:
    return sorted({label for outline in outlines for label in outline.labels})


def outlines_of(saved: Mapping[str, Any]) -> list[Outline]:
    return [Outline(*outline) for outline in saved["lessons"]]


@contextmanager
def fitting(folder: object, remedy: str) -> Iterator[None]:
    """Turn a state that cannot be loaded into a message."""
    try:
        yield
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise UsageError(f"The checkpoint in {folder} does not fit the model ({one_line(error)}). {remedy}") from error


def restore_model(model: nn.Module, saved: Mapping[str, Any], context: Context) -> nn.Module:
    """The model as it was saved, on the context's device."""
    model.train()
    if any(hasattr(layer, "adaptation") for layer in model.modules()):
        _adapt(model, outlines_of(saved), context.input_shape)
    model = loaded(model, saved["model"], saved.get("structure"))
    if "frozen" in saved:
        frozen = set(saved["frozen"])
        for name, weight in model.named_parameters():
            weight.requires_grad_(name not in frozen)
    return model.to(context.device)


def _adapt(model: nn.Module, outlines: Sequence[Outline], shape: tuple[int, ...]) -> None:
    """Show Avalanche's dynamic modules each experience's labels again, so that they grow as they did."""
    from avalanche.models.dynamic_modules import avalanche_model_adaptation

    from ..data.tensors import BLANK, detached_experience

    for index, outline in enumerate(outlines):
        y = torch.tensor(outline.labels or [BLANK])
        tensors = torch.zeros(shape).expand(len(y), *shape), y, torch.full_like(y, outline.task)
        avalanche_model_adaptation(model, detached_experience(tensors, index, outline.labels, [outline.task]))


def restore_plugins(plugins: Sequence[Any], states: Sequence[Any]) -> None:
    # In format 1, the built-in strategies ended their plugins with a schedule, whose state is empty.
    states = states[:-1] if list(states[len(plugins) :]) == [{}] else states
    for plugin, state in zip(plugins, states, strict=True):
        if has_state(plugin):
            plugin.load_state_dict(state)
