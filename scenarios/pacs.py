"""PACS (Li et al. 2017): seven classes as photographs, paintings, cartoons and sketches."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

import cl_bench

from .domains import RECIPE
from .options import budget

if TYPE_CHECKING:
    from cl_bench.data import FileListing, Sources, Stream

Domain = Literal["photo", "art", "cartoon", "sketch"]
DOMAINS: dict[Domain, tuple[str, str]] = {
    "photo": ("photo", "f6481d924255f4e4"),
    "art": ("art_painting", "ce98df28062683be"),
    "cartoon": ("cartoon", "808d5527f3d252ff"),
    "sketch": ("sketch", "1f74c306cb4bd7cc"),
}
"""The folder of each, and its checksum."""
TESTED = 5  # Every so many images of a class, by name, one is for testing.


class PacsConfig(cl_bench.Config):
    order: tuple[Domain, ...] = Field(
        default=tuple(DOMAINS),
        min_length=1,
        max_length=20,
        description="The domains in turn. One that comes again has other images each time.",
    )
    image_size: int | None = Field(
        default=None,
        ge=4,
        le=1024,
        description="The side that the images are scaled to. Default: the encoder's, or 32.",
    )
    encoder: str | None = Field(
        default=None, description="The fixed features that replace the images: patches, or a pretrained model's name."
    )


def read_domain(folder: Path) -> FileListing:
    from cl_bench.data import FileListing

    classes = {one.name: sorted(one.glob("[!.]*.[jp][pn]g")) for one in sorted(folder.glob("[!.]*/"))}
    train = {name: [file for i, file in enumerate(files) if i % TESTED] for name, files in classes.items()}
    return FileListing("image", [train, {name: files[::TESTED] for name, files in classes.items()}])


def build(config: PacsConfig, sources: Sources) -> Stream:
    from cl_bench.data import Experience, Stream

    names = list(dict.fromkeys(config.order))
    size = config.image_size or (None if config.encoder else 32)
    parts, preprocessing = sources.own([f"pacs-{name}" for name in names], image_size=size, encoder=config.encoder)
    experiences = []
    for at, name in enumerate(config.order):
        data, visit, visits = parts[names.index(name)][1], config.order[:at].count(name), config.order.count(name)
        title = f"{name} {visit + 1}" if visits > 1 else name
        experiences.append(Experience(title, data.train[visit::visits], data.test[visit::visits]))
    first = parts[0][1]
    return Stream(experiences, first.classes, medium=first.medium).prepared_by(preprocessing)


@cl_bench.hookimpl
def cl_bench_datasets() -> Iterator[cl_bench.Dataset]:
    for name, (folder, checksum) in DOMAINS.items():
        yield cl_bench.Dataset(
            name=f"pacs-{name}",
            summary=f"The domain {folder} of PACS, with seven classes (Li et al. 2017; for research)",
            read=read_domain,
            folder=f"pacs/{folder}",
            source=f"https://github.com/MachineLearning2020/Homework3-PACS (its folder PACS/{folder})",
            checksum=checksum,
        )


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[Any]]:
    yield cl_bench.Scenario(
        name="pacs",
        summary="Photographs, paintings, cartoons and sketches in turn, with seven shared labels (Li et al. 2017)",
        config=PacsConfig,
        build=build,
        presets={
            "smoke": budget("conv", 1, 64) | RECIPE | {"scenario.image_size": 16},
            "standard": budget("conv", 8, 64) | RECIPE,
            "paper": budget("conv-large", 20, 64) | RECIPE,
        },
    )
