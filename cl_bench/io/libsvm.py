"""The sparse format of LibSVM and SVMlight: a label, and then index:value for each feature that is not 0."""

import gzip
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.errors import UsageError
from . import limits
from .options import ReadOptions
from .table import Table
from .text_files import TextFile

_ROW = re.compile(rb"\s*[-+]?\d[\d.,eE+-]*(\s+qid:\d+)?(\s+\d+:[-+]?[\d.][\d.eE+-]*)+\s*")


def is_libsvm(path: Path) -> bool:
    """It has no ending of its own, so its first rows tell."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            lines = file.read(2**16).removeprefix(b"\xef\xbb\xbf").rpartition(b":")[0].splitlines()
    except (OSError, ValueError, EOFError):
        return False
    rows = [row for line in lines if len((row := line.partition(b"#")[0]).split()) > 1][:5]
    return bool(rows) and all(_ROW.fullmatch(row) or _ROW.fullmatch(row + b":0") for row in rows)


def read_libsvm(path: Path, options: ReadOptions) -> Table:
    from sklearn.datasets import load_svmlight_file

    content = "".join(TextFile(path, options).lines()).encode()
    x, labels = load_svmlight_file(io.BytesIO(content), zero_based=True, multilabel=True)
    if several := [row for row, own in enumerate(labels, 1) if len(own) > 1]:
        raise UsageError(f"Row {several[0]} of {path} has several labels. A sample has one label.")
    used = np.unique(x.indices)
    limits.check_table(len(labels), len(used), path)
    columns = [*x[:, used].T.toarray(), np.array([own[0] if own else np.nan for own in labels])]
    table = Table.of(path, [*(f"feature {i}" for i in used), "label"], columns, 1 + np.arange(len(labels)), sparse=True)
    return _with_zeros(table, (column.name for column in (options.schema.features if options.schema else ())))


def _with_zeros(table: Table, names: Iterable[str]) -> Table:
    missing = [name for name in names if name.startswith("feature ") and table.find(name) is None]
    names, zeros = [*table.names, *missing], [np.zeros(len(table))] * len(missing)
    return replace(table, names=names, columns=[*table.columns, *zeros], declared=dict.fromkeys(names, "number"))


def aligned(tables: Sequence[Table]) -> list[Table]:
    """A feature that one sparse file never names is 0 there."""
    names = dict.fromkeys(name for table in tables if table.sparse for name in table.names)
    return [_with_zeros(table, names) if table.sparse else table for table in tables]
