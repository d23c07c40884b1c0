"""A backbone with its last layer, in the form that Avalanche's plugins expect."""

from typing import Any, cast

import torch
from avalanche.models import BaseModel, MultiTaskModule
from torch import Tensor, nn

from ..data.batching import labels_of
from ..plugin.learner import Normalization
from .backbones import encoder


class _Embeds(BaseModel):
    body: nn.Module

    def embed(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.body(x))

    def get_features(self, x: Tensor) -> Tensor:
        """Avalanche's name for it."""
        return self.embed(x)


class Classifier(nn.Module, _Embeds):
    def __init__(self, body: nn.Module, features: int, labels: int) -> None:
        super().__init__()
        self.body = body
        self.head = nn.Linear(features, labels)

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.head(self.body(x)))


class MultiHead(MultiTaskModule, _Embeds):
    """A last layer for each task, which answers only with the labels that its task has."""

    def __init__(self, body: nn.Module, features: int, labels: int) -> None:
        super().__init__()
        self.body = body
        self.heads = nn.ModuleDict()
        self._size = (features, labels)
        self._labels: dict[int, list[int]] = {}

    def adaptation(self, experience: Any) -> None:
        super().adaptation(experience)
        for task in sorted(set(experience.task_labels) - set(self._labels)):
            self.heads[str(task)] = nn.Linear(*self._size).to(self._adaptation_device)
            self._labels[task] = labels_of(experience.dataset.task_set[task])

    def _answer(self, features: Tensor, task: int) -> Tensor:
        logits = self.heads[str(task)](features)
        absent = torch.ones(self._size[1], dtype=torch.bool)
        absent[self._labels[task]] = False
        return cast(Tensor, logits.masked_fill(absent.to(logits.device), -1000))

    def forward(self, x: Tensor, task_labels: Tensor | int | None) -> Tensor | dict[int, Tensor]:
        features = self.body(x)
        if isinstance(task_labels, int):
            return self._answer(features, task_labels)
        answers = {task: self._answer(features, task) for task in self._labels}
        if task_labels is None:
            return answers
        return torch.stack([logits * (task_labels == task)[:, None] for task, logits in answers.items()]).sum(0)


def classifier(
    name: str,
    shape: tuple[int, ...],
    labels: int,
    *,
    multi_head: bool = False,
    width: float = 1.0,
    normalization: Normalization | None = None,
) -> nn.Module:
    """A backbone with its last layer. In a run, `context.backbone()` calls it.

    Args:
        name: A value of `train.backbone`.
        shape: The shape of one input.
        labels: The number of logits.
        multi_head: Whether each task has a head.
        width: The factor on the size of each hidden layer.
        normalization: The mean and standard deviation of each channel, as in `context.normalization`.

    Examples:
        >>> model = networks.classifier("mlp-2x100", (1, 8, 8), 10)
        >>> model.embed(torch.rand(2, 1, 8, 8)).shape
        torch.Size([2, 100])
    """
    return (MultiHead if multi_head else Classifier)(*encoder(name, shape, width, normalization=normalization), labels)
