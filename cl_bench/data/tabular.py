"""From the rows of a table to numbers: gaps filled, categories one-hot, and text and files through their encoders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.errors import UsageError
from .arrays import Array, Medium
from .columns import MAX_CATEGORIES, Layout, kind_of
from .preprocessing import NOUN, Column, Faults, Preprocessing
from .readers import audio
from .readers.cells import GAPS
from .readers.tables import Table, key
from .texts import encode_texts, load_text_encoder

THUMBNAIL = (3, 16, 16)  # an image beside other features, if no encoder reads it


def _categories(table: Table, name: str) -> Array:
    cells = table.texts(name)
    return cells.map({cell: key(cell) for cell in cells.unique()}).to_numpy(object)


def fit(table: Table, layout: Layout, encoder: str | None, image_size: int | None) -> Preprocessing:
    """The preprocessing that `table`, the training rows, calls for."""
    kinds = set(layout.features.values())
    made = Preprocessing("text" if kinds == {"text"} else "table", ())
    if "text" in kinds:
        model = load_text_encoder(encoder)
        made = replace(made, encoder=model.name, encoder_hash=model.hash, encoder_settings=model.settings)
    elif "image" in kinds and encoder is not None:
        made = replace(Preprocessing.for_encoder(encoder, image_size), medium="table")
    elif encoder is not None:
        raise UsageError(f"scenario.encoder is for images or text, which {table.path} does not hold. Leave it out.")
    columns = []
    for name, kind in layout.features.items():
        column = Column(name=name, kind=kind, width=1)
        if kind == "number":
            values = table.numbers(name)[0]
            column["fill"] = float(np.median(known)) if len(known := values[np.isfinite(values)]) else 0.0
        elif kind == "category":
            cells = _categories(table, name)
            names, counts = np.unique(cells[~np.isin(cells, GAPS[:3])].astype(str), return_counts=True)
            column |= {"categories": names[np.argsort(-counts, kind="stable")][:MAX_CATEGORIES].tolist(), "fill": 0.0}
        else:
            pixels = (3, image_size, image_size) if image_size else THUMBNAIL
            column["shape"] = audio.SHAPE if kind == "audio" else made.shape or pixels
            column["width"] = raw_column(table[:1], column, made).shape[1]
        columns.append(column)
    return replace(made, shape=(sum(column["width"] for column in columns),), columns=tuple(columns))


def _note(table: Table, wrong: Array, message: str, name: str, faults: Faults | None) -> None:
    for row in np.flatnonzero(wrong).tolist():
        fault = f"In {table.place(row)}, {name} is {str(table.column(name).iloc[row])[:60]!r}, {message}."
        if faults is None:
            raise UsageError(f"{fault} Correct it, or leave the cell empty.")
        faults.setdefault(row, fault)


def raw_column(
    table: Table, column: Column, made: Preprocessing, cache: bool = False, faults: Faults | None = None
) -> Array:
    name, kind = column["name"], column["kind"]
    if kind == "number":
        values, wrong = table.numbers(name)
        _note(table, wrong, "which is no number", name, faults)
        _note(table, np.abs(values) > np.finfo(np.float32).max, "which is too large", name, faults)
        return values[:, None]
    if kind == "category":
        index = dict.fromkeys(GAPS[:3], np.nan) | {category: i for i, category in enumerate(column["categories"])}
        return np.array([index.get(cell, -1) for cell in _categories(table, name)], np.float64)[:, None]
    if kind == "text":
        return encode_texts(table.texts(name).tolist(), made, cache=cache)
    encoded = kind == "image" and made.normalization is not None
    medium: Medium = "image" if kind == "image" else "audio"
    reader = replace(made.unscaled(), medium=medium, shape=column["shape"], whole=True)
    x = (reader if encoded else replace(reader, encoder=None)).files(table.files(name), cache=cache, faults=faults)
    return np.asarray(x).reshape(len(table), -1)


def raw(table: Table, made: Preprocessing, *, cache: bool = False, faults: Faults | None = None) -> Array:
    """The columns in the order of training, with NaN for a gap, and -1 for a category that training did not have."""
    columns = matched(table, made)
    x = np.empty((len(table), made.shape[0]), np.float32 if made.medium == "text" else np.float64, order="F")
    for column, start in zip(columns, np.cumsum([0, *(column["width"] for column in columns)]), strict=False):
        x[:, start : start + column["width"]] = raw_column(table, column, made, cache, faults)
    return x


def matched(table: Table, made: Preprocessing) -> Sequence[Column]:
    if not made.columns:  # the model was trained on arrays, whose features have no names
        names = [n for n in table.frame.columns if key(n) not in ("label", "y") and kind_of(table, n) == "number"]
        if len(names) != made.shape[0]:
            raise UsageError(f"{table.path} has {len(names)} columns of numbers, and this run takes {made.shape[0]}.")
        return [Column(name=name, kind="number", width=1) for name in names]
    missing = [column["name"] for column in made.columns if key(column["name"]) not in table.names]
    if missing and made.medium == "text" and len(made.columns) == 1:
        texts = [name for name in table.frame.columns if kind_of(table, name) == "text"]
        if len(texts) == 1:
            return [Column(**{**made.columns[0], "name": texts[0]})]
    if missing:
        raise UsageError(
            f"{table.path} lacks the column {missing[0]!r}, which the model was trained on"
            + (f", and {len(missing) - 1} more" if missing[1:] else "")
            + f". It has {table.outline}."
        )
    return made.columns


def files_in(table: Table, made: Preprocessing) -> list[Path]:
    """The images or sounds that a table names, for a model of those alone."""
    names = [name for name in table.frame.columns if kind_of(table, name) == made.medium]
    usual = [column["name"] for column in made.columns if key(column["name"]) in table.names]
    if not usual and len(names) != 1:
        raise UsageError(f"This run is on {NOUN[made.medium]}, and {table.path} needs one column with their paths.")
    return table.files((usual or names)[0])
