"""Class-incremental streams of photographs, which are decoded from their files at the size that a run wants."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

from .options import budget
from .splits import ClassOrder, TaskLabels, split_stream

if TYPE_CHECKING:
    from cl_bench.data import FileListing, Sources, Stream

_CUB_TABLES = ("images.txt", "train_test_split.txt")


class PhotosConfig(TaskLabels, ClassOrder):
    image_size: int | None = Field(
        default=None,
        ge=4,
        le=1024,
        description="The side that the photographs are scaled to. Default: the encoder's, or 64.",
    )
    encoder: str | None = Field(
        default=None, description="A frozen network whose features replace the images, such as a timm model's name."
    )


def _build(dataset: str, step: int, config: PhotosConfig, sources: Sources) -> Stream:
    if config.encoder is None:
        data = sources.load(dataset, image_size=config.image_size or 64)
        return split_stream(data, config, sources, step=step, task_labels=config.task_labels)
    ((_, data),), preprocessing = sources.own([dataset], image_size=config.image_size, encoder=config.encoder)
    return split_stream(data, config, sources, step=step, task_labels=config.task_labels).prepared_by(preprocessing)


def _table(file: Path) -> dict[str, str]:
    try:
        return dict(line.strip().split(maxsplit=1) for line in file.read_text("utf-8-sig").splitlines() if line.strip())
    except ValueError as error:
        raise cl_bench.UsageError(f"{file} must have an id and a value on each line. Unpack it again.") from error


def read_cub(folder: Path) -> FileListing:
    """The split of its authors, from the two tables beside its folder of images."""
    from cl_bench.data import FileListing

    root = next((inner for inner in (folder, folder / "CUB_200_2011") if (inner / "images").is_dir()), folder)
    if not all((root / name).exists() for name in (*_CUB_TABLES, "images")):
        raise cl_bench.UsageError(
            f"{folder} is not CUB-200-2011 as its authors publish it, with images/, images.txt and "
            "train_test_split.txt. Unpack CUB_200_2011.tgz there, or give other folders to the scenario split."
        )
    files, training = (_table(root / name) for name in _CUB_TABLES)
    if files.keys() != training.keys() or not set(training.values()) <= {"0", "1"}:
        raise cl_bench.UsageError(f"{root / _CUB_TABLES[1]} must give 0 or 1 for each id of {_CUB_TABLES[0]}.")
    splits: list[dict[str, list[Path]]] = [{}, {}]
    for key, name in files.items():
        splits[training[key] == "0"].setdefault(Path(name).parent.name, []).append(root / "images" / name)
    return FileListing("image", splits)


@cl_bench.hookimpl
def cl_bench_datasets() -> Iterator[cl_bench.Dataset]:
    yield cl_bench.Dataset(
        name="imagenet-r",
        summary="30,000 renditions of 200 ImageNet classes (Hendrycks et al. 2021)",
        source="https://github.com/hendrycks/imagenet-r (the 200 folders of imagenet-r.tar)",
    )
    yield cl_bench.Dataset(
        name="cub",
        summary="CUB-200-2011: 11,788 photographs of 200 kinds of bird (Wah et al. 2011)",
        read=read_cub,
        folder="CUB_200_2011",
        source="https://www.vision.caltech.edu/datasets/cub_200_2011 (the content of CUB_200_2011.tgz)",
    )


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    flips = {"train.augment": "flip"}
    yield cl_bench.Scenario(
        name="split-flowers",
        summary="TensorFlow's flower photos, one of the five classes at a time",
        config=PhotosConfig,
        build=functools.partial(_build, "flowers", 1),
        presets={
            "smoke": budget("conv", 1, 32) | {"scenario.image_size": 16},
            "standard": budget("conv", 40, 32) | flips | {"scenario.image_size": 64},
            "paper": budget("wrn-26-10", 2000, 32) | flips | {"scenario.image_size": 256},
        },
    )
    usual: dict[str, object] = {"scenario.order_seed": 1993, "train.memory": 2000}
    for name, title in (("imagenet-r", "ImageNet-R"), ("cub", "CUB-200-2011")):
        yield cl_bench.Scenario(
            name=f"split-{name}",
            summary=f"{title}, 20 classes at a time",
            config=PhotosConfig,
            build=functools.partial(_build, name, 20),
            version=2,
            presets={
                "smoke": usual | budget("conv", 1, 32) | {"scenario.image_size": 16},
                "standard": usual | budget("conv", 10, 64) | {"scenario.image_size": 64, "train.augment": "crop-flip"},
                "paper": usual
                | budget("timm:vit_base_patch16_224.augreg_in21k", 20, 128)
                | flips
                | {"scenario.image_size": 224, "train.optimizer": "sgd", "train.lr": 0.01, "train.schedule": "cosine"},
            },
        )
