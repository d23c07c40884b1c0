"""`groups.csv`, once a person has labelled some of its rows: each label spreads to the rest of its group."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.errors import UsageError
from ..common.wording import listed
from . import columns
from .arrays import Array
from .labels import in_order
from .readers.npz import Part, read_inputs, read_parts
from .readers.tables import Table, read_table

FILE = "groups.csv"
COLUMNS = ("group", "novelty", "ask", "label")


def is_worksheet(table: Table) -> bool:
    return all(name in table.names for name in COLUMNS)


def has_answers(path: Path) -> bool:
    table = read_table(path, lambda _: True)
    return "label" in table.names and bool((table.texts("label") != "").any())


def spread(table: Table) -> tuple[Array, list[str]]:
    """A label for each row, empty where it gets none; and what to tell the user. A row keeps a label of its own."""
    own, groups = columns.labels(table, "label"), columns.labels(table, "group")
    if not (own != "").any():
        raise UsageError(f"No row of {table.path} has a label. Fill in the column label where ask is 1, and save it.")
    given = pd.DataFrame({"group": groups, "label": own})[(own != "") & (groups != "")].drop_duplicates()
    mixed = given["group"][given["group"].duplicated()].unique().tolist()
    if mixed:
        warnings.warn(
            f"The group(s) {listed(mixed[:8])} have rows with different labels, so they spread no label.",
            stacklevel=1,
        )
    of_group = given[~given["group"].isin(mixed)].set_index("group")["label"]
    labels = np.where(own != "", own, pd.Series(groups).map(of_group).fillna("").to_numpy(object))
    counts, silent = pd.Series(labels[labels != ""]).value_counts(), (labels == "") & (groups != "")
    return labels, [
        f"{(own != '').sum():,} labels spread to {(labels != '').sum():,} samples: "
        + ", ".join(f"{name} got {counts[name]:,}" for name in in_order(counts.index))
        + ".",
        f"Left out: {(labels == '').sum():,} samples, of which {silent.sum():,} are in groups without a label, and "
        f"{(labels == '').sum() - silent.sum():,} looked known.",
        "The figures on this data are against the spread labels. To measure it on true ones, use evaluate.",
    ]


def from_arrays(part: Part) -> Part:
    """The samples themselves, if the rows only point into an array's file."""
    table = part.inputs
    if set(table.names) != {"path", "row", *COLUMNS}:
        return part
    path, (rows, _) = table[:1].files("path")[0], table.numbers("row")
    if not path.is_file():
        raise UsageError(f"{path}, which {table.path} names, is no file. Put it back there.")
    x = (
        read_inputs(path)
        if path.suffix.lower() == ".npy"
        else np.concatenate([p.inputs for p in read_parts(path, labelled=False)])
    )
    if not np.isin(rows, np.arange(len(x))).all():
        raise UsageError(f"The column row of {table.path} names samples that {path} does not have. Run discover again.")
    return Part(x[rows.astype(np.int64)], part.names, part.index)
