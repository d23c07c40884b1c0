"""CSV, TSV, Parquet and Excel files, as spreadsheets and programs save them."""

import json
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import util
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import UsageError, one_line
from .. import limits
from ..arrays import Array
from ..labels import class_name
from . import cells

_SAMPLE = 300  # the rows that tell the separator, the header and the decimal mark
_NO_SEPARATOR = "\x1f"


def _private_csv() -> Any:
    """A copy of the C module behind `csv`, whose limit on a cell can be raised without raising the host's."""
    spec: Any = util.find_spec("_csv")
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**27)
    return module


csv = _private_csv()

Verbatim = Callable[[str], bool]
"""Whether the column with this key is text, even where it looks like a number."""


def key(name: object) -> str:
    """What columns are matched by: letter case, Unicode form and spacing do not count."""
    return re.sub(r"[\s_]+", " ", class_name(str(name))).strip().casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    frame: pd.DataFrame
    """Its index holds each row's number, as a spreadsheet shows it."""
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Array | slice) -> "Table":
        return replace(self, frame=self.frame.iloc[rows])

    @property
    def names(self) -> dict[str, str]:
        """The heading of each column, by its key."""
        return {key(name): name for name in self.frame.columns}

    def column(self, name: str) -> "pd.Series[Any]":
        heading = name if name in self.frame.columns else self.names.get(key(name))
        if heading is None:
            raise UsageError(f"{self.path} has no column {name!r}. It has {self.outline}.")
        return self.frame[heading]

    @property
    def outline(self) -> str:
        return ", ".join(self.frame.columns[:12]) + (", ..." if self.frame.shape[1] > 12 else "")

    def texts(self, name: str) -> "pd.Series[Any]":
        return cells.texts(self.column(name))

    def numbers(self, name: str) -> tuple[Array, Array]:
        return cells.numbers(self.column(name), self.decimal)

    def place(self, row: int) -> str:
        return f"row {self.frame.index[row]} of {self.path}"

    def files(self, name: str) -> list[Path]:
        """The files that a column names, from the table's own folder."""
        spelled = self.column(name).fillna("").astype(str).str.strip()
        return [_existing(self.path.parent, cell.removeprefix("'").replace("\\", "/")) for cell in spelled]


def _existing(folder: Path, cell: str) -> Path:
    spellings = [cell, f"'{cell}", *(unicodedata.normalize(form, cell) for form in ("NFC", "NFD"))]
    return next((folder / one for one in spellings if (folder / one).exists()), folder / cell)


def read_table(path: Path, verbatim: Verbatim = lambda _: False) -> Table:
    suffix = path.suffix.lower()
    try:
        if path.stat().st_size > limits.MAX_TABLE_BYTES:
            raise UsageError(f"{path} is larger than {limits.MAX_TABLE_BYTES // 2**30} GiB, the limit for a table.")
        if suffix == ".parquet":
            table = _parquet(path)
        else:
            table = _excel(path) if suffix.startswith((".xls", ".ods")) else _delimited(path, verbatim)
    except UnicodeError as error:
        raise UsageError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8", or as .xlsx.') from error
    except (OSError, ValueError, KeyError, csv.Error, zipfile.BadZipFile) as error:
        raise UsageError(f"Cannot read the table {path} ({one_line(error)}). Mend it, or save it again.") from error
    frame = table.frame
    blank = np.ones(len(frame), dtype=bool)
    for name in frame.columns:
        blank[blank] = (
            cells.texts(frame[name][blank]) == "" if frame[name].dtype.kind == "O" else frame[name][blank].isna()
        )
    if blank.all():
        raise UsageError(f"{path} has no rows below its header.")
    return table[~blank] if blank.any() else table


def _filled(cell: object) -> bool:
    return bool(str(cell).strip()) and cell is not None and cell == cell  # NaN is not equal to itself


def _header(rows: Sequence[Sequence[object]], path: Path) -> int:
    """The first row that has a heading over every column in use, which a title does not. An index has none."""
    filled = [{i for i, cell in enumerate(row) if _filled(cell)} for row in rows]
    used = [row for row in filled if row]
    if not used:
        raise UsageError(f"{path} is empty.")
    counts = Counter(i for row in used for i in row)
    usual = sorted(i for i, count in counts.items() if 2 * count > len(used))
    needed = set(usual[1:] if len(usual) > 2 else usual)
    return next((n for n, row in enumerate(filled) if row and needed <= row), 0)


def _headings(row: Sequence[object], path: Path) -> list[str]:
    spelled = cells.texts(pd.Series(list(row), dtype=object))
    names = [name or f"unnamed {i + 1}" for i, name in enumerate(spelled)]
    twice = [name for name, count in Counter(map(key, names)).items() if count > 1]
    if twice:
        raise UsageError(f"{path} has two columns called {twice[0]!r}. Give it a header with a name for each column.")
    return names


def _delimited(path: Path, verbatim: Verbatim) -> Table:
    with path.open("rb") as raw:
        encoding = json.detect_encoding(raw.read(4))
        lines = sum(block.count(b"\n") for block in iter(lambda: raw.read(2**24), b""))
    with path.open(encoding=encoding, newline="") as file:
        head = list(islice(file, _SAMPLE))
    readings = {mark: list(csv.reader(head, delimiter=mark, skipinitialspace=True)) for mark in "\t;,|"}

    def agreeing(mark: str) -> float:
        """The share of the rows that have the usual number of cells, if that is more than one."""
        widths = Counter(len(row) for row in readings[mark] if row)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        return count / widths.total() if width > 1 else 0

    separator = max(readings, key=agreeing)
    separator = separator if agreeing(separator) else _NO_SEPARATOR
    rows = list(csv.reader(head, delimiter=separator, skipinitialspace=True))
    start = _header(rows, path)
    names = _headings([*rows[start], *[""] * (max(map(len, rows[start:])) - len(rows[start]))], path)
    for number, row in enumerate(rows[start:-1], start + 1):
        if any(map(_filled, row[len(rows[start]) :])):
            raise UsageError(
                f"Row {number} of {path} has more cells than the header. Quote text that holds {separator!r}."
            )
    limits.check_table(lines, len(names), path)
    as_text = [verbatim(key(name)) for name in names]
    sample = (cell for row in rows[start + 1 :] for cell, text in zip(row, as_text, strict=False) if not text)
    decimal = cells.decimal_mark(sample, separator, path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # `cells` reads a column of mixed types
        frame = pd.read_csv(
            path,
            sep=separator,
            encoding=encoding,
            names=names,
            skiprows=start + 1,
            dtype={name: str for name, text in zip(names, as_text, strict=True) if text},
            decimal=decimal,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    frame.index = pd.RangeIndex(start + 2, start + 2 + len(frame))
    return Table(path, frame, decimal)


def _parquet(path: Path) -> Table:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    limits.check_table(about.num_rows, about.num_columns, path)
    frame = pd.read_parquet(path)
    nested = [
        name for name in frame if frame[name].dtype == object and not frame[name][:99].map(pd.api.types.is_scalar).all()
    ]
    if nested:
        raise UsageError(f"The column {nested[0]!r} of {path} holds lists or records. Give each value a column.")
    frame = frame.reset_index(drop=frame.index.names == [None])
    frame.columns, frame.index = pd.Index(_headings(list(frame.columns), path)), pd.RangeIndex(1, len(frame) + 1)
    return Table(path, frame)


def _excel(path: Path) -> Table:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise UsageError(f"{path} unpacks to over 1 GiB, the limit for a workbook. Save it as CSV or Parquet.")
    from python_calamine import CalamineError

    try:
        book = pd.read_excel(
            path, None, header=None, dtype=object, keep_default_na=False, na_values=[""], engine="calamine"
        )
    except CalamineError as error:
        raise ValueError(str(error)) from error
    # A cover sheet or a few notes may stand beside the data.
    largest = max(sheet.size for sheet in book.values())
    sheets = {name: sheet for name, sheet in book.items() if 10 * sheet.size >= largest > 0}
    if len(sheets) > 1:
        raise UsageError(f"{path} has data on the sheets {', '.join(sheets)}. Save the one that you mean as a file.")
    frame = next(iter(sheets.values()), pd.DataFrame())
    rows = frame[:_SAMPLE].to_numpy().tolist()
    start = _header(rows, path)
    limits.check_table(*frame.shape, path)
    frame = frame[start + 1 :].set_axis(_headings(rows[start], path), axis=1).infer_objects()
    frame.index = frame.index + 1
    typed = (cell for row in rows[start + 1 :] for cell in row if isinstance(cell, str))
    return Table(path, frame, cells.decimal_mark(typed, ",", path))
