"""ESC-10 (Piczak 2015): 400 environmental sounds of ten kinds, in five official folds."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

from .options import budget
from .splits import OPEN_WORLD_SCORERS, ClassOrder, Holdout, TaskLabels, open_stream, split_stream

if TYPE_CHECKING:
    from cl_bench.data import ArrayData, FileListing, Preprocessing, Sources, Stream

URL = "https://github.com/karolpiczak/ESC-10/archive/553c8f1743b9dba6b282e1323c3ca8fa76923448.zip"
CHECKSUM = "3ea18e582eb21933"
FOLDS = ("123", "45")
"""Those for training, and those for testing. The clips of one recording are in one fold."""
_MEMORY: dict[str, object] = {"train.memory": 50}  # of 240 sounds
PRESETS: dict[Any, dict[str, object]] = {
    "smoke": budget("mlp", 2, 16) | _MEMORY,
    "standard": budget("mlp", 30, 16) | _MEMORY,
    "paper": budget("mlp", 120, 16) | _MEMORY,
}


class Sounds(cl_bench.Config):
    encoder: str | None = Field(
        default="log-mel", description="The fixed features of a sound: log-mel, or none for its spectrogram."
    )

    def read(self, sources: Sources) -> tuple[ArrayData, Preprocessing]:
        ((_, data),), preprocessing = sources.own(["esc10"], encoder=self.encoder)
        return data, preprocessing


class SplitConfig(Sounds, TaskLabels, ClassOrder):
    pass


class OpenWorldConfig(Sounds, Holdout, ClassOrder):
    pass


def read_folds(folder: Path) -> FileListing:
    """A class's folder is named as `002 - Rain`, and a file's name begins with its fold."""
    from cl_bench.data import FileListing

    classes = {one.name.partition(" - ")[2].lower(): one for one in sorted(folder.glob("[0-9]* - */"))}
    return FileListing(
        "audio", [{name: sorted(one.glob(f"[{folds}]-*.ogg")) for name, one in classes.items()} for folds in FOLDS]
    )


def _fetch(scratch: Path) -> Path:
    from urllib.request import urlretrieve

    shutil.unpack_archive(urlretrieve(URL, scratch / "archive.zip")[0], scratch)
    return next(scratch.glob("*/"))


def _build_split(config: SplitConfig, sources: Sources) -> Stream:
    data, preprocessing = config.read(sources)
    return split_stream(data, config, sources, task_labels=config.task_labels).prepared_by(preprocessing)


def _build_open_world(config: OpenWorldConfig, sources: Sources) -> Stream:
    data, preprocessing = config.read(sources)
    return open_stream(data, config, sources, config.holdout_classes, []).prepared_by(preprocessing)


@cl_bench.hookimpl
def cl_bench_datasets() -> Iterator[cl_bench.Dataset]:
    yield cl_bench.Dataset(
        name="esc10",
        summary="400 environmental sounds of ten kinds (Piczak 2015, CC BY 3.0)",
        fetch=_fetch,
        read=read_folds,
        source=URL,
        checksum=CHECKSUM,
    )


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    yield cl_bench.Scenario(
        name="split-esc10",
        summary="ESC-10's sounds, two kinds at a time, with folds 4 and 5 for testing",
        config=SplitConfig,
        build=_build_split,
        presets=PRESETS,
    )
    yield cl_bench.Scenario(
        name="open-world-esc10",
        summary="split-esc10, with the kinds not yet taught as unknowns in every exam",
        config=OpenWorldConfig,
        build=_build_open_world,
        presets=PRESETS,
        scorers=OPEN_WORLD_SCORERS,
    )
