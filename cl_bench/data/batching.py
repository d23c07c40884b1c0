"""Arrays as tensors, and batches of them. Unlike `tensors`, it needs no Avalanche."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ..common.errors import IncompatibleError
from ..io.lazy_images import LazyImageArray, for_training
from .arrays import Samples
from .observer import Observer, observed_by, observer

BLANK = -100
"""The label that stands for none. Cross-entropy ignores it."""

MAX_READERS = 8  # threads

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
    values = _in_memory(x)
    if values.dtype != torch.uint8:
        return values.clone()
    # Given a plain number, CUDA multiplies by its reciprocal, which rounds otherwise than the CPU's division.
    return values.float().div_(255 if values.is_cpu else torch.full((), 255.0, device=values.device))


def _in_memory(x: Any) -> Tensor:
    return x if isinstance(x, Tensor) else torch.from_numpy(np.asarray(x))


def _read_ahead(x: Any, batches: Sequence[Tensor]) -> Iterator[Tensor]:
    """Images that lie on disk or are still to be resized, read by other threads while the steps run."""
    if x.dtype != np.uint8:  # a user's data set, which may draw random numbers, and need not bear threads
        yield from (_in_memory(x[index]) for index in batches)
        return
    workers = min(MAX_READERS, torch.get_num_threads())
    with ThreadPoolExecutor(workers) as pool:
        ahead: deque[Future[Tensor]] = deque()
        for index in batches:
            ahead.append(pool.submit(_in_memory, x[index]))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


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
        device = self.y.device
        parts = order.to(device).split(self.sizes) if self.sizes else ()
        if isinstance(self.x, Tensor):
            inputs: Iterator[Tensor] = (self.x.index_select(0, index) for index in parts)
        else:
            inputs = _read_ahead(for_training(self.x) if self.shuffle else self.x, [p.cpu() for p in parts])
        with observer().sweep(self.source) as handed_out:
            for index, x in zip(parts, inputs, strict=True):
                handed_out(index)
                floats = as_floats(x.to(device)) if x.dtype == torch.uint8 else x.to(device)  # which is a copy already
                yield floats, self.y.index_select(0, index), self.task.index_select(0, index)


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


def shape_of(dataset: Any) -> torch.Size:
    """That of one input. A look at the shape is no use of the sample."""
    with observed_by(Observer()):
        return torch.Size(dataset[0][0].shape)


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
    batch_size = batch_size or eval_batch_size(shape_of(dataset))
    if getattr(dataset, "has_tensors", False):
        yield from BatchLoader(dataset.tensors, batch_size, device, shuffle)
        return
    for x, y, *rest in DataLoader(dataset.eval(), batch_size, shuffle=shuffle):
        yield x.to(device), y.to(device), (rest[-1] if rest else torch.zeros_like(y)).to(device)


def require_unit_range(dataset: Any, method: str) -> None:
    """Refuse images whose values are not in [0, 1], for a method whose decoder can draw no others.

    Args:
        dataset: An Avalanche data set, of which the first samples are looked at.
        method: What the message calls the method.

    Examples:
        >>> zeros = torch.zeros(2).long()
        >>> data.require_unit_range(data.tensor_dataset(torch.rand(2, 1, 4, 4), zeros, zeros), "A VAE")
    """
    with observed_by(Observer()):
        x = torch.stack([torch.as_tensor(dataset[i][0]) for i in range(min(len(dataset), 16))])
    if x.ndim == 4 and (x.min() < -0.05 or x.max() > 1.05):
        raise IncompatibleError(
            f"{method} draws pixels from 0 to 1, and these images go from {x.min():.2f} to {x.max():.2f}. Give it "
            "images that are not normalised. The model's argument normalization standardises them inside it."
        )
