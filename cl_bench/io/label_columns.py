"""Which columns of a table hold the label and the split."""

import re
from collections.abc import Sequence

import numpy as np

from ..common.errors import UsageError
from ..common.wording import listed
from .cells import Nested, Notation, as_list, key, numbers
from .column_kinds import kind_of
from .folders import split_role
from .labels import LABEL_TIERS
from .media import FILE_MEDIA, Array
from .options import ReadOptions
from .schema import MAX_CATEGORIES
from .schema_inference import declared_kinds, heading
from .table import Table

_LIST = re.compile(r"""\[(['"]).*\1, ?['"].*\]""")  # as Python and JSON write one into a CSV file
_SPLITS = ("split", "set", "subset", "partition")


class UnclearLabelError(UsageError):
    """No column is plainly the label."""


def find_label(table: Table, options: ReadOptions, *, guess: bool = True) -> list[str]:
    """One column, or several that are one-hot. Without `guess`, only a heading or the user can say which."""
    chosen = options.label_column
    if chosen is not None and not options.trained:
        return [heading(table, chosen, "scenario.label_column is")]
    if chosen is not None and (position := table.find(chosen)) is not None:
        return [table.names[position]]
    taken = {column.name for column in options.schema.features} if options.schema else {*declared_kinds(table, options)}
    for tier in LABEL_TIERS:
        found = [name for name in table.named(tier) if name not in taken]
        if len(found) > 1:
            raise UsageError(f"In {table.path}, {listed(found)} may each be the label. Set scenario.label_column.")
        if found and not (key(found[0]) == "y" and table.named(["x"])):  # beside x it is a coordinate
            return found
    free = [name for name in table.names if name not in taken and key(name) not in _SPLITS]
    found = _one_hot(table, free) or (_guessed(table, free) if guess and not options.trained else [])
    if not found:
        remedy = "Call it label, or set scenario.label_column."
        if options.trained:
            remedy = f"Call it {chosen or 'label'}."
        elif not table.header:
            remedy = "Set scenario.label_column to its number, from 1."
        raise UnclearLabelError(f"It is not clear which column of {table.path} is the label: {table.outline}. {remedy}")
    return found


def _one_hot(table: Table, names: Sequence[str]) -> list[str]:
    """Columns of 0 and 1 that are headed like a label or, beside only names and ids, any such columns."""
    marked = [name for name in names if re.match(r"(label|class|target)[ .:=-]", key(name))]
    flags, others = {}, []
    for name in marked or names:
        values = numbers(table.column(name), Notation())
        if np.isin(values[~np.isnan(values)], (0, 1)).all():
            flags[name] = values == 1
        else:
            others.append(name)
            if len(others) > 3:
                return []
    rest = (name for name in table.names if name not in flags)
    if len(flags) < 2 or not (marked or any(_kind(table, name) in ("id", "text", *FILE_MEDIA) for name in rest)):
        return []
    return list(flags) if (np.sum(list(flags.values()), 0) == 1).mean() > 0.5 else []


def _kind(table: Table, name: str) -> str:
    return table.declared.get(name) or kind_of(name, table.column(name))


def _guessed(table: Table, names: Sequence[str]) -> list[str]:
    """The only column of categories. Without a header, it is the one of the first and the last that holds classes."""
    categories = [name for name in names if _kind(table, name) == "category"]
    if table.declared and table.names[-1] in categories:  # as ARFF has it
        return [table.names[-1]]
    choices = [categories]
    if not table.header:
        ends = [name for name in (table.names[0], table.names[-1]) if name in names]
        few = [name for name in ends if len(set(table.texts(name))) <= min(MAX_CATEGORIES, len(table) / 5)]
        choices = [[name for name in ends if name in categories], few, categories]
    elif len(names) == 2 and not categories:  # a file and a number
        kinds = {_kind(table, name): name for name in names}
        choices = [[kinds["number"]] if "number" in kinds and not FILE_MEDIA.isdisjoint(kinds) else []]
    found = next(filter(None, choices), [])
    return found if len(found) == 1 else []


def read_labels(table: Table, names: Sequence[str]) -> list[str]:
    """The label of each row, or the empty text. 1.0 is 1 if all are whole numbers, as pandas writes them."""
    if len(names) > 1:
        flags = np.stack([numbers(table.column(name), Notation()) == 1 for name in names], 1)
        if len(several := np.flatnonzero(flags.sum(1) > 1)):
            raise UsageError(f"There are two labels in {table.place(several[0])}. Give each sample one.")
        classes = [re.sub(r"(?i)^(label|class|target)[ _.:=-]+(?=.)", "", name) for name in names]
        return [classes[row.argmax()] if row.any() else "" for row in flags]
    cells = table.texts(names[0])
    if table.declared.get(names[0]) == "label":
        return cells
    for cell in (c for c in set(as_list(table.column(names[0]))) if isinstance(c, Nested) or _LIST.fullmatch(str(c))):
        raise UsageError(f"In {table.path}, a label is {cell[:60]}. A sample has one label: give it without a list.")
    # Three zeros may be thousands.
    whole = {cell: re.fullmatch(r"(-?\d+)([.,]00?)?", cell) for cell in set(cells) if cell}
    short = {cell: match[1] for cell, match in whole.items() if match}
    return [short.get(cell, "") for cell in cells] if len(short) == len(whole) else cells


def find_split(table: Table) -> tuple[str, Array] | None:
    """The column that says which split each row is in, and the rows that are for testing."""
    for name in table.named(_SPLITS):
        cells = table.texts(name)
        roles = {cell: split_role(cell) for cell in set(cells)}
        if (tested := tested_rows([roles[cell] for cell in cells])) is not None:
            return name, tested
    return None


def tested_rows(roles: Sequence[str | None]) -> Array | None:
    """Which rows are for testing, if each has a role and they are not all for training."""
    found = set(roles)
    if None in found or "train" not in found or len(found) == 1:
        return None
    return np.asarray(np.array(roles) == ("test" if "test" in found else "val"))
