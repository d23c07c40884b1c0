"""Giving a freshly built model and its plugins the state that a checkpoint holds. Training and `predict` share it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch import nn

from ..common.errors import UsageError, one_line
from ..plugin.learner import Context
from ..plugin.structure import loaded
from ..protocols.base import ExperienceInfo
from .devices import is_device_fault
from .state import has_state


def taught_labels(outlines: Sequence[ExperienceInfo]) -> list[int]:
    return sorted({label for outline in outlines for label in outline.labels})


def outlines_of(saved: Mapping[str, Any]) -> list[ExperienceInfo]:
    return [ExperienceInfo(*outline) for outline in saved["lessons"]]


@contextmanager
def fitting(folder: object, remedy: str) -> Iterator[None]:
    """Turn a state that cannot be loaded into a message."""
    try:
        yield
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        if is_device_fault(error):
            raise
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
    return cast(nn.Module, model.to(context.device))


def _adapt(model: nn.Module, outlines: Sequence[ExperienceInfo], shape: tuple[int, ...]) -> None:
    """Show Avalanche's dynamic modules each experience's labels again, so that they grow as they did."""
    from avalanche.models.dynamic_modules import avalanche_model_adaptation

    from ..data.batching import BLANK
    from ..data.tensors import detached_experience

    for index, outline in enumerate(outlines):
        y = torch.tensor(outline.labels or [BLANK])
        tensors = torch.zeros(shape).expand(len(y), *shape), y, torch.full_like(y, outline.task)
        avalanche_model_adaptation(model, detached_experience(tensors, index, outline.labels, [outline.task]))


def restore_plugins(plugins: Sequence[Any], states: Sequence[Any]) -> None:
    """A plugin whose state is empty, such as a schedule, may have come or gone at the end of the list."""
    pairs: Iterable[Any] = itertools.zip_longest(plugins, states, fillvalue={})
    for plugin, state in pairs:
        if has_state(plugin):
            plugin.load_state_dict(state)
        elif state:
            raise ValueError("it has the state of a plugin that the strategy does not have")
