"""Tables as text: cells between commas, semicolons, tabs, bars or spaces."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib import util
from itertools import islice
from pathlib import Path
from typing import Any

from ..common.errors import UsageError
from . import limits
from .cells import TEXT, key
from .grid import SAMPLE, Grid, grid_of, table_of
from .options import ReadOptions
from .schema import Schema
from .table import Table
from .text_files import TextFile

_NONE, _SPACES = "\x1f", " "


def _private_csv() -> Any:
    """A copy of the C module behind `csv`, whose limit on a cell can be raised without raising the host's."""
    spec: Any = util.find_spec("_csv")
    module = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.MAX_LINE)
    return module


csv = _private_csv()


def _reader(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    if separator == _SPACES:
        lines = (line.strip().replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def _separator(head: Sequence[str], file: TextFile, schema: Schema | None, labelled: bool) -> str:
    """The one on which most rows agree in their number of cells."""
    if schema is not None and [key(column.name) for column in schema.features] == [key(head[0].strip('"\r\n'))]:
        return _NONE

    def agreement(separator: str) -> float:
        shares = [0.0]
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
            widths = Counter(len(row) for row in _reader(head, separator, quoting=quoting) if row)
            width, count = max(widths.most_common(), key=lambda pair: (pair[1], pair[0] > 1), default=(0, 0))
            if width > 1:
                shares.append(count / widths.total())
            if shares[-1] == 1 or (quoting == csv.QUOTE_MINIMAL and widths.total() >= len(head) - 1):
                break
        return max(shares)

    scores = {one: agreement(one) for one in "\t;,|"}
    needs_columns = labelled or (schema is not None and len(schema.features) > 1)
    if file.suffix not in (".csv", ".tsv") or (needs_columns and not any(scores.values()) and agreement(_SPACES) == 1):
        # Spaces separate only where they do so much better, as they are also within cells and behind commas.
        scores[_SPACES] = agreement(_SPACES) * (1 if "\t" in head[-1] else 0.97)
    return max(scores, key=scores.__getitem__) if any(scores.values()) else _NONE


def _unquoted(cell: str) -> str:
    """Where quotation marks are taken as they stand, a cell that is properly quoted still loses them."""
    return cell[1:-1].replace('""', '"') if cell[:1] == '"' and re.fullmatch(r'"([^"]|"")*+"', cell) else cell


class _Attempt:
    """The file, read by one rule for quotation marks."""

    def __init__(self, file: TextFile, separator: str, **dialect: Any) -> None:
        self.error: str | None = None
        self.first_joined = 0
        """The first row that runs over several lines."""
        self._number = 0
        try:
            self.grid = grid_of(self._rows(_reader(file.lines(), separator, **dialect)), TEXT, file.path)
        except csv.Error as error:
            self.error = f"row {self._number + 1}: {error}"

    def _rows(self, reader: Any) -> Iterator[tuple[int, list[str]]]:
        for self._number, row in enumerate(reader, 1):
            if not self.first_joined and reader.line_num > self._number:
                self.first_joined = self._number
            yield self._number, list(map(_unquoted, row)) if reader.dialect.quoting == csv.QUOTE_NONE else row

    @property
    def is_even(self) -> bool:
        """True if, below any title, all rows have as many cells."""
        if self.error:
            return False
        widths = self.grid.widths
        return bool((widths[(widths[:30] == widths[-1]).argmax() :] == widths[-1]).all())


def _grid(file: TextFile, separator: str) -> Grid:
    """A quotation mark that opens a cell and is never closed would swallow the rows below it."""
    strict = _Attempt(file, separator, strict=True)
    if not strict.error and (not strict.first_joined or separator == _NONE):
        return strict.grid
    literal = _Attempt(file, separator, quoting=csv.QUOTE_NONE)
    if literal.is_even:
        return literal.grid
    if not strict.error:
        return strict.grid
    lenient = _Attempt(file, separator)
    if lenient.error or lenient.first_joined:
        raise UsageError(
            f"Cannot read the table {file.path} ({strict.error}). Check its quotation marks: one within a cell is "
            f"written twice, and a cell has at most {limits.MAX_LINE:,} characters."
        )
    return lenient.grid


def read_delimited(path: Path, options: ReadOptions) -> Table:
    file = TextFile(path, options)
    head, size = [], 0
    for line in islice(filter(str.strip, file.lines()), SAMPLE):
        head.append(line)
        if (size := size + len(line)) > 2**20 and len(head) > 10:
            break
    if not head:
        raise UsageError(f"{path} is empty.")
    schema = options.schema
    if schema is not None and schema.is_one_text and not options.labelled and file.suffix == ".txt":
        name = schema.features[0].name
        if key(name) not in map(key, re.split(r'[\t;,|"]', head[0])):  # one text to a line
            numbers, lines = zip(*((n, line) for n, line in enumerate(file.lines(), 1) if line.strip()), strict=True)
            return Table.of(path, [name], [[line.rstrip("\r\n") for line in lines]], numbers)
    separator = _separator(head, file, schema, options.labelled)
    limits.check_table(file.line_count, min(line.count(separator) + 1 for line in head[len(head) // 2 :]), path)
    return table_of(_grid(file, separator), path, options, separator)
