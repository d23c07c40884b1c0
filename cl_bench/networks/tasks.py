"""One model for scenarios with task ids and without."""

import functools
from typing import Any, TypeVar, cast

from avalanche.models import MultiTaskModule
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


def task_aware(model: type[M], task_labels: bool = True) -> type[M]:
    """The class `model` as one to which Avalanche passes task ids.

    Args:
        model: A class whose `forward(x, task=None)` may take the ids. Its `adaptation(experience)`, if it has one, is
            called before each experience.
        task_labels: If this is false, the class is returned as it is. Pass `context.task_labels`.

    Examples:
        >>> class Shift(torch.nn.Module):
        ...     def forward(self, x, task=None):
        ...         return x if task is None else x + task
        >>> from avalanche.models import avalanche_forward
        >>> avalanche_forward(networks.task_aware(Shift)(), torch.zeros(2), torch.tensor([0, 1]))
        tensor([0., 1.])
    """
    return cast(type[M], _twin(cast(Any, model))) if task_labels else model


@functools.cache
def _twin(model: Any) -> type:
    class TaskAware(model, MultiTaskModule):
        def forward(self, x: Tensor, task_labels: Tensor) -> Tensor:
            return cast(Tensor, model.forward(self, x, task_labels))

        def adaptation(self, experience: Any) -> None:
            MultiTaskModule.adaptation(self, experience)
            if hasattr(model, "adaptation"):
                model.adaptation(self, experience)

    TaskAware.__name__ = TaskAware.__qualname__ = f"TaskAware{model.__name__}"
    return TaskAware
