"""Tables whose cells have types: data frames, rows as dicts, JSON Lines, ARFF, and what pyarrow and pandas read."""

import datetime
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import UsageError
from . import limits
from .cells import Cells, Nested, key
from .labels import LABEL_NAMES
from .options import ReadOptions
from .table import Table, headings
from .text_files import TextFile

_PLAIN = (str, float, int, type(None))
_BY_BLOCK = 200  # rows, below which a frame is quicker to take whole than column by column


def plain_cell(cell: Any) -> Any:
    """Text, a number or None. A duration becomes its seconds."""
    if type(cell) in _PLAIN:
        return cell
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    if isinstance(cell, np.integer | np.floating | np.str_):
        return cell.item()
    if isinstance(cell, Decimal):
        return float(cell)
    return Nested(repr(cell)[:1000]) if isinstance(cell, list | tuple | dict | bytes | np.ndarray) else str(cell)


def _flattened(name: str, cells: Cells, path: Path) -> Iterator[tuple[str, Cells]]:
    """A list of numbers in each cell becomes a column for each position, and a record a column for each key."""
    if not isinstance(cells, list) or all(type(cell) in _PLAIN for cell in cells):
        yield name, cells
        return
    filled = [cell for cell in cells if cell is not None and not (isinstance(cell, float) and math.isnan(cell))]
    if filled and all(isinstance(cell, dict) for cell in filled):
        for part in dict.fromkeys(part for cell in filled for part in cell):
            inner = [cell.get(part) if isinstance(cell, dict) else None for cell in cells]
            yield from _flattened(f"{name}.{part}", inner, path)
        return
    if filled and key(name) not in LABEL_NAMES and all(isinstance(cell, list | tuple | np.ndarray) for cell in filled):
        lengths = {len(cell) for cell in filled}
        limits.check_table(len(cells), min(lengths), path)
        if len(lengths) == 1 and all(np.asarray(cell[:1]).dtype.kind in "iuf" for cell in filled):
            gap = np.full(min(lengths), np.nan)
            block = np.array([cell if isinstance(cell, list | tuple | np.ndarray) else gap for cell in cells], float)
            yield from ((f"{name}[{i}]", column) for i, column in enumerate(block.reshape(len(cells), -1).T))
            return
    yield name, [plain_cell(cell) for cell in cells]


def _table(path: Path, names: Sequence[Any], columns: Iterable[Cells], rows: ArrayLike, **rest: Any) -> Table:
    pairs = [pair for name, cells in zip(names, columns, strict=True) for pair in _flattened(str(name), cells, path)]
    if not pairs or not len(pairs[0][1]):
        raise UsageError(f"{path} has no rows.")
    limits.check_table(len(pairs[0][1]), len(pairs), path)
    return Table.of(path, headings([name for name, _ in pairs], path), [cells for _, cells in pairs], rows, **rest)


def from_rows(rows: Sequence[Mapping[Any, Any]], path: Path, numbers: ArrayLike) -> Table:
    """A key that a row lacks is a gap."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    limits.check_table(len(rows), len(names), path)
    return _table(path, names, ([row.get(name) for row in rows] for name in names), numbers)


def from_frame(frame: Any, path: Path, first: int = 0, **rest: Any) -> Table:
    """`first` is the number of its first row."""
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    if len(frame) < _BY_BLOCK:
        columns = frame.to_numpy(object).T.tolist()
    else:
        numeric = [isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes]
        columns = [
            cells.to_numpy() if plain else cells.tolist()
            for (_, cells), plain in zip(frame.items(), numeric, strict=True)
        ]
    return _table(path, frame.columns.tolist(), columns, first + np.arange(len(frame)), **rest)


def read_columnar(path: Path, options: ReadOptions) -> Table:
    """A file of Parquet, Feather or ORC, or a folder of Parquet's parts."""
    from pyarrow import dataset

    kind = "parquet" if path.is_dir() else path.suffix.lower()[1:]
    parts = dataset.dataset(path, format=kind, partitioning="hive")
    limits.check_table(parts.count_rows(), len(parts.schema), path)
    groups = (group for fragment in parts.get_fragments() for group in getattr(fragment, "row_groups", ()))
    limits.check_bytes(sum(group.total_byte_size for group in groups), path)
    return from_frame(parts.to_table().to_pandas(integer_object_nulls=True), path, 1)


def read_statistics(path: Path, options: ReadOptions) -> Table:
    """A file of Stata or SAS."""
    import pandas as pd

    frame = pd.read_stata(path) if path.suffix.lower() == ".dta" else pd.read_sas(path, encoding="infer")
    return from_frame(frame, path, 1)


def read_json(path: Path, options: ReadOptions) -> Table:
    """An object to a line, or one list of objects."""
    lines = [(number, line) for number, line in enumerate(TextFile(path, options).lines(), 1) if line.strip()]
    if lines and lines[0][1].lstrip().startswith("["):
        rows = dict(enumerate(json.loads("".join(line for _, line in lines)), 1))
    else:
        rows = {number: _json_line(line, number, path) for number, line in lines}
    for number, row in rows.items():
        if not isinstance(row, dict):
            raise UsageError(f"Row {number} of {path} is no JSON object. Give each sample one, with a key a column.")
    return from_rows(list(rows.values()), path, list(rows))


def _json_line(line: str, number: int, path: Path) -> Any:
    try:
        return json.loads(line)
    except ValueError as error:
        raise UsageError(f"Line {number} of {path} is not valid JSON. Put one whole object on each line.") from error


def read_arff(path: Path, options: ReadOptions) -> Table:
    import arff

    file = TextFile(path, options)
    lines = [line.strip() if "," in line or "@" in line else line.strip().replace("\t", ",") for line in file.lines()]
    # The library knows neither dates, which are then text, nor the ranges that KEEL gives to numbers.
    lines = [re.sub(r"(?i)^(@attribute\s.*\s)date(\s+['\"y][^{}]*)?$", r"\1string", line) for line in lines]
    lines = [re.sub(r"(?i)^(@attribute\s.*\s)(real|integer|numeric)\s*(\[.*\])?$", r"\1real", line) for line in lines]
    header = [line.lower() for line in lines if line.startswith("@")]
    if any(line.endswith("relational") for line in header):
        raise UsageError(
            f"{path} cannot be read, as it is relational ARFF. Save it with numpy as an .npz of x and y, with x as "
            "(n, time, channels)."
        )
    limits.check_table(file.line_count - len(header), len(header), path)
    try:
        content = arff.load(iter(lines))
    except arff.ArffException as error:
        raise ValueError(str(error)) from error
    names, rows = [name for name, _ in content["attributes"]], content["data"]
    nominal = {name: "category" for name, kind in content["attributes"] if isinstance(kind, list)}
    return _table(
        path, names, ([row[i] for row in rows] for i in range(len(names))), 1 + np.arange(len(rows)), declared=nominal
    )
