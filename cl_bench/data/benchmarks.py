"""An Avalanche benchmark as a scenario."""

from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..io.media import Medium
from ..io.torch_datasets import read_datasets
from ..plugin.config import Config
from ..plugin.specs import Scenario
from .arrays import Samples, concatenate
from .streams import Experience, Stream


def is_benchmark(value: object) -> bool:
    return hasattr(value, "train_stream") and hasattr(value, "test_stream")


class _Builder:
    """A run's table follows from the samples, so the object that holds them is no part of any hash of code."""

    def __init__(self, benchmark: Any) -> None:
        self._benchmark = benchmark

    def __reduce__(self) -> tuple[Any, ...]:
        return _Builder, (None,)

    def __call__(self, config: Config, sources: Any) -> Stream:
        train, test = list(self._benchmark.train_stream), list(self._benchmark.test_stream)
        if not train or not test:
            raise UsageError("The benchmark needs experiences in its train_stream and its test_stream.")
        parts = read_datasets([one.dataset for one in (*train, *test)], len(train), "the benchmark")
        for _, y in (part for part in parts if part[1].dtype.kind not in "iu" or part[1].min() < 0):
            raise UsageError(f"The labels of a benchmark must be whole numbers from 0, not {y.min()!r}.")
        samples = [Samples(x, y.astype(np.int64)) for x, y in parts]
        taught, tests = samples[: len(train)], samples[len(train) :]
        if len(tests) != len(taught):  # one test set for all
            tests = [concatenate(tests).of_classes(part.labels) for part in taught]
        names = (f"experience {number}" for number in range(1, len(taught) + 1))
        experiences = list(map(Experience, names, taught, tests))
        classes = list(map(str, range(1 + max(int(part.y.max()) for part in samples))))
        tasks = {task for one in train for task in getattr(one, "task_labels", ())}
        x = taught[0].x
        medium: Medium = "vector" if x.ndim == 2 else "image" if x.dtype == np.uint8 else "tensor"
        return Stream(experiences, classes, task_labels=len(tasks) > 1, medium=medium)


def scenario_of(benchmark: Any) -> Scenario[Config]:
    presets: Any = {"smoke": {"train.epochs": 1}}
    return Scenario(name="benchmark", summary="An Avalanche benchmark", build=_Builder(benchmark), presets=presets)
