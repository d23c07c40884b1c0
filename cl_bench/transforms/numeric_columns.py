"""The number columns of a table as one array, with each cell that cannot be read named."""

from collections.abc import Sequence

import numpy as np

from ..common.errors import UsageError
from ..io.cells import Notation, as_list, key, parse, text
from ..io.column_kinds import is_named_as_id
from ..io.media import Array
from ..io.notation import survey_numbers
from ..io.schema import Schema
from ..io.table import Table
from .sample_errors import SampleErrors, report

_LARGEST = float(np.finfo(np.float32).max)


def _why_unread(cell: object, notation: Notation) -> str:
    """The end of a sentence about a cell that was read as infinity."""
    number = parse(cell)
    if number is None or np.isinf(number.value):
        return "which is no number"
    if number.unit not in ("", "%", notation.unit):
        return f"and the training data had {f'the unit {notation.unit}' if notation.unit else 'no unit'}"
    return "which may have decimals or a thousands separator, and the training data does not tell"


def read_numbers(table: Table, columns: Sequence[tuple[str, Notation]], errors: SampleErrors | None) -> Array:
    """float64 (rows, columns), with NaN for a gap. `columns` has each one's heading and notation."""
    x = np.array([table.numbers(name, notation) for name, notation in columns]).reshape(-1, len(table)).T
    wrong = np.abs(x) > _LARGEST
    for row in np.flatnonzero(wrong.any(1)).tolist():
        at = int(wrong[row].argmax())
        name, notation = columns[at]
        cell = as_list(table.column(name)[row : row + 1])[0]
        fault = _why_unread(cell, notation) if np.isinf(x[row, at]) else "which is too large"
        message = f"In {table.place(row)}, {name} is {text(cell)[:60]!r}, {fault}."
        report(errors, row, message, "Correct it, or leave the cell empty.")
    x[wrong] = np.nan
    return x


def read_schema_numbers(table: Table, schema: Schema, errors: SampleErrors | None) -> Array:
    pairs = zip(schema.headings_in(table), schema.features, strict=True)
    return read_numbers(table, [(name, column.notation) for name, column in pairs if column.kind == "number"], errors)


def read_unnamed_numbers(table: Table, count: int, errors: SampleErrors | None) -> Array:
    """For a model that was trained on arrays, whose features have no names: the columns in their order."""
    names = [name for name in table.names if key(name) not in ("label", "y")]
    if len(names) != count:
        first = table[:1]
        names = [name for name in names if not is_named_as_id(name) and not survey_numbers(first.column(name)).words]
    if len(names) != count:
        raise UsageError(f"{table.path} has {len(names)} columns of numbers, and this run takes {count}.")
    return read_numbers(table, [(name, Notation()) for name in names], errors)
