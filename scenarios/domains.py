"""Domain-incremental streams: the labels stay, and the inputs change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

import cl_bench

from .options import Sized, budget, sizes

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, Sources, Stream

Domain = Literal["mnist", "svhn", "fashion", "ifashion", "rmnist", "cifar10"]
DigitsDomain = Literal["digits", "inverted", "scrambled", "rotated"]

MSFIRC: tuple[Domain, ...] = ("mnist", "svhn", "fashion", "ifashion", "rmnist", "cifar10")
RECIPE: dict[str, object] = {"train.lr": 6e-3, "train.weight_decay": 0.05, "train.label_smoothing": 0.1}
PAPER_RECIPE: dict[str, object] = {"train.lr": 2e-4, "train.momentum": 0.5, "train.schedule": "constant"}
_DATASET = {"fashion": "fashion-mnist", "ifashion": "fashion-mnist", "rmnist": "mnist"}


def _order(default: tuple[Domain, ...]) -> tuple[Domain, ...]:
    description = "The domains in turn, by name or as initials such as MFS."
    return Field(default=default, min_length=1, max_length=100, description=description)


class MsfircConfig(Sized):
    order: tuple[Domain, ...] = _order(MSFIRC)
    rotation: float = Field(
        default=180, ge=-360, le=360, description="The angle in degrees by which RMNIST is turned anticlockwise."
    )
    mirror: bool = Field(default=False, description="Mirror RMNIST instead of turning it, as the authors' code does.")

    @field_validator("order", mode="before")
    @classmethod
    def _spell_out(cls, value: object) -> object:
        initials = {domain[0]: domain for domain in MSFIRC}
        word = value[0] if isinstance(value, list) and len(value) == 1 else value
        if isinstance(word, str) and set(word.lower()) <= set(initials):
            return [initials[letter] for letter in word.lower()]
        return [word] if isinstance(word, str) else value


class MsfirConfig(MsfircConfig):
    order: tuple[Domain, ...] = _order(MSFIRC[:-1])


class EdgesConfig(MsfircConfig):
    order: tuple[Domain, ...] = _order(("mnist", "fashion", "cifar10"))


class DigitsConfig(Sized):
    order: tuple[DigitsDomain, ...] = Field(
        default=("digits", "inverted", "scrambled", "rotated"),
        min_length=1,
        max_length=100,
        description="The domains in turn.",
    )


class PermutedConfig(Sized):
    experiences: int = Field(
        default=10, ge=1, le=200, description="The number of orders of the pixels. The first leaves them in place."
    )
    task_labels: bool = Field(default=False, description="Give the task id, in the exam too.")


def _stream(domains: Iterator[tuple[str, ArrayData]], task_labels: bool = False) -> Stream:
    from cl_bench.data import Experience, Stream

    classes = [str(label) for label in range(10)]
    experiences = []
    for name, data in domains:
        if list(data.classes) != classes:
            raise cl_bench.UsageError(
                f"The data for {name} has the labels {', '.join(data.classes[:12])}. It must have the labels 0 to 9."
            )
        experiences.append(Experience(name, data.train, data.test))
    return Stream(experiences, classes, task_labels=task_labels)


def _msfirc_domains(config: MsfircConfig, sources: Sources) -> Iterator[tuple[str, ArrayData]]:
    from cl_bench.data import resize

    from . import transforms

    names = {domain: _DATASET.get(domain, domain) for domain in config.order}
    loaded = {
        name: sources.load(name, train=config.train_size, test=config.test_size).map(lambda x: resize(x, (3, 32, 32)))
        for name in dict.fromkeys(names.values())
    }
    change = {
        "ifashion": transforms.invert,
        "rmnist": transforms.mirror if config.mirror else transforms.rotate(config.rotation),
    }
    return ((domain, loaded[names[domain]].map(change.get(domain, transforms.keep))) for domain in config.order)


def build_msfirc(config: MsfircConfig, sources: Sources) -> Stream:
    return _stream(_msfirc_domains(config, sources))


def build_edges(config: EdgesConfig, sources: Sources) -> Stream:
    from .transforms import with_edges

    return replace(
        _stream((name, data.map(with_edges)) for name, data in _msfirc_domains(config, sources)), target_channels=3
    )


def build_digits(config: DigitsConfig, sources: Sources) -> Stream:
    from . import transforms

    digits = sources.load("digits", train=config.train_size, test=config.test_size)
    change = {"inverted": transforms.invert, "scrambled": transforms.permute(1), "rotated": transforms.rotate(180)}
    return _stream((domain, digits.map(change.get(domain, transforms.keep))) for domain in config.order)


def build_permuted(config: PermutedConfig, sources: Sources) -> Stream:
    from . import transforms

    mnist = sources.load("mnist", train=config.train_size, test=config.test_size)
    changes = (transforms.permute(i) if i else transforms.keep for i in range(config.experiences))
    return _stream(((f"order {i}", mnist.map(change)) for i, change in enumerate(changes)), config.task_labels)


def _presets(train: int, test: int) -> dict[Literal["smoke", "standard", "paper"], dict[str, object]]:
    """For MSFIRC's domains. `standard` has so many samples of each."""
    return {
        "smoke": sizes(200, 50) | budget("conv", 1, 64) | RECIPE,
        "standard": sizes(train, test) | budget("conv", 4, 64) | RECIPE,
        "paper": budget("conv-large", 20, 64) | PAPER_RECIPE,
    }


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    yield cl_bench.Scenario(
        name="msfirc",
        summary="MNIST, SVHN, Fashion, IFashion, RMNIST and CIFAR-10, with ten shared labels (Ye and Bors 2021)",
        config=MsfircConfig,
        build=build_msfirc,
        presets=_presets(12_000, 3_000),
    )
    yield cl_bench.Scenario(
        name="msfir",
        summary="MNIST, SVHN, Fashion, IFashion and RMNIST without labels, examined on reconstruction",
        config=MsfirConfig,
        build=build_msfirc,
        labels=False,
        presets=_presets(12_000, 3_000),
    )
    yield cl_bench.Scenario(
        name="translate-edges",
        summary="From edges to images, for one domain after another, examined on paired error (after Ye and Bors 2021)",
        config=EdgesConfig,
        build=build_edges,
        labels=False,
        presets=_presets(6_000, 1_000),
    )
    yield cl_bench.Scenario(
        name="digits-domains",
        summary="The embedded digits: plain, inverted, scrambled and rotated. No download",
        config=DigitsConfig,
        build=build_digits,
        presets={
            "smoke": sizes(300, 100) | budget("mlp", 2, 64),
            "standard": budget("mlp", 10, 64),
            "paper": budget("conv-large", 20, 64) | PAPER_RECIPE,
        },
    )
    yield cl_bench.Scenario(
        name="permuted-mnist",
        summary="MNIST with its pixels in a new fixed order for each experience",
        config=PermutedConfig,
        build=build_permuted,
        presets={
            "smoke": sizes(200, 50) | budget("mlp", 1, 64) | {"scenario.experiences": 3},
            "standard": budget("mlp", 3, 256),
            "paper": budget("mlp", 20, 256) | PAPER_RECIPE,
        },
    )
