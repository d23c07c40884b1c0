"""Avalanche data sets over tensors, from which a batch is one indexing operation."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from avalanche.benchmarks.scenarios.dataset_scenario import DatasetExperience
from avalanche.benchmarks.scenarios.generic_scenario import CLScenario, EagerCLStream
from avalanche.benchmarks.utils import DataAttribute
from avalanche.benchmarks.utils.classification_dataset import TaskAwareSupervisedClassificationDataset
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from .arrays import Samples
from .observer import observer
from .streams import Stream

BLANK = -100
"""The label that stands for none. Cross-entropy ignores it."""

Batch = tuple[Tensor, Tensor, Tensor]


def at_once(shape: Sequence[int]) -> int:
    """How many inputs of this shape to pass through a network together outside training: fewer, if they are large."""
    return max(1, min(500, 2**22 // math.prod(shape)))


def as_floats(x: Tensor) -> Tensor:
    """A copy of `x` as the learner sees it."""
    return x.float().div_(255) if x.dtype == torch.uint8 else x.clone()


class _Rows(Dataset[tuple[Tensor, int]]):
    def __init__(self, x: Tensor, y: list[int]) -> None:
        self.x, self.y = x, y

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        x = as_floats(self.x[index])
        observer().read(self.x, x[None])
        return x, self.y[index]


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
    """An Avalanche data set that stays on the whole-batch path. uint8 inputs are scaled to [0, 1] as they are read."""
    labels = y.tolist()
    attributes = [
        DataAttribute(labels, "targets"),
        DataAttribute(task.tolist(), "targets_task_labels", use_in_getitem=True),
    ]
    dataset = TensorData([_Rows(x, labels)], data_attributes=attributes)
    dataset.tensors = (x, y, task)
    return dataset


class BatchLoader:
    def __init__(self, tensors: Batch, batch_size: int, device: torch.device, shuffle: bool) -> None:
        self.x, self.y, self.task = (tensor.to(device) for tensor in tensors)
        self.source = tensors[0]
        self.shuffle = shuffle
        full, rest = divmod(len(self.y), batch_size)
        self.sizes = [batch_size] * full + [rest] * (rest > 0)
        if shuffle and rest == 1 and full:  # batch norm cannot train on one sample
            self.sizes[-2:] = [batch_size + 1]

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Batch]:
        order = torch.randperm(len(self.y)) if self.shuffle else torch.arange(len(self.y))
        for index in order.to(self.y.device).split(self.sizes) if self.sizes else ():
            x = as_floats(self.x.index_select(0, index))
            observer().read(self.source, x)
            yield x, self.y[index], self.task[index]


def batches(dataset: Any, batch_size: int | None, device: torch.device, *, shuffle: bool = False) -> Iterator[Batch]:
    """Yield `(x, y, task)` from any Avalanche data set, as whole batches where it allows that. None means `at_once`."""
    batch_size = batch_size or at_once(dataset[0][0].shape)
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
    return torch.from_numpy(samples.x), torch.from_numpy(samples.y), torch.full((len(samples),), task)


def benchmark(stream: Stream) -> Any:
    streams = []
    for split in ("train", "validation", "test"):
        experiences = []
        for index, experience in enumerate(stream.experiences):
            task = index if stream.task_labels else 0
            tensors = to_tensors(getattr(experience, split), task)
            experiences.append(detached_experience(tensors, index, experience.labels, [task]))
        streams.append(EagerCLStream(split, experiences))
    return CLScenario(streams)
