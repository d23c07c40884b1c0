"""What every reader makes of its input: the splits, with their labels. Nothing is decoded or encoded yet."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..common.errors import UsageError
from ..common.files import hash_files, read_file
from ..common.hashing import digest
from . import dependence, limits
from .labels import check_spelling, in_order
from .lazy_images import chunks
from .media import FILE_MEDIA, Array, Medium
from .schema import Column, Schema
from .table import Table

TEST_SHARE = 0.2


@dataclass(frozen=True)
class RawSplit:
    """A split as it is stored: its inputs, the names of its labels, and each sample's index among those."""

    inputs: Any
    """An array, a list of files, or a `Table`."""
    names: list[str]
    index: Array
    table: Table | None = None
    """For files that a table names: its row for each."""
    groups: Array | None = None
    """The number of each sample's group, if samples belong together."""

    @classmethod
    def labelled(cls, inputs: Any, labels: Sequence[str]) -> Self:
        """The names come in the order in which they first occur."""
        place: dict[str, int] = {}
        index = np.array([place.setdefault(label, len(place)) for label in labels], np.int64)
        return cls(inputs, list(place), index)

    @classmethod
    def unlabelled(cls, inputs: Any) -> Self:
        return cls(inputs, ["unknown"], np.zeros(len(inputs), np.int64))

    def picked(self, rows: Array) -> Self:
        inputs = [self.inputs[row] for row in rows] if isinstance(self.inputs, list) else self.inputs[rows]
        table, groups = self.table and self.table[rows], None if self.groups is None else self.groups[rows]
        return replace(self, inputs=inputs, index=self.index[rows], table=table, groups=groups)

    def labels_among(self, classes: Sequence[str]) -> Array:
        label = {name: i for i, name in enumerate(classes)}
        return np.array([label[name] for name in self.names], dtype=np.int64)[self.index]


@dataclass(frozen=True)
class RawDataset:
    name: str
    origin: str
    """What messages call it."""
    medium: Medium
    splits: list[RawSplit]
    """All the samples, or those for training and those for testing."""
    schema: Schema | None = None
    label_column: str | None = None
    """The column of the labels, or the level of the folders that are classes."""
    notes: Sequence[str] = ()
    """How it was understood, for the user."""
    prepared: bool = False
    """True if a plugin has provided it as arrays in the form that `Samples` holds, with its classes in their order."""
    held_out: str | None = None
    """If its samples are in groups: what is held out, and why."""
    in_order: bool = False
    """True if its samples follow each other in time, so that none is held out. A test split comes last."""

    def as_a_sequence(self) -> Self:
        if self.files and self.splits[0].table is None:
            raise UsageError(
                f"{self.origin} is divided into folders of classes, so its samples have no order in time. Give a table "
                "with a row for each."
            )
        return replace(self, in_order=True)

    def grouped(self, split_by: str | None, *, strictly: bool = True) -> Self:
        """With the groups that the column `split_by` gives or, with `auto`, that the training samples show.

        Unless `strictly`, it need not have that column, or enough groups in it.
        """
        if not strictly:
            with suppress(UsageError):
                return self.grouped(split_by)
            return self.grouped(dependence.AUTO)
        first, y = self.splits[0], self.splits[0].index
        table = first.inputs if isinstance(first.inputs, Table) else first.table
        if self.prepared or split_by is None or not len(y):
            return self
        if table is None and split_by != dependence.AUTO:
            raise UsageError(f"scenario.split_by names a column, and {self.origin} is no table. Leave it out.")
        groups = None if table is None else dependence.named_groups(table, self.schema, y, split_by)
        if groups is None and isinstance(first.inputs, Table) and self.schema is not None:
            groups = dependence.table_stretches(first.inputs, self.schema, y)
        elif isinstance(first.inputs, np.ndarray) and self.medium in ("vector", "series"):
            groups = dependence.stretches(first.inputs, y)
        if groups is None:
            return self
        return replace(self, splits=[replace(first, groups=groups.number), *self.splits[1:]], held_out=groups.how)

    @property
    def files(self) -> list[Path]:
        return [file for split in self.splits if isinstance(split.inputs, list) for file in split.inputs]

    @cached_property
    def classes(self) -> list[str]:
        if self.prepared:
            return self.splits[0].names
        classes = in_order(name for split in self.splits for name in split.names)
        if not classes:
            raise UsageError(f"{self.origin} holds no samples.")
        if len(classes) > limits.MAX_CLASSES:
            raise UsageError(
                f"{self.origin} has {len(classes):,} classes; the limit is {limits.MAX_CLASSES:,}. Check its labels."
            )
        check_spelling(classes)
        return classes

    @cached_property
    def rows(self) -> tuple[Any, Any]:
        """Which samples of the first split are for training, and which of the last are for testing."""
        if len(self.splits) == 2:
            return slice(None), slice(None)
        if self.in_order:
            return slice(None), slice(0)
        tested = set_aside(self.splits[0].labels_among(self.classes), TEST_SHARE, groups=self.splits[0].groups)
        return ~tested, tested

    @property
    def training_inputs(self) -> Any:
        """Of an array or a table."""
        return self.splits[0].inputs[self.rows[0]]

    def first(self, per_class: int | None) -> Self:
        """With only the first so many samples of each class in each split."""
        if per_class is None or self.prepared:
            return self
        splits = []
        for split in self.splits:
            rows = [np.flatnonzero(split.index == i)[:per_class] for i in range(len(split.names))]
            splits.append(split.picked(np.sort(np.concatenate(rows))))
        return replace(self, splits=splits)

    def content_hash(self) -> str:
        """Of the samples and their labels as they are stored, in whatever format, before any preprocessing."""
        if self.files:
            counts = [np.bincount(split.index).tolist() for split in self.splits]
            return digest([repr(counts).encode(), hash_files(self.files).encode()])
        return digest(part for split in self.splits for part in (*self._content(split.inputs), split.index.tobytes()))

    @cached_property
    def sample_hashes(self) -> Array:
        """Of each sample with its label's name. They are never stored."""
        digests: list[bytes] = []
        for split in self.splits:
            names = [b"\0" + name.encode(errors="surrogatepass") for name in split.names]
            pairs = zip(self._each_row(split.inputs), split.index.tolist(), strict=True)
            digests += (hashlib.blake2b(row + names[label], digest_size=8).digest() for row, label in pairs)
        return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)

    @property
    def content(self) -> str:
        """A hash of the samples with their labels' names. Neither their order nor their file's format counts."""
        return f"{int(self.sample_hashes.sum()):016x}"

    def _each_row(self, inputs: Any) -> Iterator[bytes]:
        if isinstance(inputs, list):
            return map(read_file, inputs)
        if not isinstance(inputs, Table):
            return (row.tobytes() for part in chunks(inputs) for row in part.astype(np.float32))
        columns = self.schema.features if self.schema else [Column(name, "text") for name in inputs.names]
        numbers, others = [np.zeros(len(inputs))], []
        for column, name in zip(columns, self.schema.headings_in(inputs) if self.schema else inputs.names, strict=True):
            if column.kind == "number":
                numbers.append(inputs.numbers(name, column.notation))
            else:
                files = inputs.files(name) if column.kind in FILE_MEDIA else None
                others.append(inputs.texts(name) if files is None else [hash_files([file]) for file in files])
        with np.errstate(over="ignore"):
            values = np.nan_to_num(np.array(numbers, np.float32).T + 0, nan=-1e38)
        return (row.tobytes() + ascii(cells).encode() for row, *cells in zip(values, *others, strict=True))

    def _content(self, inputs: Any) -> Iterator[bytes]:
        if self.schema is None or not isinstance(inputs, Table):
            yield np.ascontiguousarray(inputs).tobytes()
            return
        for column, name in zip(self.schema.features, self.schema.headings_in(inputs), strict=True):
            if column.kind in FILE_MEDIA:
                yield hash_files(inputs.files(name)).encode()
            elif column.kind == "number":
                yield inputs.numbers(name, column.notation).astype(np.float32).tobytes()
            else:
                yield ascii(inputs.texts(name)).encode()


def set_aside(y: Array, share: float, seed: int = 0, groups: Array | None = None) -> Array:
    """A mask of `share` of each class: at least one sample, if it has two. With `groups`, it is of whole ones."""
    if groups is not None and (aside := _groups_aside(y, share, groups)).any():
        return aside
    order = np.random.RandomState(seed).permutation(len(y))  # the legacy generator never changes its stream
    order = order[y[order].argsort(kind="stable")]
    aside = np.zeros(len(y), dtype=bool)
    for members in np.split(order, np.unique(y[order], return_index=True)[1][1:]):
        aside[members[: min(max(1, round(share * len(members))), len(members) - 1)]] = True
    return aside


def _groups_aside(y: Array, share: float, groups: Array) -> Array:
    """Those with the highest numbers: of each class, if most groups have but one. No class is set aside whole."""
    _, first, place, sizes = np.unique(-groups, return_index=True, return_inverse=True, return_counts=True)
    strata = y[first] if (y == y[first][place]).mean() > 0.9 and len(first) >= 2 * len(set(y[first])) else 0 * first
    taken = np.zeros(len(first), bool)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        count = 1 + np.abs(sizes[members].cumsum() - share * sizes[members].sum()).argmin()
        taken[members[: min(count, len(members) - 1)]] = True
    aside = taken[place]
    return np.asarray(aside & np.isin(y, y[~aside]))
