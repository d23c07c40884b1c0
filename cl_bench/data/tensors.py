"""Avalanche data sets over tensors, from which a batch is one indexing operation."""

from collections.abc import Mapping, Sequence
from typing import Any

from avalanche.benchmarks.scenarios.dataset_scenario import DatasetExperience
from avalanche.benchmarks.scenarios.generic_scenario import CLScenario, EagerCLStream
from avalanche.benchmarks.utils import DataAttribute
from avalanche.benchmarks.utils.classification_dataset import TaskAwareSupervisedClassificationDataset
from avalanche.benchmarks.utils.flat_data import ConstantSequence
from torch import Tensor
from torch.utils.data import Dataset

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
