"""A table whose labels are in a file of their own, as in stream.data and stream.labels, or X_train and y_train."""

import re
from dataclasses import replace
from pathlib import Path

from ..common.errors import UsageError
from .table import Table


def labels_beside(path: Path) -> Path | None:
    by_letter = re.sub(r"(?i)(?<![a-z0-9])x(?![a-z0-9])", "y", path.stem) + path.suffix
    names = (f"{path.stem}.labels", f"{path.stem}_labels{path.suffix}", by_letter)
    return next((path.with_name(name) for name in names if name != path.name and path.with_name(name).is_file()), None)


def with_labels(table: Table, labels: Table, heading: str) -> Table:
    """The two are matched row by row, so an id before the labels must be the table's first column."""
    *ids, own = labels.names
    if len(labels) != len(table) or any(labels.texts(name) != table.texts(table.names[0]) for name in ids):
        raise UsageError(
            f"{labels.path} does not have one label for each of the {len(table):,} rows of {table.path}, in their "
            f"order.\nPut the labels into that table, as a column called {heading}, and move the other file away."
        )
    notes = [*table.notes, f"The labels of {table.path} are in {labels.path}."]
    return replace(table, names=[*table.names, heading], columns=[*table.columns, labels.column(own)], notes=notes)
