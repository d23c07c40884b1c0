"""Discovery: half the classes come labelled, and the rest must be found in unlabelled rounds by asking."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

from . import intents, own
from .options import MANY_CLASSES, Sized, budget, sizes
from .splits import ClassChoice, class_order

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, Sources, Stream

LABELS_PER_CLASS = 2
OUTPUTS = 64  # a model's outputs are a multiple of this, so that they do not tell how many classes there are


class Rounds(ClassChoice):
    rounds: int = Field(
        default=5, ge=1, le=1000, description="The number of unlabelled rounds, if there are classes enough."
    )
    base_classes: int | None = Field(
        default=None, ge=1, description="The number of classes that come labelled. Default: half."
    )
    label_budget: int | None = Field(
        default=None, ge=1, le=10_000_000, description="The labels given in a round. Default: two for each new class."
    )
    later: float = Field(
        default=0.3, ge=0, le=0.9, description="The share of each class that is spread over the rounds after its own."
    )


class NamedConfig(Rounds, Sized):
    pass


class IntentsConfig(intents.Intents, Rounds):
    pass


class OwnConfig(own.Own, Rounds):
    pass


def discovery_stream(data: ArrayData, config: Rounds, sources: Sources) -> Stream:
    import numpy as np

    from cl_bench.data import Experience, Stream, class_incremental, concatenate

    order = class_order(data, config, sources)
    base = config.base_classes or (len(order) + 1) // 2
    if base >= len(order):
        raise cl_bench.UsageError(f"With {base} of {len(order)} classes labelled, none is left to discover. Add some.")
    count = 1 + min(config.rounds, len(order) - base)
    plain = class_incremental(data, count, order, base_classes=base)
    random = np.random.RandomState(0)
    turns = []  # the round in which each training sample comes
    for i, experience in enumerate(plain):
        turns.append(np.full(len(experience.train), i))
        for label in experience.labels if i < count - 1 else ():
            members = random.permutation(np.flatnonzero(experience.train.y == label))
            moved = members[: int(config.later * len(members))]
            turns[i][moved] = i + 1 + (random.randint(count) + np.arange(len(moved))) % (count - 1 - i)
    experiences = [
        Experience.of(
            f"round {i}" if i else "labelled",
            experience.labels,
            concatenate([other.train[turn == i] for other, turn in zip(plain, turns, strict=True)]),
            experience.validation,
            experience.test,
        )
        for i, experience in enumerate(plain)
    ]
    return Stream(
        experiences,
        data.classes,
        medium=data.medium,
        spare_labels=-len(order) % OUTPUTS,
        label_budgets=[config.label_budget or LABELS_PER_CLASS * len(e.labels) for e in experiences[1:]],
    )


def _named(dataset: str, config: NamedConfig, sources: Sources) -> Stream:
    return discovery_stream(sources.load(dataset, train=config.train_size, test=config.test_size), config, sources)


def _intents(config: IntentsConfig, sources: Sources) -> Stream:
    data, preprocessing = config.read(sources)
    return discovery_stream(data, config, sources).prepared_by(preprocessing)


def _own(config: OwnConfig, sources: Sources) -> Stream:
    data, preprocessing = own.read_one(config, sources, "discover")
    stream = own.finish(discovery_stream(data, config, sources), preprocessing, config, data)
    return replace(stream, spare_labels=stream.spare_labels + -(len(stream.classes) + stream.spare_labels) % OUTPUTS)


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    def scenario(name: str, title: str, **fields: Any) -> cl_bench.Scenario[Any]:
        summary = f"{title}: half the classes labelled, the rest found by asking"
        return cl_bench.Scenario(name=name, summary=summary, policy="cluster", **fields)

    for name, title, classes, standard in (
        ("digits", "The embedded digits", 10, budget("mlp", 20, 32)),
        ("mnist", "MNIST", 10, budget("mlp", 8, 128)),
        ("cifar100", "CIFAR-100", 100, budget("conv", 4, 64) | {"train.memory": 2000, "scenario.order_seed": 1993}),
    ):
        standard |= MANY_CLASSES
        presets = {
            "smoke": standard | sizes(40 * classes, 10 * classes) | {"train.epochs": 2},
            "standard": standard,
            "paper": standard | {"train.epochs": 50} | ({"train.backbone": "resnet32"} if classes > 10 else {}),
        }
        yield scenario(
            f"discover-{name}", title, config=NamedConfig, build=functools.partial(_named, name), presets=presets
        )
    shuffled = {name: preset | {"scenario.order_seed": 1993} for name, preset in intents.PRESETS.items()}
    yield scenario("discover-clinc150", "CLINC150", config=IntentsConfig, build=_intents, presets=shuffled)
    yield scenario("discover", "Your own data (one --data)", config=OwnConfig, build=_own, **own.SHARED)
