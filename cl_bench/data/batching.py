"""Arrays as tensors, and batches of them. Unlike `tensors`, it needs no Avalanche."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ..io.lazy_images import LazyImageArray
from .arrays import Samples
from .observer import observer

BLANK = -100
"""The label that stands for none. Cross-entropy ignores it."""

Batch = tuple[Tensor, Tensor, Tensor]


def eval_batch_size(shape: Sequence[int]) -> int:
    """How many inputs of this shape to pass through a network together outside training: fewer, if they are large.

    Args:
        shape: The shape of one input.

    Examples:
        >>> data.eval_batch_size((1, 28, 28)), data.eval_batch_size((3, 224, 224))
        (500, 27)
    """
    return max(1, min(500, 2**22 // math.prod(shape)))


def as_tensor(x: Any) -> Any:
    """An array as a tensor. `LazyImageArray` stay on disk, and stand in for one until a batch is read."""
    return x if isinstance(x, LazyImageArray) else torch.from_numpy(x)


def as_floats(x: Any) -> Tensor:
    """A copy of `x` as the learner sees it."""
    x = x if isinstance(x, Tensor) else torch.from_numpy(np.asarray(x))
    floats: Tensor = x.float().div_(255) if x.dtype == torch.uint8 else x.clone()
    return floats


class BatchLoader:
    def __init__(self, tensors: Batch, batch_size: int, device: torch.device, shuffle: bool) -> None:
        self.x: Any = tensors[0].to(device) if isinstance(tensors[0], Tensor) else tensors[0]
        self.y, self.task = (tensor.to(device) for tensor in tensors[1:])
        self.source = tensors[0]
        self.shuffle = shuffle
        self.sizes = self.sizes_of(len(self.y), batch_size, training=shuffle)

    @staticmethod
    def sizes_of(samples: int, batch_size: int, *, training: bool = True) -> list[int]:
        full, rest = divmod(samples, batch_size)
        sizes = [batch_size] * full + ([rest] if rest else [])
        if training and rest == 1 and full:  # batch norm cannot train on one sample
            sizes[-2:] = [batch_size + 1]
        return sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Batch]:
        order = torch.randperm(len(self.y)) if self.shuffle else torch.arange(len(self.y))
        for index in order.to(self.y.device).split(self.sizes) if self.sizes else ():
            x = as_floats(self.x.index_select(0, index) if isinstance(self.x, Tensor) else self.x[index.cpu()]).to(
                self.y.device
            )
            observer().read(self.source, x)
            yield x, self.y[index], self.task[index]


def to_tensors(samples: Samples, task: int) -> Batch:
    return as_tensor(samples.x), torch.from_numpy(samples.y), torch.full((len(samples),), task)


def labels_of(dataset: Any) -> list[int]:
    """The labels that occur in an Avalanche data set, in order.

    Args:
        dataset: Such as `strategy.experience.dataset`.

    Examples:
        >>> dataset = data.tensor_dataset(torch.rand(5, 3), torch.tensor([4, 2, 4, 4, 2]), torch.zeros(5).long())
        >>> data.labels_of(dataset)
        [2, 4]
    """
    return sorted(map(int, dataset.targets.uniques))


def batches(dataset: Any, batch_size: int | None, device: torch.device, *, shuffle: bool = False) -> Iterator[Batch]:
    """Yield `(x, y, task)` from any Avalanche data set, as whole batches where it allows that.

    Args:
        dataset: Such as `strategy.experience.dataset`.
        batch_size: The samples in a batch. None stands for `eval_batch_size`.
        device: Where the batches go.
        shuffle: Whether to draw them in a random order.

    Examples:
        >>> dataset = data.tensor_dataset(torch.rand(5, 3), torch.tensor([4, 2, 4, 4, 2]), torch.zeros(5).long())
        >>> [y.tolist() for x, y, task in data.batches(dataset, 3, "cpu")]
        [[4, 2, 4], [4, 2]]
    """
    batch_size = batch_size or eval_batch_size(dataset[0][0].shape)
    if getattr(dataset, "has_tensors", False):
        yield from BatchLoader(dataset.tensors, batch_size, device, shuffle)
        return
    for x, y, *rest in DataLoader(dataset.eval(), batch_size, shuffle=shuffle):
        yield x.to(device), y.to(device), (rest[-1] if rest else torch.zeros_like(y)).to(device)
