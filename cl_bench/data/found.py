"""Looking at a `--data` argument: its medium, its splits and its labels. Nothing is decoded or encoded yet."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..common.hashing import digest
from .arrays import Array, ArrayData, Medium
from .cache import hash_files
from .labels import check_text, class_name
from .pixels import white_of
from .readers import folders
from .readers.npz import Part, check_finite, read_inputs, read_parts
from .reading import Reading


@dataclass(frozen=True)
class Found:
    name: str
    origin: str
    medium: Medium
    content: ArrayData | list[Part]
    named: bool = False
    """True for a data set that a plugin provides as arrays."""
    label_column: str | None = None
    layout: Any = None
    """Of a table."""
    notes: list[str] = field(default_factory=list)

    @property
    def parts(self) -> list[Part]:
        if isinstance(self.content, list):
            return self.content
        data = self.content
        return [Part(split.x, list(data.classes), split.y) for split in (data.train, data.test)]

    @property
    def files(self) -> list[Path]:
        return [file for part in self.parts if isinstance(part.inputs, list) for file in part.inputs]

    def first(self, per_class: int | None) -> "Found":
        """With only the first so many samples of each class in each split."""
        if per_class is None or self.named:
            return self
        parts = []
        for part in self.parts:
            rows = np.sort(
                np.concatenate([np.flatnonzero(part.index == i)[:per_class] for i in range(len(part.names))])
            )
            parts.append(part.picked(rows))
        return replace(self, content=parts)

    def content_hash(self) -> str:
        """Of the samples and their labels as they are stored, before any preprocessing."""
        if isinstance(self.content, ArrayData):
            return self.content.content_hash()
        if self.files:
            counts = [np.bincount(part.index).tolist() for part in self.parts]
            return digest([repr(counts).encode(), hash_files(self.files).encode()])
        if self.layout is None:
            return digest(np.ascontiguousarray(a).tobytes() for part in self.parts for a in (part.inputs, part.index))
        from .labelled_tables import content_of

        return digest(content for part in self.parts for content in content_of(part, self.layout))


def from_listing(name: str, origin: str, listing: folders.FileListing, **rest: Any) -> Found:
    parts = [
        Part(
            [file for files in split.values() for file in files],
            list(split),
            np.repeat(np.arange(len(split)), [len(files) for files in split.values()]),
        )
        for split in listing.splits
    ]
    return Found(name, origin, listing.medium, parts, **rest)


def find_path(path: Path, reading: Reading) -> Found:
    """Look at a folder, a table or an `.npz`."""
    whole = path.resolve()
    name, origin = class_name(check_text(whole.name if path.is_dir() else whole.stem, path)), str(path)
    suffix, trained = path.suffix.lower(), reading.trained
    tables = folders.tables_in(path) if path.is_dir() else [path] * (suffix in folders.TABLES)
    if tables:
        from .labelled_tables import read_tables

        medium, parts, facts = read_tables(tables, reading)
        return Found(name, origin, medium, parts, **facts)
    if not path.is_dir():
        if suffix == ".npy" and not reading.labelled:
            x = read_inputs(path)
            parts = [Part(x, [name], np.zeros(len(x), np.int64))]
        elif suffix == ".npz":
            parts = read_parts(path, labelled=reading.labelled)
        else:
            raise UsageError(f"{path} is no folder, table or .npz file. Give a folder of classes, a CSV, or an .npz.")
        if trained is None:
            check_finite(parts, origin)
        said = trained.medium if trained else reading.medium
        return Found(name, origin, said or _medium_of(max((p.inputs for p in parts), key=len), origin), parts)
    if reading.labelled:
        level = trained.label_column if trained and trained.label_column in folders.LEVELS else reading.label_column
        return from_listing(name, origin, folders.list_folder(path, level), label_column=level)
    files = folders.samples_in(path)
    if not files:
        raise UsageError(f"{path} holds no image or sound.")
    return from_listing(name, origin, folders.FileListing(folders.medium_of(files), [{name: files}]))


def _medium_of(x: Array, origin: str) -> Medium:
    """An array of three axes holds grey images (n, height, width) or time series (n, time, channels)."""
    if x.ndim != 3:
        return "vector" if x.ndim == 2 else "image"
    _, steps, channels = x.shape
    if steps == channels or (x.dtype == np.uint8 and channels > 4):
        return "image"
    white = white_of(x)
    no_pixels = white is None or (x.dtype.kind == "f" and white > 1 and float(np.ptp(x)) < 8)
    if (channels >= 4 * steps or steps <= 4) and (no_pixels or steps <= 4):
        raise UsageError(
            f"The samples of {origin} are {steps} x {channels}, which looks like (channels, time). Save them as "
            "(n, time, channels), with x.transpose(0, 2, 1), or set scenario.medium."
        )
    return "series" if channels <= 4 or steps >= 2.5 * channels or no_pixels else "image"
