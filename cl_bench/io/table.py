"""A table in memory. Its cells are as they were written, and only a `Schema` says what they mean."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import UsageError
from ..common.wording import some
from .cells import Cells, Notation, as_list, key, numbers, text, texts
from .media import Array
from .named_files import FileFinder


@dataclass(frozen=True)
class Table:
    names: Sequence[str]
    columns: Sequence[Cells]
    sources: Sequence[Path]
    """The files that its rows come from."""
    places: Array
    """For each row: its file's index among `sources`, and its number there as a spreadsheet shows it."""
    header: bool = True
    """False if the columns are known only by their positions."""
    separator: str = ","
    notes: Sequence[str] = ()
    """What was left out of the files."""
    declared: Mapping[str, str] = field(default_factory=dict)
    """The kinds that the file itself gives to its columns."""
    sparse: bool = False
    """True if its file names only the cells that are not 0."""
    finder: FileFinder = field(default_factory=FileFinder)
    part_of: "tuple[Table, Array] | None" = None
    """The table that these rows were picked from, and which they are."""

    @classmethod
    def of(cls, path: Path, names: Sequence[str], columns: Sequence[Cells], rows: ArrayLike, **rest: Any) -> Self:
        counted = np.asarray(rows, np.int64)
        return cls(names, columns, [path], np.stack([np.zeros_like(counted), counted], 1), **rest)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array | slice) -> Self:
        picked = np.arange(len(self))[rows]
        if isinstance(rows, slice) and len(picked) == len(self):
            return self
        listed = picked.tolist()
        columns = [[cells[i] for i in listed] if isinstance(cells, list) else cells[rows] for cells in self.columns]
        return replace(self, columns=columns, places=self.places[rows], part_of=(self, picked))

    @property
    def path(self) -> Path:
        return self.sources[0]

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for i, name in enumerate(self.names):
            found.setdefault(key(name), []).append(i)
        return found

    def find(self, name: str) -> int | None:
        """The position of a column. Letter case and spacing count only where they tell two headings apart."""
        if name in self._by_name:
            return self._by_name[name]
        if not self.header and name.isdecimal():
            return self._by_name.get(by_position(int(name) - 1))
        found = self._by_key.get(key(name), [])
        return found[0] if len(found) == 1 else None

    def named(self, names: Collection[str]) -> list[str]:
        """The headings whose keys are among `names`."""
        return [self.names[i] for name in names for i in self._by_key.get(name, ())]

    def column(self, name: str) -> Cells:
        position = self.find(name)
        if position is None:
            raise UsageError(f"{self.path} has no column {name!r}. It has {self.outline}.")
        return self.columns[position]

    def texts(self, name: str) -> list[str]:
        return texts(self.column(name))

    @cached_property
    def _numbers(self) -> dict[tuple[str, Notation], Array]:
        return {}

    def numbers(self, name: str, notation: Notation) -> Array:
        """As `cells.numbers`, which is slow, so a column is read once, for the table and all its parts."""
        if self.part_of is not None:
            return self.part_of[0].numbers(name, notation)[self.part_of[1]]
        if (name, notation) not in self._numbers:
            self._numbers[name, notation] = numbers(self.column(name), notation)
            self._numbers[name, notation].flags.writeable = False
        return self._numbers[name, notation]

    def keeping(self, names: Mapping[str, str]) -> Self:
        """Only the columns whose headings are the keys of `names`, each under its new heading."""
        columns = [self.column(name) for name in names]
        return replace(self, names=list(names.values()), columns=columns, part_of=None)

    @property
    def outline(self) -> str:
        return some([name[:40] for name in self.names], 12)

    def place(self, row: int) -> str:
        source, number = self.places[row]
        return f"row {number} of {self.sources[source]}"

    def files(self, name: str, labels: Sequence[str] | None = None) -> list[Path]:
        """The files that a column names. One that is not found is given as if it lay beside the table."""
        sources = [self.sources[source] for source in self.places[:, 0].tolist()]
        rows = zip(sources, self.texts(name), labels or [""] * len(self), strict=True)
        return [self.finder.find(source, cell, label) or source.parent / cell for source, cell, label in rows]


def by_position(index: int) -> str:
    """The heading of a column in a table that has no header."""
    return f"column {index + 1}"


def headings(row: Sequence[Any], path: object) -> list[str]:
    names = [text(cell) or f"unnamed {i + 1}" for i, cell in enumerate(row)]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise UsageError(
            f"{path} has two columns called {twice!r}. Give each column a name of its own or, if that row is data, "
            "set scenario.header=false."
        )
    return names


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of all the tables, in the columns of the first."""
    first = tables[0]
    if len(tables) == 1:
        return first

    def joined(name: str) -> Cells:
        parts = [table.column(name) for table in tables]
        if len({getattr(part, "dtype", None) for part in parts}) == 1 and not isinstance(parts[0], list):
            return np.concatenate(parts)
        return [cell for part in parts for cell in as_list(part)]

    starts = np.cumsum([0, *(len(table.sources) for table in tables)])
    notes = [note for table in tables for note in table.notes]
    if extra := [name for table in tables for name in table.names if first.find(name) is None]:
        notes.append(f"Left out: the column(s) {some(list(dict.fromkeys(extra)))}, which {first.path} lacks.")
    return replace(
        first,
        columns=[joined(name) for name in first.names],
        sources=[source for table in tables for source in table.sources],
        places=np.concatenate(
            [table.places + np.array([start, 0]) for table, start in zip(tables, starts, strict=False)]
        ),
        notes=notes,
        part_of=None,
    )
