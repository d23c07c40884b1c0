"""Data frames and arrays that are given in place of a path."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..common.errors import UsageError
from .arrays import from_splits, splits_of
from .cells import text
from .dataset import RawDataset, RawSplit
from .labelled_tables import from_tables
from .media import Medium
from .options import ReadOptions
from .torch_datasets import is_dataset, read_datasets
from .typed_tables import from_frame, plain_cell


def is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_data(value: object) -> bool:
    """True for a frame, an array or a torch data set; for a pair of samples and labels; and for one of data sets."""
    if is_dataset(value) or (isinstance(value, tuple) and len(value) == 2 and all(map(is_dataset, value))):
        return True
    if isinstance(value, tuple) and len(value) == 2:
        return all(isinstance(part, list) or hasattr(part, "__array__") for part in value) and not is_frame(value[1])
    return hasattr(value, "__array__")


class InMemory(str):
    """A `--data` argument that carries its data. As text, it is what messages call it."""

    x: Any
    y: Any
    literal: bool
    """True if, as in scikit-learn, every numeric column of a frame is a feature and the labels stay as they are."""

    @classmethod
    def of(cls, value: Any, *, literal: bool = False) -> Self:
        x, y = value if isinstance(value, tuple) else (value, None)
        argument = cls("the data frame" if is_frame(x) else "the data set" if is_dataset(x) else "the arrays")
        argument.x, argument.y, argument.literal = x, y, literal
        return argument


def are_texts(x: Any) -> bool:
    is_flat = isinstance(x, list | tuple) or getattr(x, "ndim", None) == 1
    return is_flat and len(x) > 0 and all(isinstance(one, str) for one in x)


def _labels(y: Any) -> Any:
    labels = np.asarray(y)
    return np.array([text(plain_cell(one)) for one in labels]) if labels.dtype.kind in "OT" else labels


def _from_datasets(name: str, datasets: list[Any]) -> RawDataset:
    """Those of torchvision name their classes."""
    parts, names = read_datasets(datasets, 1, name), getattr(datasets[0], "classes", None)
    labels = np.unique(np.concatenate([y for _, y in parts]))
    is_named = isinstance(names, list) and labels.dtype.kind == "i" and 0 <= labels[0] <= labels[-1] < len(set(names))
    classes = [text(names[label] if is_named and names else label) for label in labels.tolist()]
    x = parts[0][0]
    medium: Medium = "vector" if x.ndim == 2 else "image" if x.dtype == np.uint8 else "tensor"
    return RawDataset(
        name, name, medium, [RawSplit(x, classes, labels.searchsorted(y)) for x, y in parts], prepared=True
    )


def read_in_memory(argument: InMemory, options: ReadOptions) -> RawDataset:
    if is_dataset(argument.x):
        return _from_datasets(str(argument), [one for one in (argument.x, argument.y) if one is not None])
    name, x, y = str(argument), argument.x, argument.y if options.labelled else None
    if are_texts(x):
        import pandas as pd

        x = pd.DataFrame({"text": list(x)})
        options = replace(options, columns={"text": "text", **options.columns})
    if is_frame(x):
        kinds = dict.fromkeys(x.select_dtypes("number").dropna(axis=1, how="all").columns, "number")
        if y is not None:
            x, options = _with_labels(x, _labels(y), options)
            kinds[options.label_column] = "label"
        table = from_frame(x, Path(name), declared=kinds if argument.literal else {})
        return from_tables(name, name, {"train": table}, options)
    if y is None and options.labelled:
        raise UsageError("An array has no labels. Give the pair (x, y).")
    splits = [RawSplit.unlabelled(np.asarray(x))] if y is None else splits_of(x, _labels(y), None, None, name)
    return from_splits(name, name, splits, options)


def _with_labels(frame: Any, y: Any, options: ReadOptions) -> tuple[Any, ReadOptions]:
    if y.shape not in ((len(frame),), (len(frame), 1)):
        raise UsageError(f"There are {len(frame):,} rows, and y has the shape {y.shape}. Give each row one label.")
    heading = options.label_column or "label"
    while not options.trained and heading in frame.columns:
        heading += "!"
    return frame.reset_index(drop=True).assign(**{heading: y.reshape(-1)}), replace(options, label_column=heading)
