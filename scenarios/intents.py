"""CLINC150 (Larson et al. 2019): short queries of 150 intents, and others that are out of their scope."""

from __future__ import annotations

import csv
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

from .options import MANY_CLASSES, budget
from .splits import OPEN_WORLD_SCORERS, ClassOrder, Holdout, TaskLabels, open_stream, split_stream

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, Preprocessing, Sources, Stream

URL = "https://raw.githubusercontent.com/clinc/oos-eval/master/data/data_full.json"
INTENTS, OUT_OF_SCOPE = "clinc150", "clinc150-out-of-scope"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
STEP = 15
PRESETS: dict[Any, dict[str, object]] = {
    "smoke": budget("mlp", 2, 32) | {"scenario.per_class": 4, "train.memory": 1500},
    "standard": budget("mlp", 8, 64) | MANY_CLASSES | {"train.memory": 1500},
    "paper": budget("mlp", 30, 64) | MANY_CLASSES | {"train.memory": 1500},
}


class Intents(cl_bench.Config):
    encoder: str | None = Field(default=None, description="The sentence encoder. Default: all-MiniLM-L6-v2.")
    per_class: int | None = Field(default=None, ge=3, description="Take only the first so many queries of each intent.")

    def read(self, sources: Sources) -> tuple[ArrayData, Preprocessing]:
        ((_, data),), preprocessing = sources.own([INTENTS], encoder=self.encoder or ENCODER, per_class=self.per_class)
        return data, preprocessing


class SplitConfig(Intents, TaskLabels, ClassOrder):
    pass


class OpenWorldConfig(Intents, Holdout, ClassOrder):
    pass


def _fetch(name: str, files: dict[str, str], scratch: Path) -> Path:
    """`files` names the CSV file for each key of the authors' JSON."""
    from urllib.request import urlopen

    with urlopen(URL) as response:
        try:
            splits = json.load(response)
        except ValueError as error:
            raise OSError("the answer is not the data set") from error
    for key, file in files.items():
        (scratch / file).parent.mkdir(exist_ok=True)
        with (scratch / file).open("w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows([("text", "label"), *splits[key]])
    return scratch / name


def _build_split(config: SplitConfig, sources: Sources) -> Stream:
    data, preprocessing = config.read(sources)
    return split_stream(data, config, sources, step=STEP, task_labels=config.task_labels).prepared_by(preprocessing)


def _build_open_world(config: OpenWorldConfig, sources: Sources) -> Stream:
    data, preprocessing = config.read(sources)
    far = [sources.own_unknowns(OUT_OF_SCOPE, preprocessing, size=config.unknown_size)]
    return open_stream(data, config, sources, config.holdout_classes, far, STEP).prepared_by(preprocessing)


@cl_bench.hookimpl
def cl_bench_datasets() -> Iterator[cl_bench.Dataset]:
    yield cl_bench.Dataset(
        name=INTENTS,
        summary="19,500 queries of 150 intents (Larson et al. 2019, CC BY 3.0)",
        fetch=functools.partial(_fetch, "splits", {"train": "splits/train.csv", "test": "splits/test.csv"}),
    )
    yield cl_bench.Dataset(
        name=OUT_OF_SCOPE,
        summary="CLINC150's 1,000 test queries of no intent, for use as unknowns",
        fetch=functools.partial(_fetch, "queries.csv", {"oos_test": "queries.csv"}),
    )


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    yield cl_bench.Scenario(
        name="split-clinc150",
        summary=f"CLINC150's intents, {STEP} at a time, through a sentence encoder",
        config=SplitConfig,
        build=_build_split,
        presets=PRESETS,
    )
    yield cl_bench.Scenario(
        name="open-world-clinc150",
        summary="split-clinc150, with its out-of-scope queries in every exam",
        config=OpenWorldConfig,
        build=_build_open_world,
        presets=PRESETS,
        scorers=OPEN_WORLD_SCORERS,
    )
