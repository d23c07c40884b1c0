"""The user's own data: what each `--data` argument is, and how they come to one shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..common.errors import UsageError
from ..common.hashing import digest
from .arrays import Array, ArrayData, Medium, Samples
from .cache import hash_files
from .preprocessing import Preprocessing
from .readers import audio, folders, photos
from .readers.npz import assemble, read_npz


@dataclass(frozen=True)
class Found:
    """A source that has been looked at. The files of a folder have not been decoded yet."""

    name: str
    origin: str
    content: ArrayData | folders.FileListing
    named: bool = False
    """True for a data set that a plugin provides."""

    @property
    def medium(self) -> Medium:
        return self.content.medium

    @property
    def files(self) -> list[Path]:
        splits = self.content.splits if isinstance(self.content, folders.FileListing) else []
        return [file for split in splits for files in split.values() for file in files]

    def content_hash(self) -> str:
        """Of the samples and their labels as they are stored, before any preprocessing."""
        if isinstance(self.content, ArrayData):
            return self.content.content_hash()
        counts = [[len(files) for files in split.values()] for split in self.content.splits]
        return digest([repr(counts).encode(), hash_files(self.files).encode()])


def find_path(path: Path, *, labelled: bool = True) -> Found:
    """Look at a folder or an `.npz`. Without `labelled`, a folder needs no classes."""
    name = path.resolve().name
    if not path.is_dir():
        if path.suffix.lower() != ".npz":
            raise UsageError(f"{path} is neither a folder nor an .npz file. Give a folder of classes, or save an .npz.")
        return Found(name[: -len(".npz")], str(path), read_npz(path))
    if labelled:
        return Found(name, str(path), folders.list_folder(path))
    files = folders.samples_in(path)
    if not files:
        raise UsageError(f"{path} holds no image or sound.")
    return Found(name, str(path), folders.FileListing(folders.medium_of(files), [{name: files}]))


def choose(sources: Sequence[Found], image_size: int | None = None, encoder: str | None = None) -> Preprocessing:
    """The preprocessing for the first of `sources`, with colour if any of them may have it."""
    first = sources[0]
    for key, value in (("image_size", image_size), ("encoder", encoder)):
        if value is not None and first.medium != "image":
            raise UsageError(f"scenario.{key} is for images, which {first.origin} does not hold. Leave it out.")
    if isinstance(first.content, ArrayData):
        shape = first.content.shape
    else:
        shape = audio.SHAPE if first.medium == "audio" else (3, *photos.usual_size(first.files))
    if first.medium != "image":
        return Preprocessing(first.medium, shape)
    if encoder is not None:
        return Preprocessing.for_encoder(encoder, image_size)
    grey = all(isinstance(source.content, ArrayData) and source.content.shape[0] == 1 for source in sources)
    return Preprocessing("image", (1 if grey else 3, *([image_size] * 2 if image_size else shape[1:])))


def read_as(source: Found, preprocessing: Preprocessing) -> ArrayData:
    content = source.content
    if isinstance(content, ArrayData):
        train, test = (
            Samples(preprocessing.arrays(part.x, source.origin, cache=True), part.y)
            for part in (content.train, content.test)
        )
        data = replace(content, train=train, test=test)
    else:
        preprocessing.check(content.medium, source.origin)
        x, start, splits = preprocessing.files(source.files, cache=True), 0, []
        for split in content.splits:
            index = np.repeat(np.arange(len(split)), [len(files) for files in split.values()])
            splits.append((x[start : start + len(index)], list(split), index))
            start += len(index)
        data = assemble(splits, source.origin)
    return replace(data, medium="vector" if data.train.x.ndim == 2 else preprocessing.medium)


def read_together(
    sources: Sequence[Found], image_size: int | None = None, encoder: str | None = None
) -> tuple[list[ArrayData], Preprocessing]:
    """Read sources in one shape. Images that are all grey get one channel, however their files were saved."""
    preprocessing = choose(sources, image_size, encoder)
    datasets = [read_as(source, preprocessing) for source in sources]
    if all(_is_grey(part.x) for data in datasets for part in (data.train, data.test)):
        datasets = [data.map(lambda x: x[:, :1].copy()) for data in datasets]
        preprocessing = replace(preprocessing, shape=datasets[0].shape)
    return datasets, preprocessing


def _is_grey(x: Array) -> bool:
    return x.ndim == 4 and x.shape[1] == 3 and all((image == image[0]).all() for image in x)
