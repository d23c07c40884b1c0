"""Finding the files that a model has learned within a new one, from one sum of hashes for each of them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..common.dataset_info import DatasetInfo
from ..io.dataset import RawDataset
from ..io.media import Array


class LearnedFile(NamedTuple):
    content: str
    samples: int
    name: str

    @classmethod
    def of(cls, note: DatasetInfo) -> "LearnedFile":
        return cls(note.content or "", note.train + note.test + note.repeated, note.name)


class Overlap(NamedTuple):
    files: list[LearnedFile]
    rows: Array
    """A mask of their samples in the first split."""

    def part_of(self, dataset: RawDataset, *, repeated: bool) -> RawDataset:
        """Either those samples, or all the others."""
        first, *rest = dataset.splits
        if not self.files:
            return dataset
        picked = first.picked(np.flatnonzero(self.rows == repeated))
        return replace(dataset, splits=[picked] if repeated else [picked, *rest])


def find_overlap(dataset: RawDataset, files: Iterable[LearnedFile]) -> Overlap:
    """A file is found where its rows stand together, in any order. The last row counts as next to the first."""
    hashes = dataset.sample_hashes
    sums = np.concatenate([np.zeros(1, np.uint64), hashes, hashes]).cumsum()  # which wraps around, as `content` does
    found, rows = [], np.zeros(len(hashes), bool)
    for file in (one for one in files if one.content and one.samples < len(hashes)):
        totals = sums[file.samples : file.samples + len(hashes)] - sums[: len(hashes)]
        for start in np.flatnonzero(totals == np.uint64(int(file.content, 16)))[:1]:
            found.append(file)
            rows[(start + np.arange(file.samples)) % len(hashes)] = True
    return Overlap(found, rows[: len(dataset.splits[0].index)])
