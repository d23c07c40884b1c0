"""Streams made from the user's own data."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

import cl_bench

from .shaping import Shaping
from .splits import OPEN_WORLD_SCORERS, ClassOrder, Holdout, TaskLabels, open_stream, split_stream

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, Preprocessing, Sources, Stream

SAMPLES_PER_RUN = 120_000  # what the default number of epochs aims at
PIXELS_PER_STEP = 2**20  # which keeps a step on large images within about a gigabyte
SHARED: dict[str, Any] = {
    "takes_data": True,
    "strategy": "analytic",
    "version": 3,
    "scorers": OPEN_WORLD_SCORERS,
    "presets": {"smoke": {"train.epochs": 1}, "standard": {}, "paper": {"train.epochs": 120}},
}


class Reading(cl_bench.Config):
    image_size: int | None = Field(
        default=None,
        ge=4,
        le=1024,
        description="The side that images are scaled to. Default: the encoder's, or else their own up to 64.",
    )
    encoder: str | None = Field(
        default="auto",
        description="The fixed features that replace the samples: patches, log-mel, a pretrained model's name, or "
        "none. With auto, text and photographs get a pretrained model, and sounds log-mel.",
    )
    medium: Literal["image", "audio", "vector", "series", "text", "table"] | None = Field(
        default=None, description="What the samples are, where the data leaves that open."
    )
    label_column: str | None = Field(
        default=None,
        description="The column of a table that holds the labels, or its number if there is no header. "
        "For folders in folders: outer or inner.",
    )
    columns: dict[str, Literal["number", "category", "text", "file", "ignore"]] = Field(
        default={}, description="The kind of a table's column, as in scenario.columns.zip=category."
    )
    header: bool | None = Field(default=None, description="Whether a table has a header. Default: its rows tell.")
    encoding: str | None = Field(default=None, description="That of a table which is not UTF-8, such as cp1252.")
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="A table's decimal mark, where its cells leave that open."
    )

    @field_validator("encoding")
    @classmethod
    def _name_an_encoding(cls, value: str | None) -> str | None:
        try:
            return value and io.TextIOWrapper(io.BytesIO(), value).encoding
        except LookupError as error:
            raise ValueError("it should be an encoding of text, such as cp1252 or shift_jis") from error


class Own(Reading):
    split_by: str | None = Field(
        default="auto",
        description="The column whose groups are held out whole, or none. With auto, those are the rows of one "
        "subject, or neighbouring rows if they are alike.",
    )
    refit: bool = Field(
        default=True, description="Once it is examined, let a closed-form model learn the rows that were held out."
    )
    keep_validation: bool = Field(
        default=False, description="Keep the validation samples in the run's folder, for `learn` to examine again."
    )

    def read(self, sources: Sources, arguments: Sequence[str]) -> tuple[list[tuple[str, ArrayData]], Preprocessing]:
        return sources.own(arguments, **self.model_dump(include=set(Own.model_fields) - {"refit", "keep_validation"}))


class SplitConfig(Own, TaskLabels, ClassOrder):
    together: bool = Field(
        default=False,
        description="Teach all classes at once, unless an option divides them. True if no scenario is named.",
    )


class DomainsConfig(Own, TaskLabels):
    pass


class OpenWorldConfig(Own, Holdout, ClassOrder):
    pass


def finish(stream: Stream, preprocessing: Preprocessing, config: Own, *datasets: ArrayData) -> Stream:
    import numpy as np

    from cl_bench.data import Unknowns

    if parts := [data.unknown for data in datasets if data.unknown is not None]:
        x = np.concatenate(parts)
        stream = replace(
            stream, unknowns=[Unknowns("classes of the test split alone", x, x[:0], near=True), *stream.unknowns]
        )
    samples = sum(len(experience.train) for experience in stream.experiences)
    train = {
        "backbone": "mlp" if stream.medium == "vector" else "conv",
        "epochs": max(2, min(30, SAMPLES_PER_RUN // samples)),
        "batch_size": min(
            32 if samples < 10_000 else 128, max(4, PIXELS_PER_STEP // math.prod(stream.input_shape[1:]))
        ),
    }
    withholds = isinstance(config, Shaping) and config.withholds
    if config.refit and not withholds and not stream.task_labels and not stream.label_budgets:
        held_out = [data.test_is_held_out for data in datasets]
        stream = replace(stream, refit=held_out if len(held_out) > 1 else held_out * len(stream.experiences))
    stream = replace(stream, train=train, even_rejects=True, keep_validation=config.keep_validation)
    return stream.with_spare_labels().prepared_by(preprocessing)


def read_one(config: Own, sources: Sources, scenario: str) -> tuple[ArrayData, Preprocessing]:
    if len(sources.data) > 1:
        raise cl_bench.UsageError(f"{scenario} takes one --data. For several, use the scenario domains or open-world.")
    ((_, data),), preprocessing = config.read(sources, sources.data)
    return data, preprocessing


def build_split(config: SplitConfig, sources: Sources) -> Stream:
    data, preprocessing = read_one(config, sources, "split")
    later = config.shots or config.repetition
    if config.together and not (config.experiences or config.base_classes or config.task_labels or later):
        config = config.model_copy(update={"experiences": 1})
    return finish(split_stream(data, config, sources, task_labels=config.task_labels), preprocessing, config, data)


def build_domains(config: DomainsConfig, sources: Sources) -> Stream:
    from cl_bench.data import Experience, Stream

    domains, preprocessing = config.read(sources, sources.data)
    classes: list[str] = []
    experiences = []
    for name, data in domains:
        data = data.relabelled(classes)
        classes = list(data.classes)
        experiences.append(Experience(name, data.train, data.test, data.validation_share))
    stream = Stream(experiences, classes, task_labels=config.task_labels, medium=domains[0][1].medium)
    return finish(stream, preprocessing, config, *(data for _, data in domains))


def build_open_world(config: OpenWorldConfig, sources: Sources) -> Stream:
    known, *others = sources.data
    ((_, data),), preprocessing = config.read(sources, [known])
    far = [sources.own_unknowns(other, preprocessing, size=config.unknown_size) for other in others]
    return finish(open_stream(data, config, sources, config.holdout_classes, far), preprocessing, config, data)


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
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
        yield cl_bench.Scenario(
            name=name,
            summary=summary,
            config=config,
            build=build,
            default_for_data=name == "split",
            unnamed={"scenario.together": True} if name == "split" else {},
            **SHARED,
        )
