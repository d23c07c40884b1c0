"""One table, or a table for each split, as a labelled data set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.errors import UsageError
from . import columns, groups, tabular
from .arrays import Medium
from .cache import hash_files
from .labels import in_order
from .preprocessing import Column, Preprocessing
from .readers.folders import file_order
from .readers.npz import Part
from .readers.tables import Table, key, read_table
from .reading import Reading


def read_for(path: Path, trained: Preprocessing | None, *labels: str | None) -> Table:
    """Labels, categories and texts are read as they are written, so that 007 stays 007."""
    names = {name for tier in columns.LABELS for name in tier} | {key(name) for name in labels if name}
    if trained is not None:
        names |= {key(trained.label_column), *(key(c["name"]) for c in trained.columns if c["kind"] != "number")}
    return read_table(path, names.__contains__)


def read_tables(paths: Sequence[Path], reading: Reading) -> tuple[Medium, list[Part], dict[str, Any]]:
    """The medium, the splits, and the further fields of `Found`."""
    trained, notes = reading.trained, []
    tables = [read_for(path, trained, reading.label_column) for path in paths]
    if len(tables) == 3:  # the harness sets its own validation data aside
        second = tables[1].frame.rename(columns=lambda name: tables[0].names.get(key(name), name))
        tables[:2] = [replace(tables[0], frame=pd.concat([tables[0].frame, second]))]
    label = None
    if reading.labelled and len(tables) == 1 and trained is not None and groups.is_worksheet(tables[0]):
        return _from_worksheet(tables[0], trained)
    if reading.labelled:
        usual = None if trained is None else trained.label_column or "label"
        label = columns.label_column(tables[0], reading.label_column, usual)
        notes.append(f"The label is the column {label}.")
    taken: tuple[str, ...] = (label or "",)
    if len(tables) == 1 and reading.labelled and (split := columns.tested_rows(tables[0])):
        taken, tables = (*taken, split[0]), [tables[0][~split[1]], tables[0][split[1]]]
        notes.append(f"The split is in the column {split[0]}.")
    parts = [_labelled(table, label and columns.label_column(table, None, label), notes) for table in tables]
    if trained is None:
        layout = columns.layout(parts[0].inputs, taken, reading.medium)
        notes += _remarks(layout)
    else:
        layout = columns.Layout({column["name"]: column["kind"] for column in trained.columns}, {})
    kinds = list(layout.features.values())
    medium: Medium = trained.medium if trained else "text" if set(kinds) == {"text"} else "table"
    if trained is None and kinds in (["image"], ["audio"]):
        medium = "image" if kinds == ["image"] else "audio"
    if medium in ("image", "audio"):
        named = (Column(name=name, kind=medium, width=1) for name in layout.features)
        parts = [_as_files(part, trained or Preprocessing(medium, (), columns=tuple(named))) for part in parts]
    return medium, parts, {"label_column": label, "layout": layout, "notes": notes}


def _from_worksheet(table: Table, trained: Preprocessing) -> tuple[Medium, list[Part], dict[str, Any]]:
    labels, notes = groups.spread(table)
    index, names = pd.factorize(labels[labels != ""])
    part = groups.from_arrays(Part(table[labels != ""], names.tolist(), index))
    if isinstance(part.inputs, np.ndarray):
        return trained.medium, [part], {"notes": notes}
    own = [name for name in table.frame if key(name) not in groups.COLUMNS]
    part = replace(part, inputs=replace(part.inputs, frame=part.inputs.frame[own]))
    layout = columns.Layout({column["name"]: column["kind"] for column in trained.columns}, {})
    part = _as_files(part, trained) if trained.medium in ("image", "audio") else part
    return trained.medium, [part], {"layout": layout, "notes": notes}


def _labelled(table: Table, label: str | None, notes: list[str]) -> Part:
    if label is None:
        return Part(table, [table.path.stem], np.zeros(len(table), np.int64))
    labels = columns.labels(table, label)
    empty = labels == ""
    if empty.all():
        raise UsageError(f"No row of {table.path} has a label in its column {label}. Fill it in.")
    if empty.any():
        notes.append(f"Left out: {empty.sum():,} row(s) without a label, such as {table.place(int(empty.argmax()))}.")
        table, labels = table[~empty], labels[~empty]
    index, names = pd.factorize(labels)
    return Part(table, names.tolist(), index)


def _as_files(part: Part, made: Preprocessing) -> Part:
    """In the order that the same files have in a folder of classes."""
    files, names = tabular.files_in(part.inputs, made), in_order(part.names)
    missing = [row for row, file in enumerate(files) if not file.is_file()]
    if missing:
        raise UsageError(
            f"{files[missing[0]]}, which {part.inputs.place(missing[0])} names, is no file ({len(missing):,} in all). "
            "A path must be whole, or start from the table's folder."
        )
    place = {name: i for i, name in enumerate(names)}
    index = np.array([place[name] for name in part.names])[part.index]
    order = sorted(range(len(files)), key=lambda row: (index[row], file_order(files[row])))
    return Part([files[row] for row in order], names, index[order])


def _remarks(layout: columns.Layout) -> Iterator[str]:
    def some(names: Sequence[str]) -> str:
        return ", ".join(names[:6]) + (f" and {len(names) - 6:,} more" if names[6:] else "")

    kinds = dict.fromkeys(layout.features.values())
    groups = [f"{kind}: {some([name for name, own in layout.features.items() if own == kind])}" for kind in kinds]
    yield f"The features are, by kind, {'; '.join(groups)}."
    if len(layout.features) > 1 and (files := [kind for kind in kinds if kind in ("image", "audio", "text")]):
        yield f"With scenario.medium={files[0]}, only that kind would be learned from."
    if layout.left_out:
        yield f"Left out: the column(s) {some([f'{name} ({reason})' for name, reason in layout.left_out.items()])}."


def content_of(part: Part, layout: columns.Layout) -> Iterator[bytes]:
    """The bytes that a hash of the split covers, whatever format it was saved in."""
    table = part.inputs
    for name, kind in layout.features.items():
        if key(name) not in table.names:  # a text under another heading
            yield repr(table.frame.to_numpy().tolist()).encode()
        elif kind in ("image", "audio"):
            yield hash_files(table.files(name)).encode()
        else:
            yield (
                table.numbers(name)[0].astype(np.float32).tobytes()
                if kind == "number"
                else ascii(table.texts(name).tolist()).encode()
            )
    yield part.index.tobytes()
