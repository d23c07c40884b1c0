"""Streams that drift in time. Each chunk is answered, and then learned."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

from .options import budget
from .own import Reading

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, Preprocessing, Sources, Stream

URL = "https://raw.githubusercontent.com/scikit-multiflow/streaming-datasets/f1eb9f068c3450233721c3beac6fb0e880e9e7d7"
STRETCHES = 20  # after each of which a run is saved
RECIPE = budget("mlp", 1, 10)
SETS = {
    "electricity": ("elec.csv", "45,312 half-hours of an electricity market (Harries 1999)", "5b91f6a00a374e68"),
    "weather": (
        "weather.csv",
        "18,159 days of weather, and whether it rained (NOAA; Elwell and Polikar 2011)",
        "cb4ba873a516ca6d",
    ),
}


class Timing(cl_bench.Config):
    delay: int = Field(
        default=50,
        ge=0,
        le=1_000_000,
        description="So many samples are answered before their labels come. With 0 or 1, each label comes at once.",
    )
    warm_up: int = Field(default=200, ge=2, description="So many samples are learned before the first is answered.")
    length: int | None = Field(default=None, ge=3, description="Take only the first so many samples.")


class OwnConfig(Reading, Timing):
    pass


def drift_stream(parts: Sequence[tuple[str, ArrayData]], preprocessing: Preprocessing, config: Timing) -> Stream:
    from cl_bench.data import Experience, Stream, concatenate

    classes, pieces = list[str](), []
    for _, data in parts:
        data = data.relabelled(classes)
        classes = list(data.classes)
        pieces.append(data.train)
    rows, delay = concatenate(pieces)[: config.length], max(1, config.delay)
    if len(rows) <= config.warm_up:
        raise cl_bench.UsageError(
            f"There are {len(rows):,} samples, and the first {config.warm_up:,} are only learned. "
            "Lower scenario.warm_up."
        )
    step = delay * -(-(len(rows) - config.warm_up) // (delay * STRETCHES))
    starts, seen, experiences = [0, *range(config.warm_up, len(rows), step)], set[int](), []
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        part = rows[start:end]
        experiences.append(Experience.of(f"{end:,} samples", sorted(set(part.labels) - seen), part, part[:0], part[:0]))
        seen.update(part.labels)
    medium = parts[0][1].medium
    stream = Stream(experiences, classes, medium=medium, online=True, delay=delay, strategy={"half_life": "auto"})
    return stream.prepared_by(preprocessing)


def _named(name: str, config: Timing, sources: Sources) -> Stream:
    return drift_stream(*sources.own([name], in_order=True), config)


def _own(config: OwnConfig, sources: Sources) -> Stream:
    options = config.model_dump(include=set(Reading.model_fields))
    return drift_stream(*sources.own(sources.data, in_order=True, **options), config).with_spare_labels()


def _fetch(file: str, scratch: Path) -> Path:
    from urllib.request import urlretrieve

    return Path(urlretrieve(f"{URL}/{file}", scratch / file)[0])


@cl_bench.hookimpl
def cl_bench_datasets() -> Iterator[cl_bench.Dataset]:
    for name, (file, summary, checksum) in SETS.items():
        yield cl_bench.Dataset(
            name=name,
            summary=summary,
            fetch=functools.partial(_fetch, file),
            folder=f"drift/{name}.csv",
            source=f"{URL}/{file}",
            checksum=checksum,
        )


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    presets: dict[Any, dict[str, object]] = {
        "smoke": RECIPE | {"scenario.length": 1000, "scenario.warm_up": 50},
        "standard": RECIPE,
        "paper": RECIPE,
    }
    for name, (_, summary, _) in SETS.items():
        yield cl_bench.Scenario(
            name=f"drift-{name}",
            summary=f"{summary}, each answered before its label comes",
            config=Timing,
            build=functools.partial(_named, name),
            presets=presets,
        )
    yield cl_bench.Scenario(
        name="drift",
        summary="Your own rows in their order, each answered before its label comes (one --data, or several in turn)",
        config=OwnConfig,
        build=_own,
        presets=presets,
        takes_data=True,
        strategy="analytic",
    )
