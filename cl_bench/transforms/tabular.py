"""Tables: gaps filled, categories one-hot, and text and files through their encoders."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ..common.errors import UsageError
from ..common.wording import some
from ..encoders import spectrogram
from ..encoders.frozen import AUTO, load_text_encoder
from ..io import photos
from ..io.cells import Notation, key
from ..io.dataset import RawDataset
from ..io.labelled_tables import existing_files
from ..io.media import FEWEST_ROWS, NOUN, Array, Medium
from ..io.options import ReadOptions
from ..io.schema import MAX_CATEGORIES, Column
from ..io.table import Table
from . import scaling
from .base import S, in_chunks
from .media import transform_class
from .numeric_columns import read_schema_numbers
from .sample_errors import SampleErrors
from .settings import FittedColumn, TransformSettings
from .vector import VectorTransform

THUMBNAIL = (3, 16, 16)  # an image beside other features, if no encoder reads it
NEW_CATEGORY = -1


def category_key(cell: str) -> str:
    """1.0 is 1, as in a column of codes that pandas wrote."""
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", key(cell))


def _codes(categories: Sequence[str], notation: Notation) -> dict[str, float]:
    """The index of each category. A spreadsheet takes the zeros off 010, so 10 stands for it unless it is another."""
    bare = {str(int(name)): i for i, name in enumerate(categories) if re.fullmatch(r"0[0-9]{1,17}", name)}
    exact = {category_key(name): i for i, name in reversed(list(enumerate(categories)))}
    return {**bare, **dict.fromkeys(("", *notation.gaps), math.nan), **exact}


class TableTransform(VectorTransform):
    """Its raw form has a value for each number, an index for each category, and the features of each text or file."""

    def __init__(self, settings: TransformSettings) -> None:
        super().__init__(settings)
        assert settings.schema is not None
        self._schema, columns = settings.schema, settings.columns
        self._starts = np.cumsum([0, *(column["width"] for column in columns)])
        self._numeric = [
            start for column, start in zip(columns, self._starts, strict=False) if column["kind"] == "number"
        ]
        self._others = [i for i, column in enumerate(columns) if column["kind"] != "number"]
        self.codes = {
            i: _codes(column["categories"], self._schema.features[i].notation)
            for i, column in enumerate(columns)
            if "categories" in column
        }
        self._cells = [*self._numeric, *(self._starts[i] for i in self.codes)]
        added = set(settings.added)
        features = [
            (start + i, column.get("fill", math.nan), code)
            for at, (column, start) in enumerate(zip(columns, self._starts, strict=False))
            for i in range(column["width"])
            for code in (range(len(column["categories"])) if "categories" in column else [math.nan])
            if (at, code) not in added
        ]
        features += [(self._starts[at], columns[at]["fill"], code) for at, code in settings.added]
        # For each feature: the raw column that it reads, what fills a gap there, and the category that it stands for.
        source, self.fill, self.code = torch.from_numpy(np.array(features, np.float64).reshape(-1, 3).T.copy())
        self.source, self.plain = source.long(), self.code.isnan()

    @classmethod
    def fit(cls, blank: S, datasets: Sequence[RawDataset], options: ReadOptions) -> S:
        first, schema = datasets[0], blank.schema
        if schema is None:
            raise UsageError(f"scenario.medium is {blank.medium}, and {first.origin} is no table. Leave it out.")
        table, kinds, settings = first.training_inputs, {column.kind for column in schema.features}, blank
        if "text" in kinds:
            names = [column.name for column in schema.features if column.kind == "text"]
            texts = [text for one in datasets for name in names for text in one.training_inputs.texts(name)]
            settings = replace(blank, whole=True).with_encoder(load_text_encoder(options.encoder, texts))
        elif "image" in kinds:
            name = next(column.name for column in schema.features if column.kind == "image")
            photographs = photos.survey(existing_files(table[:100], name))[2]
            settings = blank.with_encoder_for(options, photographs=photographs)
        elif options.encoder not in (None, AUTO):
            raise UsageError(f"scenario.encoder is for images or text, which {table.path} does not hold. Leave it out.")
        columns = tuple(_fit_column(table, column, settings, options.image_size) for column in schema.features)
        settings = replace(settings, shape=(sum(column["width"] for column in columns),), columns=columns)
        if all(column.get("categories") == [] for column in columns):
            raise UsageError(f"{table.path} has only categories, and none that {FEWEST_ROWS} rows share. Add rows.")
        if settings.medium == "text":
            return settings
        transform = cls(settings)
        sample = transform.decode(table[:: max(1, len(table) // 2000)], cache=True, errors=None)
        return replace(settings, offset=scaling.offset_of(in_chunks(transform.features, sample.astype(np.float64))))

    def features(self, raw: Tensor) -> Tensor:
        values = raw[:, self.source]
        values = torch.where(values.isnan(), self.fill, values)
        return torch.where(self.plain, values, (values == self.code).double())

    def features_by_column(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for feature, at in enumerate(np.searchsorted(self._starts, self.source.numpy(), "right") - 1):
            columns.setdefault(self.settings.columns[at]["name"], []).append(feature)
        return columns

    def nearest_possible(self, x: Array) -> Array:
        """Each has just one category in a column."""
        settings, x, columns = self.settings, x.copy(), self.features_by_column()
        centre, scale = np.array(settings.centre), np.array(settings.scale)
        for own in filter(None, (columns.get(settings.columns[at]["name"]) for at in self.codes)):
            chosen = (x[:, own] * scale[own] + centre[own]).argmax(1)
            x[:, own] = (np.eye(len(own))[chosen] - centre[own]) / settings.factors[own]
        return x

    def raw_of(self, features: Array) -> Array:
        raw, code = np.zeros((len(features), self.settings.shape[0])), self.code.numpy()
        np.add.at(raw.T, self.source.numpy(), np.where(np.isnan(code), features, code * (np.abs(features - 1) < 0.1)).T)
        return raw

    def decode(self, table: Table, cache: bool, errors: SampleErrors | None) -> Array:
        """The raw form, with NaN for a gap."""
        raw = self._raw(table, cache, errors)
        if errors is not None:
            errors.blank.update(np.flatnonzero(self._is_empty(table, raw)).tolist())
        return raw

    def _is_empty(self, table: Table, raw: Array) -> Array:
        """Which rows have nothing but gaps."""
        empty = np.isnan(raw[:, self._cells]).all(1)
        if self._others and empty.any():
            for name, column in zip(self._schema.headings_in(table), self._schema.features, strict=True):
                if column.kind not in ("number", "category"):
                    empty &= np.array([not cell for cell in table.texts(name)])
        return np.asarray(empty)

    def serve(self, given: Tensor) -> tuple[Tensor, Tensor]:
        return self(given), given.isnan().all(1)

    def with_new_values(self, settings: S, datasets: Sequence[RawDataset]) -> S:
        columns, added = list(settings.columns), list(settings.added)
        tables = [dataset.training_inputs for dataset in datasets if isinstance(dataset.splits[0].inputs, Table)]
        for at, codes in self.codes.items():
            cells = (cell for table in tables for cell in table.texts(self._schema.headings_in(table)[at]))
            known = columns[at]["categories"]
            new = [name for name in _by_frequency(cells) if name not in codes][:MAX_CATEGORIES]
            added += [(at, len(known) + i) for i in range(len(new))]
            columns[at] = columns[at] | {"categories": [*known, *new]}
        zeros = (0.0,) * (len(added) - len(settings.added))
        centre, scale, offset = (
            part and (*part, *zeros) for part in (settings.centre, settings.scale, settings.offset)
        )
        return replace(settings, columns=tuple(columns), added=tuple(added), centre=centre, scale=scale, offset=offset)

    def _raw(self, table: Table, cache: bool, errors: SampleErrors | None) -> Array:
        values = read_schema_numbers(table, self._schema, errors)
        if not self._others:
            return values
        exact = self._numeric or self.codes
        raw, names = (
            np.empty((len(table), self._starts[-1]), np.float64 if exact else np.float32),
            self._schema.headings_in(table),
        )
        raw[:, self._numeric] = values
        for i in self._others:
            part = slice(self._starts[i], self._starts[i + 1])
            if i in self.codes:
                raw[:, part] = self._categories(table, names[i], i, errors)[:, None]
            else:
                raw[:, part] = _embedded(table, names[i], self.settings.columns[i], self.settings, cache, errors)
        return raw

    def _categories(self, table: Table, name: str, index: int, errors: SampleErrors | None) -> Array:
        cells, codes = table.texts(name), self.codes[index]
        known = {cell: codes.get(category_key(cell), NEW_CATEGORY) for cell in dict.fromkeys(cells)}
        new = [repr(cell[:40]) for cell, code in known.items() if code == NEW_CATEGORY]
        if new and errors is not None and len(self.settings.columns[index]["categories"]) < MAX_CATEGORIES:
            errors.remarks.append(f"In {name}, the rare or new category {some(new, 3)} counts as none.")
        return np.array([known[cell] for cell in cells], np.float64)

    def summary(self) -> str:
        return NOUN[self.settings.medium]

    def remarks(self, dataset: RawDataset) -> Iterator[str]:
        gaps, new = Counter[str](), Counter[str]()
        for table in (split.inputs for split in dataset.splits if isinstance(split.inputs, Table)):
            for i, (name, column) in enumerate(
                zip(self._schema.headings_in(table), self._schema.features, strict=True)
            ):
                if column.kind == "number":
                    gaps[name] += int(np.isnan(table.numbers(name, column.notation)).sum())
                elif column.kind == "category":
                    codes = self._categories(table, name, i, None)
                    gaps[name] += int(np.isnan(codes).sum())
                    new[name] += int((codes == NEW_CATEGORY).sum())
        if gaps.total():
            yield f"{gaps.total():,} empty cell(s) are filled from the training data, in {some(list(+gaps), 4)}."
        if new.total():
            yield f"{new.total():,} cell(s) hold a rare or new category, and count as none, in {some(list(+new), 4)}."

    def describe_input(self) -> str:
        order = "It holds the columns in the order of the metadata's `columns`, with NaN for a gap."
        return f"{super().describe_input()} {order}"


class TextTransform(TableTransform):
    """A table of nothing but text."""

    takes_strings = True


def _by_frequency(cells: Iterable[str]) -> list[str]:
    """The categories, the most frequent first. A rare value would tell of single rows, and is none."""
    counts = Counter[str]()
    for cell, count in Counter(filter(None, cells)).items():
        counts[category_key(cell)] += count
    return sorted((name for name in counts if counts[name] >= FEWEST_ROWS), key=lambda name: (-counts[name], name))


def _fit_column(table: Table, column: Column, settings: TransformSettings, image_size: int | None) -> FittedColumn:
    name, kind, notation = column
    fitted = FittedColumn(name=name, kind=kind, width=1)
    if kind == "number":
        values = table.numbers(name, notation)
        fitted["fill"] = float(np.median(known)) if len(known := values[np.isfinite(values)]) else 0.0
    elif kind == "category":
        fitted |= {"categories": _by_frequency(table.texts(name))[:MAX_CATEGORIES], "fill": 0.0}
    else:
        pixels = settings.shape or ((3, image_size, image_size) if image_size else THUMBNAIL)
        fitted["shape"] = spectrogram.SHAPE if kind == "audio" else pixels
        fitted["width"] = _embedded(table[:1], name, fitted, settings, False, None).shape[1]
    if kind == "text":
        fitted["counts"] = load_text_encoder(settings.encoder).counts
    return fitted


def _embedded(
    table: Table, name: str, column: FittedColumn, settings: TransformSettings, cache: bool, errors: SampleErrors | None
) -> Array:
    """The features of a column of texts or of files."""
    if column["kind"] == "text":
        encoder = load_text_encoder(settings.encoder)
        settings.check_weights(encoder)
        return encoder.encode_all(table.texts(name), cache=cache, whole=settings.whole)
    medium = cast(Medium, column["kind"])
    encoded = medium == "image" and settings.normalization is not None
    own = replace(settings.unscaled(), medium=medium, shape=column["shape"], whole=True, blanks=True)
    transform = transform_class(medium)(own if encoded else replace(own, encoder=None))
    files = existing_files(table, name) if errors is None else table.files(name)
    return np.asarray(transform.convert(files, table.path, cache=cache, errors=errors)).reshape(len(table), -1)
