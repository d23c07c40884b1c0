"""From the rows of a CSV file or a sheet to a table: which row is the header, and which rows are no data."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..common.errors import UsageError
from ..common.wording import some
from . import limits
from .cells import Notation, key, parse, text
from .cells import numbers as read_numbers
from .labels import LABEL_NAMES
from .media import Array
from .options import ReadOptions
from .table import Table, by_position, headings

SAMPLE = 300  # the rows that tell the separator and the header
_TOTAL = re.compile(r"(?i)\W*(grand |sub-?)?(totals?|sum|average|mean)\b.{0,20}")
_LAST_ROWS = 6  # among which totals and notes are looked for


class Grid(NamedTuple):
    """The rows that are not blank. A short row is filled up with empty cells."""

    cells: Array
    """(rows, columns), of text or of objects."""
    numbers: Array
    """The number of each row in the file."""
    widths: Array
    """How many cells each row had."""


def grid_of(rows: Iterable[tuple[int, Sequence[Any]]], dtype: Any, path: Path) -> Grid:
    """From each row's number and its cells, a block at a time, so that few Python strings live at once."""
    filled = ((number, row) for number, row in rows if any(cell != "" and str(cell).strip() for cell in row))
    blocks, numbers, widths, width = [], list[int](), list[int](), 0
    while block := list(islice(filled, max(16, 2**18 // (width or limits.MAX_COLUMNS)))):
        numbers += [number for number, _ in block]
        widths += [len(row) for _, row in block]
        width = max(width, *widths[-len(block) :])
        limits.check_table(len(numbers), width, path)
        blocks.append(
            np.array([row if len(row) == width else [*row, *[""] * (width - len(row))] for _, row in block], dtype)
        )
    if not blocks:
        raise UsageError(f"{path} is empty.")
    cells, start = np.full((len(numbers), width), "", dtype, order="F"), 0
    while blocks:
        part = blocks.pop(0)
        cells[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return Grid(cells, np.array(numbers), np.array(widths))


def _shape(cell: Any) -> str:
    number = parse(cell)
    return "word" if number is None else "gap" if math.isnan(number.value) else "number"


class _Top:
    """The first rows of a file, in as many of its columns as it takes to find the header."""

    def __init__(self, cells: Array) -> None:
        top, width = cells[:SAMPLE], cells.shape[1]
        self.filled = np.array([sum(map(bool, map(text, row))) for row in top[:30].tolist()])
        self.usual = float(np.median((top != "").sum(1)))
        self.rows = top[:, [i for i in range(width) if min(i, width - 1 - i) < 30]].tolist()
        self.shapes = np.array([[_shape(cell) for cell in row] for row in self.rows])
        below = self.shapes[1:] if len(top) > 1 else self.shapes
        self.numeric = (below == "number").sum(0) > (below[len(below) // 2 :] == "word").sum(0) * 9
        self.words, self.numbers = ((self.shapes[:, self.numeric] == shape).sum(1) for shape in ("word", "number"))

    def start(self) -> tuple[int, bool]:
        """The first row that is no title, and whether it is the header."""
        wordy = []
        for i, filled in enumerate(self.filled):
            if self.words[i] and 2 * filled > self.usual:
                wordy.append(i)
            elif not self.words[i] and filled >= self.usual:
                break
        if wordy:
            return max(wordy, key=lambda i: self.filled[i]), True
        start = next((i for i, filled in enumerate(self.filled) if 2 * filled > self.usual or self.numbers[i] > 1), 0)
        return start, self._is_header(start)

    def _is_header(self, start: int) -> bool:
        """For a row that has no word above a column of numbers."""
        row, below = self.rows[start], [other for other in self.rows[start + 1 :] if other != self.rows[start]]
        recurring = []
        for i in np.flatnonzero(~self.numeric):
            values = Counter(text(other[i]) for other in below)
            if key(text(row[i])) in LABEL_NAMES and text(row[i]) not in values:
                return True
            if text(row[i]) and len(values) <= len(below) / 2:
                recurring.append(text(row[i]) in values)
        if not self.numbers[start]:
            return not (recurring and all(recurring))
        # The headings may be numbers too, such as years, wavelengths or the positions that pandas writes.
        steps = np.diff([number.value for cell in row[:30] if (number := parse(cell)) and number.value == number.value])
        counts = [text(cell) for cell in row[:30]] == [str(i) for i in range(len(row[:30]))]
        return (counts and not any(recurring)) or bool(
            len(steps) and (steps > 0).all() and recurring and not all(recurring)
        )


def _find_header(grid: Grid, options: ReadOptions) -> tuple[int, bool, Sequence[str] | None]:
    """The first row that counts, whether it is the header, and the names that a model gives to the columns."""
    schema = options.schema
    if schema is None:
        start, header = _Top(grid.cells).start()
        return start, header if options.header is None else options.header, None
    wanted = {key(column.name) for column in schema.features}
    found = [len(wanted.intersection(key(text(cell)) for cell in row)) for row in grid.cells[:30].tolist()]
    if max(found):
        return found.index(max(found)), True, None
    columns = schema.by_position(grid.cells.shape[1])
    shapes = {_shape(cell) for one, cell in zip(columns or (), grid.cells[0], strict=False) if one.kind == "number"}
    if columns is not None and (not schema.header or ("number" in shapes and "word" not in shapes)):
        return 0, "word" in shapes and "number" not in shapes, [column.name for column in columns]
    start, header = _Top(grid.cells).start()
    return start, header and schema.header, None


def _is_summary(body: Array, numbers: Array) -> bool:
    """True if the last row is a note, or sums up the rows above it."""
    last = body[-1].tolist()
    shapes = [_shape(cell) for cell in last]
    if len(last) > 2 and shapes[0] != "number" and len(text(last[0])) > 2 and not any(map(text, last[1:])):
        return bool(numbers[-1] > numbers[-2] + 1) or all(_shape(cell) != "word" for cell in body[:20, 0][:-1])
    named = any(_TOTAL.fullmatch(text(cell)) and (body[:, i] == cell).sum() == 1 for i, cell in enumerate(last))
    if not named and len(body) <= 10:
        return False
    sums = []
    for i in [i for i, shape in enumerate(shapes) if shape == "number"][:20]:
        marks = Notation(comma="decimal"), Notation(comma="thousands"), Notation("thousands", "decimal")
        readings = (read_numbers(body[:, i].tolist() if body.dtype == object else body[:, i], one) for one in marks)
        sums.append(any(_sums_up(values, or_averages=named) for values in readings))
        if sums[-1] == named:
            return named
    return bool(sums) and all(sums)


def _sums_up(values: Array, *, or_averages: bool) -> bool:
    above = values[:-1][np.isfinite(values[:-1])]
    if or_averages:  # a row of totals may stand above it
        sums = [f(part) for part in (above, above[:-1]) for f in (np.sum, np.mean) if len(part)]
        return bool(np.isclose(sums, values[-1], rtol=0.01, atol=0.01).any())
    return bool(np.count_nonzero(above) > 2 and values[-1] and math.isclose(above.sum(), values[-1], rel_tol=1e-4))


def table_of(grid: Grid, path: Path, options: ReadOptions, separator: str = ",") -> Table:
    start, header, names = _find_header(grid, options)
    first, body, rows = grid.cells[start], grid.cells[start + header :], grid.numbers[start + header :]
    if not len(body):
        raise UsageError(f"{path} has no rows below its header.")
    notes = [f"Left out: {start:,} row(s) at the top of {path}, above the table."] if start else []
    used = np.flatnonzero((grid.cells[start:] != "").any(0))
    width = int(grid.widths[start] if header else np.median(grid.widths[start:]))
    one_more = header and used[-1] == width and (grid.widths[start + 1 :] == width + 1).all()
    if one_more and len(set(body[:, 0])) == len(body) > 1:  # R writes no heading above the names of the rows
        first, width = np.roll(first, 1), width + 1
    if used[-1] >= width:
        row = rows[(body[:, width:] != "").any(1).argmax()]
        raise UsageError(
            f"Row {row} of {path} has more cells than the {'header' if header else 'others'}. "
            f"Quote text that holds {separator!r}."
        )
    kept = np.ones(len(body), bool)
    if header and len(used) > 1:  # as when files are joined
        again = np.flatnonzero(body[:, used[-1]] == first[used[-1]])
        kept[again[(body[again] == first).all(1)]] = False
    end = len(body)
    while end > max(2, len(body) - _LAST_ROWS) and _is_summary(body[:end], rows[:end]):
        end -= 1
    kept[end:] = False
    if not kept.all():
        notes.append(
            f"Left out: the row(s) {some(list(map(str, rows[~kept])))} of {path}: totals, notes or a second header."
        )
        body = body[:end] if kept[:end].all() else body[kept]
    if empty := int(rows[end - 1] - grid.numbers[start] + 1 - header - end):
        notes.append(f"Left out: {empty:,} empty row(s) of {path}.")
    if len(short := rows[kept & (grid.widths[start + header :] <= used[-1])]):
        notes.append(f"{len(short):,} row(s) of {path} end early, such as row {short[0]}. Their last cells are gaps.")
    names = names or (headings(first[:width].tolist(), path) if header else [by_position(i) for i in range(width)])
    positions = used.tolist() if header or options.schema is None else range(len(names))
    columns = [body[:, i].tolist() if body.dtype == object else body[:, i] for i in positions]
    facts: dict[str, Any] = {"header": header, "separator": separator, "notes": notes}
    return Table.of(path, [names[i] for i in positions], columns, rows[kept], **facts)
