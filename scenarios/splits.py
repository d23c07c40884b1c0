"""Class-incremental streams, and their open-world twins, which train in the same way and also ask about unknowns."""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import Field

import cl_bench

from .options import MANY_CLASSES, Sized, budget, sizes
from .shaping import Shaping, shaped

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, Sources, Stream, Unknowns

OPEN_WORLD_SCORERS = ("msp", "evt")


class ClassChoice(cl_bench.Config):
    class_order: tuple[str, ...] | None = Field(
        default=None, description="Every class, by name, in the order to teach them."
    )
    order_seed: Annotated[int, Field(ge=0, lt=2**32)] | Literal["run"] | None = Field(
        default=None, description="Shuffle the classes by this seed, or by the run's. 1993 is the field's usual order."
    )


class ClassOrder(Shaping, ClassChoice):
    experiences: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="The number of experiences. By default each has the scenario's usual number of classes.",
    )
    base_classes: int | None = Field(
        default=None, ge=1, description="The number of classes in the first experience. The others share the rest."
    )


class TaskLabels(cl_bench.Config):
    task_labels: bool = Field(
        default=False, description="Give the task id, in the exam too: task-incremental learning."
    )


class Holdout(cl_bench.Config):
    holdout_classes: tuple[str, ...] = Field(default=(), description="Classes that are never taught: near unknowns.")
    unknown_size: int = Field(
        default=3000, ge=10, description="Take only the first so many test samples of each unknown set."
    )


class SplitConfig(TaskLabels, ClassOrder, Sized):
    pass


class OpenWorldConfig(Holdout, ClassOrder, Sized):
    unknowns: tuple[str, ...] = Field(default=(), description="The data sets that serve as far unknowns.")


def _labels(data: ArrayData, names: Sequence[str], key: str) -> list[int]:
    label = {name: i for i, name in enumerate(data.classes)}
    names = [unicodedata.normalize("NFC", name) for name in names]
    for i, name in enumerate(names):
        if name not in label:
            raise cl_bench.UsageError(f"{key} names {name!r}, which is no class. Choose from {_some(data.classes)}.")
        if name in names[:i]:
            raise cl_bench.UsageError(f"{key} names {name!r} twice. Name each class once.")
    return [label[name] for name in names]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")


def class_order(data: ArrayData, config: ClassChoice, sources: Sources, held_out: Sequence[int] = ()) -> list[int]:
    """The labels that are taught, in turn."""
    import numpy as np

    order = _labels(data, config.class_order or data.classes, "scenario.class_order")
    if config.class_order is None and config.order_seed is not None:
        seed = sources.seed if config.order_seed == "run" else config.order_seed
        order = np.random.RandomState(seed).permutation(len(order)).tolist()
    missing = sorted(set(range(len(data.classes))) - {*order, *held_out})
    if missing:
        names = _some([data.classes[label] for label in missing])
        raise cl_bench.UsageError(f"scenario.class_order leaves out {names}. Name every class that is taught.")
    order = [label for label in order if label not in held_out]
    if not order:
        raise cl_bench.UsageError("scenario.holdout_classes holds out every class. Leave some to teach.")
    return order


def split_stream(
    data: ArrayData, config: ClassOrder, sources: Sources, *, step: int = 2, held_out: Sequence[int] = (), **rest: Any
) -> Stream:
    """`step` is the number of classes in an experience, unless the options say otherwise."""
    from cl_bench.data import Stream, class_incremental

    order = class_order(data, config, sources, held_out)
    base = config.base_classes
    count = config.experiences or max(1, (len(order) - (base or 0)) // step) + (base is not None)
    if config.repetition and rest.get("task_labels"):
        raise cl_bench.UsageError("With scenario.repetition a class has no one task. Drop scenario.task_labels.")
    experiences = shaped(class_incremental(data, count, order, base_classes=base), config, order, data.classes)
    return Stream(experiences, data.classes, medium=data.medium, **rest)


def open_stream(
    data: ArrayData, config: ClassOrder, sources: Sources, holdout: Sequence[str], far: list[Unknowns], step: int = 2
) -> Stream:
    from cl_bench.data import Unknowns

    held_out = _labels(data, holdout, "scenario.holdout_classes")
    test, validation = data.test.of_classes(held_out).x, data.train.of_classes(held_out).x
    near = [Unknowns("held-out classes", test, validation[: len(test)], near=True)] if held_out else []
    return split_stream(data, config, sources, step=step, held_out=held_out, open_world=True, unknowns=near + far)


def _build_split(dataset: str, step: int, config: SplitConfig, sources: Sources) -> Stream:
    data = sources.load(dataset, train=config.train_size, test=config.test_size)
    return split_stream(data, config, sources, step=step, task_labels=config.task_labels)


def _build_open_world(dataset: str, step: int, config: OpenWorldConfig, sources: Sources) -> Stream:
    if dataset in config.unknowns:
        raise cl_bench.UsageError(f"scenario.unknowns names {dataset}, which is what is taught. Take it out.")
    data = sources.load(dataset, train=config.train_size, test=config.test_size)
    far = [sources.unknowns(name, like=data, size=config.unknown_size) for name in dict.fromkeys(config.unknowns)]
    return open_stream(data, config, sources, config.holdout_classes, far, step)


class _Split(NamedTuple):
    dataset: str
    title: str
    standard: dict[str, object]
    paper: dict[str, object]
    unknowns: tuple[str, ...]
    step: int = 2


_OTHERS = ("kmnist", "cifar10", "cifar100", "svhn")
_MLP = budget("mlp", 8, 128)
_PAPER = budget("wrn-14-10", 120, 128) | {"train.lr": 1e-3, "train.schedule": "constant"}  # Mundt et al. (2022)
_CIFAR100: dict[str, object] = {"scenario.order_seed": 1993, "train.memory": 2000, "train.augment": "crop-flip"}
_PYCIL = {
    "train.optimizer": "sgd",
    "train.lr": 0.1,
    "train.weight_decay": 2e-4,
    "train.schedule": "step",
    "train.normalize": True,
}
_SPLITS = {
    "mnist": _Split("mnist", "MNIST", _MLP, _PAPER, ("fashion-mnist", *_OTHERS)),
    "fashion": _Split("fashion-mnist", "Fashion-MNIST", _MLP, _PAPER, ("mnist", *_OTHERS)),
    "cifar10": _Split(
        "cifar10",
        "CIFAR-10",
        sizes(12_000, 3_000) | budget("conv", 8, 64),
        budget("resnet18", 50, 32) | {"train.augment": "crop-flip"},
        ("mnist", "fashion-mnist", "kmnist", "cifar100", "svhn"),
    ),
    "cifar100": _Split(
        "cifar100",
        "CIFAR-100",
        budget("conv", 4, 64) | _CIFAR100 | MANY_CLASSES,
        budget("resnet32", 170, 128) | _CIFAR100 | _PYCIL,
        ("mnist", "fashion-mnist", "kmnist", "cifar10", "svhn"),
        step=10,
    ),
    "audiomnist": _Split("audiomnist", "AudioMNIST", _MLP, _PAPER, ("mnist", "fashion-mnist", *_OTHERS)),
    "fsdd": _Split("fsdd", "Free Spoken Digits", budget("conv", 20, 32), _PAPER, ("mnist", "fashion-mnist", *_OTHERS)),
    "digits": _Split("digits", "The embedded digits", budget("mlp", 20, 32), _PAPER, ("photo-patches",)),
}


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    for name, split in _SPLITS.items():
        smoke = split.standard | sizes(200 * split.step, 50 * split.step) | {"train.epochs": 2, "train.batch_size": 32}
        unknowns: dict[str, object] = {"scenario.unknowns": split.unknowns}
        yield cl_bench.Scenario(
            name=f"split-{name}",
            summary=f"{split.title}, {split.step} classes at a time",
            config=SplitConfig,
            build=functools.partial(_build_split, split.dataset, split.step),
            presets={"smoke": smoke, "standard": split.standard, "paper": split.paper},
        )
        yield cl_bench.Scenario(
            name=f"open-world-{name}",
            summary=f"split-{name}, with unknowns in every exam",
            config=OpenWorldConfig,
            build=functools.partial(_build_open_world, split.dataset, split.step),
            presets={
                "smoke": smoke | unknowns | {"scenario.unknown_size": 50},
                "standard": split.standard | unknowns,
                "paper": split.paper | unknowns | {"scenario.unknown_size": 30_000},
            },
            scorers=OPEN_WORLD_SCORERS,
        )
