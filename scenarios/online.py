"""Online streams: one pass in small batches, with no signal of where one task ends and the next begins."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

from . import own
from .options import Sized, budget, sizes
from .splits import ClassChoice, class_order

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, Sources, Stream

BATCH = 10
RECIPE: dict[str, object] = {"train.optimizer": "sgd", "train.lr": 0.1, "train.momentum": 0, "train.normalize": True}


class Online(ClassChoice):
    tasks: int = Field(default=5, ge=1, le=10_000, description="The number of tasks, if there are classes enough.")
    exams: int = Field(default=20, ge=1, le=10_000, description="The number of exams, evenly spaced along the stream.")
    blurry_classes: float = Field(
        default=0.0, ge=0, le=1, description="The share of the classes whose samples also come in other tasks."
    )
    blur: float = Field(default=0.1, ge=0, le=1, description="The share of a blurry class's samples that does so.")
    random_sizes: bool = Field(default=False, description="Give the tasks random numbers of classes, not equal ones.")


class NamedConfig(Online, Sized):
    pass


class OwnConfig(own.Own, Online):
    pass


def _tasks_of(y: Any, order: list[int], config: Online, random: Any) -> Any:
    """The task in which each sample comes. Blurry classes and random sizes make it Si-Blurry (Moon et al. 2023)."""
    import numpy as np

    tasks = min(config.tasks, len(order))
    first_blurry = len(order) - round(config.blurry_classes * len(order))
    home = np.zeros(max(order) + 1, np.int64)
    for labels in (np.array(part, np.int64) for part in (order[:first_blurry], order[first_blurry:])):
        if config.random_sizes and len(labels) > tasks:
            groups = np.split(labels, np.sort(random.choice(np.arange(1, len(labels)), tasks - 1, replace=False)))
        else:
            groups = np.array_split(labels, tasks)
        for task, group in enumerate(groups):
            home[group] = task
    task = home[y]
    moved = np.isin(y, order[first_blurry:]) & (random.rand(len(y)) < config.blur) & (tasks > 1)
    return np.where(moved, (task + random.randint(1, max(2, tasks), len(y))) % tasks, task)


def online_stream(data: ArrayData, config: Online, sources: Sources) -> Stream:
    import numpy as np

    from cl_bench.data import Experience, Stream

    order = class_order(data, config, sources)
    seed = sources.seed if config.order_seed == "run" else config.order_seed or 0
    random = np.random.RandomState(seed)
    train, validation = data.train.split(data.validation_share)
    sequence = np.lexsort([random.rand(len(train)), _tasks_of(train.y, order, config, random)])
    parts = np.array_split(sequence, max(1, min(config.exams, len(train) // BATCH)))
    news: list[list[int]] = []
    seen: set[int] = set()
    for part in parts:
        news.append(sorted(set(train.y[part].tolist()) - seen))
        seen.update(news[-1])
    tested = set(data.test.labels)
    examined = [i for i, new in enumerate(news) if not tested.isdisjoint(new)]
    if not examined:
        raise cl_bench.UsageError("No class has a test sample. Give the classes more data.")
    for i in set(range(len(news))) - set(examined):  # classes of one sample count with the nearest that have a test
        nearest = max((j for j in examined if j < i), default=examined[0])
        news[nearest], news[i] = sorted(news[nearest] + news[i]), []
    experiences = [
        Experience.of(f"{end:,} samples", new, train[part], validation.of_classes(new), data.test.of_classes(new))
        for part, new, end in zip(parts, news, np.cumsum([len(part) for part in parts]), strict=True)
    ]
    return Stream(experiences, data.classes, medium=data.medium, online=True)


def _named(dataset: str, config: NamedConfig, sources: Sources) -> Stream:
    return online_stream(sources.load(dataset, train=config.train_size, test=config.test_size), config, sources)


def _own(config: OwnConfig, sources: Sources) -> Stream:
    data, preprocessing = own.read_one(config, sources, "online")
    stream = own.finish(online_stream(data, config, sources), preprocessing, config, data)
    return replace(stream, train={**stream.train, "epochs": 1, "batch_size": BATCH})


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    blurry = {"scenario.blurry_classes": 0.5, "scenario.random_sizes": True}
    for name, title, classes, values, paper in (
        ("mnist", "MNIST", 10, {}, "mlp"),
        ("cifar10", "CIFAR-10", 10, {"train.backbone": "conv"} | sizes(12_000, 3_000), "resnet18"),
        (
            "cifar100",
            "CIFAR-100",
            100,
            {"train.backbone": "conv", "train.memory": 2000, "scenario.order_seed": 1993},
            "resnet18",
        ),
    ):
        for kind, manner, summary in (
            ("online", {"scenario.tasks": 5 if classes == 10 else 10}, "in one pass, with no signal of a boundary"),
            ("blurry", blurry, "in one pass, with classes that come and go (after Moon et al. 2023)"),
        ):
            standard = budget("mlp", 1, BATCH) | RECIPE | values | manner
            whole = {
                key: value for key, value in standard.items() if not key.endswith("_size") or key.startswith("train.")
            }
            yield cl_bench.Scenario(
                name=f"{kind}-{name}",
                summary=f"{title} {summary}",
                config=NamedConfig,
                build=functools.partial(_named, name),
                presets={
                    "smoke": standard | sizes(40 * classes, 20 * classes) | {"scenario.exams": 4},
                    "standard": standard,
                    "paper": whole | {"train.backbone": paper},
                },
            )
    shared: dict[str, Any] = own.SHARED | {
        "presets": dict.fromkeys(("smoke", "standard", "paper"), RECIPE),
        "scorers": ("msp",),
    }
    yield cl_bench.Scenario(
        name="online",
        summary="Your own data in one pass, with no signal of a boundary (one --data)",
        config=OwnConfig,
        build=_own,
        **shared,
    )
