"""`groups.csv`, which `discover` writes for a person to fill in. The user's own cells stay as they were."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..common.files import atomic, hash_files, write_text
from ..io.cells import FORMULA, Notation, as_list, key, text, unguarded
from ..io.dataset import RawDataset
from ..io.groups import COLUMNS, FILE, GIVEN, PATH, SOURCES, has_answers
from ..io.labelled_tables import file_column
from ..io.media import FILE_MEDIA
from ..io.table import Table, stacked
from ..transforms.base import Transform
from .discover import Groups

SAMPLES = "samples.npy"
"""For the sheet to point into, if the samples were given as an array."""


def check_folder(folder: Path) -> None:
    if (folder / FILE).is_file() and has_answers(folder / FILE):
        raise UsageError(f"{folder / FILE} has labels in it, which would be lost. Choose another --output.")


def _as_written(cell: Any, notation: Notation) -> str:
    """A cell that had a type is written so that the model's schema reads it back."""
    if isinstance(cell, str):
        return unguarded(cell)
    written = text(cell)
    is_doubtful = notation.point != "decimal" and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", written)
    return f"{written}0" if is_doubtful else written


class _Sheet:
    """The columns that say which sample each row is."""

    def __init__(self, dataset: RawDataset, transform: Transform, folder: Path, in_memory: bool) -> None:
        self._transform, self._folder = transform, folder.resolve()
        self.files: dict[str, Path] = {}
        """Those that the rows point to, by their paths from the sheet's folder."""
        parts = [split.inputs for split in dataset.splits]
        self.columns: dict[str, list[str]]
        if isinstance(parts[0], Table):
            self.columns = dict(self._of_table(stacked(parts)))
        elif dataset.files:
            self.columns = {"path": list(map(self._pointer, dataset.files))}
        else:
            rows, file = list(map(str, range(sum(map(len, parts))))), Path(dataset.origin)
            if in_memory:
                with atomic(file := folder / SAMPLES) as stream:
                    np.save(stream, parts[0])
            self.columns = {"path": [self._pointer(file)] * len(rows), "row": rows}

    def _pointer(self, file: Path) -> str:
        path = Path(os.path.relpath(file.absolute().parent.resolve() / file.name, self._folder)).as_posix()
        self.files[path] = file
        return path

    def _of_table(self, table: Table) -> Iterator[tuple[str, list[str]]]:
        settings = self._transform.settings
        columns = {table.find(column.name): column for column in (settings.schema.features if settings.schema else ())}
        named = {table.names[at] for at, column in columns.items() if at is not None and column.kind in FILE_MEDIA}
        if self._transform.takes_files:
            named = {file_column(table, settings.schema, settings.medium)}
        for at, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
            notation = columns[at].notation if at in columns else Notation()
            yield (
                name + GIVEN if key(name) in COLUMNS else name,
                [_as_written(cell, notation) for cell in as_list(cells)],
            )
            if name in named:
                yield name + PATH, list(map(self._pointer, table.files(name)))


def guarded(cell: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    is_number = re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell)
    return f"'{cell}" if FORMULA.match(cell) and not is_number else cell


def _line(cells: Iterable[str]) -> str:
    csv.writer(line := io.StringIO()).writerow(map(guarded, cells))
    return line.getvalue().removesuffix("\r\n")


@dataclass(frozen=True)
class Worksheet:
    columns: dict[str, list[str]]
    """Those that say which sample each row is."""
    header: str
    rows: list[tuple[str, int, str, int]]
    """Each one's own cells as they are written, its group, its novelty and whether it is asked."""


def write_worksheet(groups: Groups, transform: Transform, folder: Path) -> Worksheet:
    sheet = _Sheet(groups.dataset, transform, folder, groups.in_memory)
    own = map(_line, zip(*sheet.columns.values(), strict=True))
    novelty, header = map(text, groups.novelty.round(4).tolist()), _line([*sheet.columns, *COLUMNS])
    rows = list(zip(own, groups.group.tolist(), novelty, groups.ask.astype(int).tolist(), strict=True))
    lines = [header, *(f"{cells},{group or ''},{score},{ask}," for cells, group, score, ask in rows), ""]
    hashes = {path: hash_files([file]) for path, file in sheet.files.items() if os.path.isfile(file)}  # noqa: PTH113
    if hashes or (folder / SOURCES).exists():
        write_text(folder / SOURCES, json.dumps(hashes, indent=0) + "\n")
    with atomic(folder / FILE) as file:  # with a byte-order mark, without which Excel does not read UTF-8
        file.write("\r\n".join(lines).encode("utf-8-sig", "replace"))
    return Worksheet(sheet.columns, header, rows)
