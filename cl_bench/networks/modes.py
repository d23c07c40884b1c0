"""Using a network without training it."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from torch import nn

M = TypeVar("M", bound=nn.Module)


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Put `model` in eval mode, and afterwards give each of its layers the mode that it had.

    Args:
        model: Any module.

    Examples:
        >>> model = torch.nn.Dropout()
        >>> with networks.evaluating(model):
        ...     model.training
        False
        >>> model.training
        True
    """
    modes = [(layer, layer.training) for layer in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for layer, mode in modes:
            layer.training = mode


def frozen_copy(model: M) -> M:
    """A copy in eval mode that takes no gradients, such as a teacher.

    Args:
        model: Any module.

    Examples:
        >>> networks.frozen_copy(torch.nn.Linear(2, 2)).weight.requires_grad
        False
    """
    return copy.deepcopy(model).eval().requires_grad_(False)
