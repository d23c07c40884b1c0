"""Streams made from the user's own data."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

from .splits import OPEN_WORLD_SCORERS, ClassOrder, Holdout, TaskLabels, open_stream, split_stream

if TYPE_CHECKING:
    from cl_bench.data import Preprocessing, Sources, Stream

SAMPLES_PER_RUN = 120_000  # what the default number of epochs aims at
PIXELS_PER_STEP = 2**20  # which keeps a step on large images within about a gigabyte


class Own(cl_bench.Config):
    image_size: int | None = Field(
        default=None,
        ge=4,
        le=1024,
        description="The side that images are scaled to. Default: the encoder's, or else their own up to 64.",
    )
    encoder: str | None = Field(
        default=None,
        description="A frozen network whose features replace the images, such as a timm model's name.",
    )
    spare_labels: int = Field(
        default=50, ge=0, le=25_000, description="The number of classes that `learn` may add later."
    )


class SplitConfig(Own, TaskLabels, ClassOrder):
    pass


class DomainsConfig(Own, TaskLabels):
    pass


class OpenWorldConfig(Own, Holdout, ClassOrder):
    pass


def _finish(stream: Stream, preprocessing: Preprocessing, config: Own) -> Stream:
    samples = sum(len(experience.train) for experience in stream.experiences)
    train = {
        "backbone": "mlp" if stream.medium == "vector" else "conv",
        "epochs": max(2, min(30, SAMPLES_PER_RUN // samples)),
        "batch_size": min(
            32 if samples < 10_000 else 128, max(4, PIXELS_PER_STEP // math.prod(stream.input_shape[1:]))
        ),
    }
    return replace(stream, spare_labels=config.spare_labels, train=train).prepared_by(preprocessing)


def build_split(config: SplitConfig, sources: Sources) -> Stream:
    if len(sources.data) > 1:
        raise cl_bench.UsageError("split takes one --data. For several, use the scenario domains or open-world.")
    ((_, data),), preprocessing = sources.own(sources.data, image_size=config.image_size, encoder=config.encoder)
    return _finish(split_stream(data, config, sources, task_labels=config.task_labels), preprocessing, config)


def build_domains(config: DomainsConfig, sources: Sources) -> Stream:
    from cl_bench.data import Experience, Stream

    domains, preprocessing = sources.own(sources.data, image_size=config.image_size, encoder=config.encoder)
    classes: list[str] = []
    experiences = []
    for name, data in domains:
        data = data.relabelled(classes)
        classes = list(data.classes)
        experiences.append(Experience(name, data.train, data.test))
    stream = Stream(experiences, classes, task_labels=config.task_labels, medium=domains[0][1].medium)
    return _finish(stream, preprocessing, config)


def build_open_world(config: OpenWorldConfig, sources: Sources) -> Stream:
    known, *others = sources.data
    ((_, data),), preprocessing = sources.own([known], image_size=config.image_size, encoder=config.encoder)
    far = [sources.own_unknowns(other, preprocessing, size=config.unknown_size) for other in others]
    return _finish(open_stream(data, config, sources, config.holdout_classes, far), preprocessing, config)


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    shared: dict[str, Any] = {
        "takes_data": True,
        "scorers": OPEN_WORLD_SCORERS,
        "presets": {"smoke": {"train.epochs": 1}, "standard": {}, "paper": {"train.epochs": 120}},
    }
    for name, summary, config, build in (
        ("split", "Your own data, a few classes at a time (one --data)", SplitConfig, build_split),
        ("domains", "Your own data, one --data an experience", DomainsConfig, build_domains),
        (
            "open-world",
            "Your own data: the first --data is taught, the rest unknown",
            OpenWorldConfig,
            build_open_world,
        ),
    ):
        yield cl_bench.Scenario(name=name, summary=summary, config=config, build=build, **shared)
