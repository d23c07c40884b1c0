"""Avalanche data sets over tensors, from which a batch is one indexing operation."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from avalanche.benchmarks.scenarios.dataset_scenario import DatasetExperience
from avalanche.benchmarks.scenarios.generic_scenario import CLScenario, EagerCLStream
from avalanche.benchmarks.utils import DataAttribute
from avalanche.benchmarks.utils.classification_dataset import TaskAwareSupervisedClassificationDataset
from avalanche.benchmarks.utils.flat_data import ConstantSequence
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from .arrays import Samples
from .observer import observer
from .rows import Rows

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


at_once = eval_batch_size
"""Another name for `eval_batch_size`."""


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


def as_tensor(x: Any) -> Any:
    """An array as a tensor. `Rows` stay on disk, and stand in for one until a batch is read."""
    return x if isinstance(x, Rows) else torch.from_numpy(x)


def as_floats(x: Any) -> Tensor:
    """A copy of `x` as the learner sees it."""
    x = x if isinstance(x, Tensor) else torch.from_numpy(np.asarray(x))
    floats: Tensor = x.float().div_(255) if x.dtype == torch.uint8 else x.clone()
    return floats


class _Rows(Dataset[tuple[Tensor, int]]):
    def __init__(self, x: Tensor, y: list[int]) -> None:
        self.x, self.y = x, y

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        x = as_floats(self.x[index])
        observer().read(self.x, x[None])
        return x, self.y[index]


class _TaskIds(DataAttribute):
    """Avalanche cannot join a list of task ids with the constant ones of a data set that it made itself."""

    def concat(self, other: Any) -> Any:
        constant = isinstance(other.data, ConstantSequence)
        return super().concat(DataAttribute(list(other), other.name) if constant else other)


class TensorData(TaskAwareSupervisedClassificationDataset):
    """Has `tensors` only while they are the whole truth: a subset, or a copy with other transforms, has none."""

    tensors: Batch | None = None

    def _shallow_clone_dataset(self) -> "TensorData":
        clone: TensorData = super()._shallow_clone_dataset()
        clone.tensors = None
        return clone

    def with_transforms(self, group_name: str) -> "TensorData":
        clone: TensorData = super().with_transforms(group_name)
        clone.tensors = self.tensors
        return clone


def tensor_dataset(x: Tensor, y: Tensor, task: Tensor) -> Any:
    """An Avalanche data set that stays on the whole-batch path.

    Args:
        x: The inputs. uint8 ones are scaled to [0, 1] as they are read.
        y: The label of each.
        task: The task id of each.

    Examples:
        >>> dataset = data.tensor_dataset(torch.rand(5, 3), torch.tensor([4, 2, 4, 4, 2]), torch.zeros(5).long())
        >>> len(dataset), dataset[1][1]
        (5, 2)
    """
    labels = y.tolist()
    attributes = [
        DataAttribute(labels, "targets"),
        _TaskIds(task.tolist(), "targets_task_labels", use_in_getitem=True),
    ]
    dataset = TensorData([_Rows(x, labels)], data_attributes=attributes)
    dataset.tensors = (x, y, task)
    return dataset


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
        sizes = [batch_size] * full + [rest] * (rest > 0)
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
    if isinstance(dataset, TensorData) and dataset.tensors is not None:
        yield from BatchLoader(dataset.tensors, batch_size, device, shuffle)
        return
    for x, y, *rest in DataLoader(dataset.eval(), batch_size, shuffle=shuffle):
        yield x.to(device), y.to(device), (rest[-1] if rest else torch.zeros_like(y)).to(device)


def detached_experience(tensors: Batch, index: int, classes: Sequence[int], tasks: Sequence[int]) -> Any:
    """An experience that belongs to no stream and no benchmark, so that nothing else can be reached through it."""
    experience = DatasetExperience(dataset=tensor_dataset(*tensors), current_experience=index)
    experience.classes_in_this_experience = list(classes)
    experience.task_labels = list(tasks)
    if len(tasks) == 1:
        experience.task_label = tasks[0]
    return experience


def to_tensors(samples: Samples, task: int) -> Batch:
    return as_tensor(samples.x), torch.from_numpy(samples.y), torch.full((len(samples),), task)


def benchmark(splits: Mapping[str, Sequence[Samples]], labels: Sequence[Sequence[int]], *, task_labels: bool) -> Any:
    """`splits` has the samples of each experience under the name of each stream."""
    streams = []
    for name, parts in splits.items():
        experiences = []
        for index, (samples, classes) in enumerate(zip(parts, labels, strict=True)):
            task = index if task_labels else 0
            experiences.append(detached_experience(to_tensors(samples, task), index, classes, [task]))
        streams.append(EagerCLStream(name, experiences))
    return CLScenario(streams)
