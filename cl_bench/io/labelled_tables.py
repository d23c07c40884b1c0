"""One table, or a table for each split, as a `RawDataset`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.errors import UsageError
from ..common.wording import listed, some
from . import groups
from .cells import is_gap
from .column_kinds import kind_of
from .dataset import RawDataset, RawSplit
from .folders import file_order, role_of_path, split_role
from .label_columns import find_label, find_split, read_labels, tested_rows
from .labels import LABEL_TIERS, in_order
from .media import FILE_MEDIA, NOUN, Medium
from .options import ReadOptions
from .schema import Schema
from .schema_inference import infer_schema, medium_named_by
from .table import Table, stacked


def from_tables(
    name: str, origin: str, by_role: Mapping[str, Table], options: ReadOptions, *, guess: bool = True
) -> RawDataset:
    """`by_role` has the splits in the order train, val, test. Without `guess`, the label must be named."""
    tables, schema = list(by_role.values()), options.schema
    notes = [note for table in tables for note in table.notes]
    if not options.labelled:
        return RawDataset(
            name, origin, options.medium or "table", list(map(RawSplit.unlabelled, tables)), schema, notes=notes
        )
    if options.trained and len(tables) == 1 and groups.is_worksheet(tables[0]):
        table, labels, remarks = groups.read_worksheet(tables[0])
        splits, notes, label = [RawSplit.labelled(table, labels)], notes + remarks, []
    else:
        label = find_label(tables[0], options, guess=guess)
        tables = _with_labels(tables, label, notes)
        if len(tables) == 3:  # the harness sets its own validation data aside
            tables[:2] = [stacked(tables[:2])]
            notes += [note for note in tables[0].notes if note not in notes]
        roles = dict.fromkeys(label, "label")
        if len(tables) == 1 and (split := find_split(tables[0])):
            roles[split[0]], tables = "split", [tables[0][~split[1]], tables[0][split[1]]]
            notes.append(f"The split is in the column {split[0]}.")
        splits = [_labelled(table, _label_in(table, label), notes) for table in tables]
        if not options.trained:
            first = splits[0]
            schema = infer_schema(first.inputs, roles, [first.names[i] for i in first.index.tolist()], options)
            notes += schema.describe()
    medium = options.medium if options.trained and options.medium else _medium_of(schema, options.medium)
    if options.trained and schema is not None and medium not in FILE_MEDIA and isinstance(splits[0].inputs, Table):
        _warn_of_new_columns(splits[0].inputs, schema, label)
    if medium in FILE_MEDIA and isinstance(splits[0].inputs, Table):
        splits = _as_files(splits, schema, medium, notes)
    return RawDataset(name, origin, medium, splits, schema, label[0] if len(label) == 1 else None, notes)


def _medium_of(schema: Schema | None, asked: Medium | None) -> Medium:
    kinds = [column.kind for column in schema.features] if schema else []
    if asked == "series":
        return asked
    return next((medium for medium in FILE_MEDIA if kinds == [medium]), "text" if set(kinds) == {"text"} else "table")


def _warn_of_new_columns(table: Table, schema: Schema, label: Sequence[str]) -> None:
    split = find_split(table)
    if new := [name for name in schema.unknown_in(table) if name not in label and not (split and name == split[0])]:
        warnings.warn(
            f"The model cannot use the new column(s) {some(new)} of {table.path}. To learn from them, start a new run.",
            stacklevel=1,
        )


def _label_in(table: Table, label: Sequence[str]) -> list[str]:
    """The label's columns in another split. A class of a one-hot label may be absent from it."""
    found = [name for name in label if table.find(name) is not None]
    return found if found or len(label) > 1 else table.named(LABEL_TIERS[0])[:1]


def _with_labels(tables: Sequence[Table], label: Sequence[str], notes: list[str]) -> list[Table]:
    """Leave out a test split that has no labels, as that of a contest."""
    first = tables[0]
    kept = [first]
    for table in tables[1:]:
        names = _label_in(table, label) if table.header or len(table.names) == len(first.names) else []
        if names and not all(map(is_gap, set(read_labels(table, names)))):
            kept.append(table)
        else:
            notes.append(f"Left out: {table.path}, which has no labels. Give it to predict.")
    if not first.header:
        notes.append(f"{first.path} has no header, so its columns are counted from 1.")
    one_hot = f"one-hot, in the columns {some(label)}"
    notes.append(f"The label is {one_hot if label[1:] else 'the column ' + label[0].removeprefix('column ')}.")
    return kept


def _labelled(table: Table, label: Sequence[str], notes: list[str]) -> RawSplit:
    labels = read_labels(table, label)
    empty = np.array([not one for one in labels])
    if empty.all():
        raise UsageError(f"No row of {table.path} has a label in its column {listed(label)}. Fill it in.")
    if empty.any():
        notes.append(f"Left out: {empty.sum():,} row(s) without a label, such as {table.place(int(empty.argmax()))}.")
        table, labels = table[~empty], list(filter(None, labels))
    return RawSplit.labelled(table, labels)


def file_column(table: Table, schema: Schema | None, medium: Medium) -> str:
    """The column that names the images or sounds, for a model of those alone."""
    usual = [column.name for column in schema.features if table.find(column.name) is not None] if schema else []
    if usual:
        return usual[0]
    top = table[:200]
    names = [name for name in top.names if kind_of(name, top.column(name)) == medium]
    names = names or [name for name in top.names[:20] if medium_named_by(top, name, thorough=False) == medium]
    if len(names) != 1:
        raise UsageError(f"This run is on {NOUN[medium]}, and {table.path} needs one column with their paths.")
    return names[0]


def existing_files(table: Table, name: str, labels: Sequence[str] | None = None) -> list[Path]:
    files = table.files(name, labels)
    if missing := [row for row, file in enumerate(files) if not os.path.isfile(file)]:  # noqa: PTH113
        raise UsageError(
            f"{table.texts(name)[missing[0]]!r}, which {table.place(missing[0])} names, is no file in or beside that "
            f"table's folder ({len(missing):,} in all).\nPut the files there, or set scenario.columns.{name}=ignore."
        )
    return files


def _as_files(splits: Sequence[RawSplit], schema: Schema | None, medium: Medium, notes: list[str]) -> list[RawSplit]:
    """In the order and the splits that the same files have in a folder of classes."""
    found = []
    for split in splits:
        table, labels = split.inputs, [split.names[i] for i in split.index.tolist()]
        files = existing_files(table, file_column(table, schema, medium), labels)
        found.append(list(zip(labels, files, range(len(files)), strict=True)))
    root = splits[0].inputs.finder.root or splits[0].inputs.path.parent
    roles = [role_of_path(file, root) if not split_role(label) else None for label, file, _ in found[0]]
    if len(found) == 1 and (tested := tested_rows(roles)) is not None:
        found = [[pair for pair, test in zip(found[0], tested, strict=True) if test == wanted] for wanted in (0, 1)]
        notes.append("The split is that of the files' folders.")
    results = []
    for rows, split in zip(found, (splits[0], splits[-1]), strict=False):
        place = {name: i for i, name in enumerate(in_order(row[0] for row in rows))}
        rows.sort(key=lambda row: (place[row[0]], file_order(row[1]), *row))
        result = RawSplit.labelled([row[1] for row in rows], [row[0] for row in rows])
        results.append(replace(result, table=split.inputs[np.array([row[2] for row in rows], np.int64)]))
    return results
