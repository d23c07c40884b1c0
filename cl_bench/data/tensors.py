"""Avalanche data sets over tensors, from which a batch is one indexing operation."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from avalanche.benchmarks.scenarios.dataset_scenario import DatasetExperience
from avalanche.benchmarks.scenarios.generic_scenario import CLScenario, EagerCLStream
from avalanche.benchmarks.utils import DataAttribute
from avalanche.benchmarks.utils.classification_dataset import TaskAwareSupervisedClassificationDataset
from avalanche.benchmarks.utils.flat_data import ConstantSequence
from torch import Tensor
from torch.utils.data import Dataset

from ..io.lazy_images import join
from .arrays import Samples
from .batching import Batch, as_floats, to_tensors
from .observer import observer


class _TensorRows(Dataset[tuple[Tensor, int]]):
    def __init__(self, x: Tensor, y: list[int]) -> None:
        self.x, self.y = x, y

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        observer().read(self.x, int(index))
        return as_floats(self.x[index]), self.y[index]


class _TaskIds(DataAttribute):
    """Avalanche cannot join a list of task ids with the constant ones of a data set that it made itself."""

    def concat(self, other: Any) -> Any:
        constant = isinstance(other.data, ConstantSequence)
        return super().concat(DataAttribute(list(other), other.name) if constant else other)


class TensorData(TaskAwareSupervisedClassificationDataset):
    """`tensors` is None after subsetting or new transforms."""

    tensors: Batch | None = None

    @property
    def has_tensors(self) -> bool:
        return self.tensors is not None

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
    dataset = TensorData([_TensorRows(x, labels)], data_attributes=attributes)
    dataset.tensors = (x, y, task)
    return dataset


def subset(dataset: Any, rows: Tensor) -> Any:
    """Some samples of an Avalanche data set. Unlike its own `subset`, they stay on the whole-batch path.

    Args:
        dataset: Such as `strategy.experience.dataset`.
        rows: Their indices.

    Examples:
        >>> dataset = data.tensor_dataset(torch.rand(5, 3), torch.tensor([4, 2, 4, 4, 2]), torch.zeros(5).long())
        >>> data.labels_of(data.subset(dataset, torch.tensor([0, 3])))
        [4]
    """
    if not getattr(dataset, "has_tensors", False):
        return dataset.subset(rows.tolist())
    return tensor_dataset(*(column[rows.cpu()] for column in dataset.tensors))


def with_replay(dataset: Any, x: Tensor, y: Tensor) -> Any:
    """An Avalanche data set followed by generated samples, for `strategy.adapted_dataset`. Those count as no pass.

    Args:
        dataset: The real data, such as `strategy.adapted_dataset`.
        x: The generated inputs. Beside images of 8 bits they are rounded to 8 bits too.
        y: Their labels.

    Examples:
        >>> dataset = data.tensor_dataset(torch.rand(5, 3), torch.tensor([4, 2, 4, 4, 2]), torch.zeros(5).long())
        >>> data.labels_of(data.with_replay(dataset, torch.rand(2, 3), torch.tensor([0, 1])))
        [0, 1, 2, 4]
    """
    x, y = x.cpu(), y.cpu()
    if not getattr(dataset, "has_tensors", False):
        tasks = getattr(dataset, "targets_task_labels", [0])
        return dataset.concat(tensor_dataset(as_floats(x), y, torch.full_like(y, tasks[0])))
    real, labels, task = dataset.tensors
    if x.dtype != torch.uint8 and "uint8" in str(real.dtype):
        x = (255 * x).round_().clamp_(0, 255).byte()
    if isinstance(real, Tensor):
        both = torch.cat([real.cpu(), as_floats(x).to(real.dtype) if real.is_floating_point() else x])
    else:
        both = join([real, x.numpy()])
    observer().joined(both, real)
    return tensor_dataset(both, torch.cat([labels.cpu(), y]), torch.cat([task.cpu(), task[:1].cpu().expand(len(y))]))


def detached_experience(tensors: Batch, index: int, classes: Sequence[int], tasks: Sequence[int]) -> Any:
    """An experience that belongs to no stream and no benchmark, so that nothing else can be reached through it."""
    experience = DatasetExperience(dataset=tensor_dataset(*tensors), current_experience=index)
    experience.classes_in_this_experience = list(classes)
    experience.task_labels = list(tasks)
    if len(tasks) == 1:
        experience.task_label = tasks[0]
    return experience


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
