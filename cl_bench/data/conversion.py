"""From samples as a user has them to a model's inputs, by a run's preprocessing."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..common.errors import UsageError
from . import pixels, scaling
from .arrays import Array
from .preprocessing import Faults, Preprocessing
from .readers.npz import check_numeric

if TYPE_CHECKING:
    from .readers.tables import Table


def convert(
    made: Preprocessing, inputs: Any, origin: object, *, cache: bool = False, faults: Faults | None = None
) -> Array:
    """`inputs` is a list of files, an array or a table. With `faults`, a bad sample does not stop the others."""
    if isinstance(inputs, list):
        return made.files(inputs, cache=cache, faults=faults)
    if not isinstance(inputs, np.ndarray):
        return _table(made, inputs, cache, faults)
    if len(inputs):
        check_numeric(inputs, f"x in {origin}")

    def place(row: int) -> str:
        return f"sample {row} of {origin}"

    if made.medium == "series":
        return _series(made, inputs[..., None] if inputs.ndim == 2 else inputs, origin, place, faults)
    if made.medium not in ("image", "audio"):
        flat = inputs.reshape(len(inputs), math.prod(inputs.shape[1:]))
        made.check_shape(flat if flat.shape[1:] == tuple(made.shape) else inputs, origin)
        return _vectors(made, flat, place, faults)
    if inputs.ndim == 2:
        made.check_shape(inputs, origin)
    white = pixels.white_of_each(inputs, made.white)
    _note(white == 0, "has values that are no pixels: scale them to 0..1 or 0..255", place, faults)
    if white.min(initial=1) == 0:
        inputs = np.where(np.expand_dims(white > 0, tuple(range(1, inputs.ndim))), inputs, 0)
    x = pixels.as_pixels(inputs, np.maximum(white, 1), origin)
    if faults is not None:
        faults.blank.update(np.flatnonzero(pixels.blank(x)).tolist())
    return made.arrays(x, origin, cache=cache)


def _note(wrong: Array, message: str, place: Callable[[int], str], faults: Faults | None) -> None:
    for row in np.flatnonzero(wrong).tolist():
        fault = f"The {place(row)} {message}."
        if faults is None:
            raise UsageError(f"{fault} Correct it, or remove it.")
        faults.setdefault(row, fault)


def _table(made: Preprocessing, table: "Table", cache: bool, faults: Faults | None) -> Array:
    from . import tabular

    if made.medium in ("image", "audio"):
        return made.files(tabular.files_in(table, made), cache=cache, faults=faults)
    if made.medium == "series":
        made.check("table", table.path)
    if made.medium == "text" and faults is not None:
        empty = [table.texts(column["name"]) == "" for column in tabular.matched(table, made)]
        faults.blank.update(np.flatnonzero(np.all(empty, 0)).tolist())
    return _vectors(made, tabular.raw(table, made, cache=cache, faults=faults), table.place, faults)


def expansion(made: Preprocessing) -> tuple[Array, Array, Array]:
    """For each feature: the raw column that it reads, what fills a gap there, and the category that it stands for.

    The last two are NaN where there is none.
    """
    features, start = [], 0
    for column in made.columns:
        codes = range(len(column["categories"])) if "categories" in column else [np.nan]
        features += [(start + i, column.get("fill", np.nan), code) for i in range(column["width"]) for code in codes]
        start += column["width"]
    source, fill, code = np.array(features or [(i, np.nan, np.nan) for i in range(made.shape[0])]).T
    return source.astype(np.int64), fill, code


def expanded(made: Preprocessing, raw: Array) -> Iterator[Array]:
    """The features of raw vectors, some rows at a time."""
    source, fill, code = expansion(made)
    for part in np.array_split(raw, max(1, len(raw) * len(source) // 2**21)):
        values = part[:, source]
        values = np.where(np.isnan(values), fill, values)
        yield np.where(np.isnan(code), values, values == code)


def _vectors(made: Preprocessing, raw: Array, place: Callable[[int], str], faults: Faults | None) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        x = np.concatenate([(part - np.array(made.offset or 0)).astype(np.float32) for part in expanded(made, raw)])
        huge = (np.abs(x) > 1e30).any(1)
        _note(np.isnan(x).any(1), "holds NaN", place, faults)
        x = made.standardise(x)
    wrong = huge | ~(np.abs(x) <= made.bound).all(1)
    _note(wrong, "holds a value far beyond all that a measurement can be", place, faults)
    x[wrong] = 0
    return x


def _series(
    made: Preprocessing, raw: Array, origin: object, place: Callable[[int], str], faults: Faults | None
) -> Array:
    from .series import series_features

    made.check_shape(raw, origin)
    assert made.normalization is not None
    mean, deviation = map(np.array, made.normalization)
    with np.errstate(over="ignore", invalid="ignore"):
        x = np.concatenate([((part - mean) / deviation).astype(np.float32) for part in np.array_split(raw, 16)])
    wrong = ~(np.abs(x) <= scaling.FAR).all((1, 2))
    _note(wrong, "holds NaN, or a value far beyond all that a measurement can be", place, faults)
    x[wrong] = 0
    return made.standardise(series_features(x))
