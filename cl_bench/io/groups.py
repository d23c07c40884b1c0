"""`groups.csv`, once a person has labelled some of its rows: each label spreads to the rest of its group."""

import json
import os
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..common.files import hash_files, read_file
from ..common.wording import some
from .arrays import read_splits
from .cells import Notation, key, numbers, text
from .label_columns import read_labels
from .labels import check_spelling, in_order
from .media import Array
from .options import ReadOptions
from .table import Table
from .table_files import read_table

FILE = "groups.csv"
SOURCES = "sources.json"
"""The hash of each file that the rows point to, by its path from the folder of `groups.csv`."""
COLUMNS = ("group", "novelty", "ask", "label")
GIVEN, PATH = " (given)", " (path)"
"""What ends the heading of a user's column that is named like one of ours, and that of the files that one names."""


def is_worksheet(table: Table) -> bool:
    return all(table.find(name) is not None for name in COLUMNS)


def has_answers(path: Path) -> bool:
    table = read_table(path, ReadOptions(header=True))
    return table.find("label") is not None and any(table.texts("label"))


def read_worksheet(table: Table) -> tuple[Any, list[str], list[str]]:
    """The samples that get a label, their labels, and what to tell the user."""
    labels, notes = _spread(table)
    table = table[np.array([bool(label) for label in labels])]
    ours = {table.find(name) for name in COLUMNS}
    own = [name for i, name in enumerate(table.names) if i not in ours and name + PATH not in table.names]
    table = table.keeping({name: name.removesuffix(GIVEN).removesuffix(PATH) for name in own})
    points_into_array = set(map(key, table.names)) == {"path", "row"}
    _check_sources(table, warn=points_into_array)
    return _from_array(table) if points_into_array else table, list(filter(None, labels)), notes


def _spread(table: Table) -> tuple[list[str], list[str]]:
    """A label for each row, which is empty if it gets none. A row keeps a label of its own."""
    own, groups = read_labels(table, ["label"]), read_labels(table, ["group"])
    if not any(own):
        raise UsageError(f"No row of {table.path} has a label. Fill in the column label where ask is 1, and save it.")
    given: dict[str, set[str]] = {}
    for group, label in zip(groups, own, strict=True):
        if group and label:
            given.setdefault(group, set()).add(label)
    check_spelling(in_order(filter(None, own)))
    if mixed := [group for group, labels in given.items() if len(labels) > 1]:
        warnings.warn(f"The group(s) {some(mixed)} have rows with different labels, so they spread none.", stacklevel=1)
    of_group = {group: min(labels) for group, labels in given.items() if len(labels) == 1}
    labels = [label or of_group.get(group, "") for group, label in zip(groups, own, strict=True)]
    counts = Counter(filter(None, labels))
    silent = sum(1 for group, label in zip(groups, labels, strict=True) if group and not label)
    left_out = len(labels) - counts.total()
    shares = ", ".join(f"{name} got {counts[name]:,}" for name in in_order(counts))
    return labels, [
        f"{sum(map(bool, own)):,} labels spread to {counts.total():,} samples: {shares}.",
        f"Left out: {left_out:,} samples, of which {silent:,} are in groups without a label, and "
        f"{left_out - silent:,} looked known or were dropped.",
        "The figures on this data are against the spread labels. To measure it on true ones, use evaluate.",
    ]


def _check_sources(table: Table, *, warn: bool) -> None:
    """The labels are for the samples that `discover` saw."""
    path = table.path.with_name(SOURCES)
    if not path.exists():
        if warn:
            warnings.warn(
                f"{path} is gone, so the samples cannot be checked to be those that were grouped.", stacklevel=1
            )
        return
    try:
        hashes = dict(json.loads(read_file(path)))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is damaged, so the samples cannot be checked. Run discover again.") from error
    named = {cell for name in table.names for cell in table.texts(name)} if hashes else set()
    for name, expected in hashes.items():
        file = path.parent / name
        if text(name) in named and file.is_file() and hash_files([file]) != expected:
            raise UsageError(
                f"{os.path.normpath(file)} has changed since discover read it, so the labels in {table.path} are for "
                "other samples. Put the old file back, or run discover again."
            )


def _from_array(table: Table) -> Array:
    path, rows = table[:1].files("path")[0], numbers(table.column("row"), Notation("thousands", "thousands"))
    if not path.is_file():
        raise UsageError(f"{path}, which {table.path} names, is no file. Put it back there.")
    x = np.concatenate([split.inputs for split in read_splits(path, labelled=False)])
    if not np.isin(rows, np.arange(len(x))).all():
        raise UsageError(f"The column row of {table.path} names samples that {path} does not have. Run discover again.")
    return np.asarray(x[rows.astype(np.int64)])
