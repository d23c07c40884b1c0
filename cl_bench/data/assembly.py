"""From the splits of a `RawDataset`, once they are a model's inputs, to a data set."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import UsageError
from ..common.files import atomic
from ..common.wording import suggest
from ..io.arrays import check_finite, check_one_shape, pixel_maxima, read_splits, splits_of
from ..io.dataset import RawDataset, RawSplit
from ..io.media import Array
from ..io.options import ReadOptions
from ..io.pixels import as_pixels
from .arrays import ArrayData, Samples, concatenate
from .preprocessing import Preprocessing


def assemble(dataset: RawDataset, inputs: Sequence[Array]) -> ArrayData:
    """`inputs` has the samples of each split in the form that `Samples` holds."""
    classes = dataset.classes
    pairs = zip(inputs, dataset.splits, strict=True)
    splits = [Samples(x, split.labels_among(classes), split.groups) for x, split in pairs]
    train, test = splits if len(splits) == 2 else (splits[0][rows] for rows in dataset.rows)
    train, test = (concatenate([train, test]), test[:0]) if dataset.in_order else (train, test)
    medium = "vector" if train.x.ndim == 2 else dataset.medium
    return ArrayData(train, test, classes, medium, test_is_held_out=len(splits) == 1)


def without_untaught(data: ArrayData, taught: Collection[str]) -> ArrayData:
    """Make the test samples of the classes that are not among `taught` the data's unknowns."""
    kept = [label for label, name in enumerate(data.classes) if name in taught]
    if len(kept) == len(data.classes):
        return data
    known, label = np.isin(data.test.y, kept), np.cumsum(np.isin(np.arange(len(data.classes)), kept)) - 1
    train, test = (replace(part, y=label[part.y]) for part in (data.train, data.test[known]))
    return replace(data, train=train, test=test, classes=[data.classes[i] for i in kept], unknown=data.test.x[~known])


def read_npz(path: Path) -> ArrayData:
    return _data_set(read_splits(path), str(path))


def write_npz(path: Path, data: ArrayData) -> None:
    names = np.array(data.classes)
    with atomic(path) as file:
        np.savez_compressed(
            file, x_train=data.train.x, y_train=names[data.train.y], x_test=data.test.x, y_test=names[data.test.y]
        )


def from_arrays(
    x: ArrayLike,
    y: ArrayLike,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    *,
    origin: str = "the data",
) -> ArrayData:
    """Make a data set of images or feature vectors. Without a test split, a fifth of each class becomes one.

    Args:
        x: A row for each sample. Images may have their channels first or last.
        y: A label for each sample: a number, a name or a one-hot row.
        x_test: The test inputs, if the data comes split.
        y_test: Their labels.
        origin: What a message calls the data.

    Examples:
        >>> pets = data.from_arrays(np.random.rand(10, 4), ["dog", "cat"] * 5)
        >>> pets.classes, len(pets.train), len(pets.test)
        (['cat', 'dog'], 8, 2)
    """
    return _data_set(splits_of(x, y, x_test, y_test, origin), origin)


def _data_set(splits: list[RawSplit], origin: str) -> ArrayData:
    """Images or feature vectors, in the form that `Samples` holds."""
    check_finite(splits, origin)
    if all(split.inputs.ndim > 2 for split in splits):
        maxima = pixel_maxima(splits, origin)
        inputs = [as_pixels(split.inputs, most, origin) for split, most in zip(splits, maxima, strict=True)]
    else:
        inputs = [np.ascontiguousarray(split.inputs, np.float32) for split in splits]
    check_one_shape(inputs, splits, origin)
    data = assemble(RawDataset(origin, origin, "image", splits), inputs)
    if len(data.train) and (untrained := sorted(set(data.test.labels) - set(data.train.labels))):
        name = data.classes[untrained[0]]
        raise UsageError(
            f"The class {name!r} is in the test split of {origin} but not in its training split."
            f"{suggest(name, splits[0].names)} Add training samples for it, or remove it."
        )
    return data


def read_as(dataset: RawDataset, preprocessing: Preprocessing) -> ArrayData:
    _ = dataset.classes  # which are checked before the slow part
    return assemble(replace(dataset, medium=preprocessing.medium), preprocessing.transform.convert_dataset(dataset))


def read_together(datasets: Sequence[RawDataset], options: ReadOptions) -> tuple[list[ArrayData], Preprocessing]:
    """Read data sets in one shape, by the preprocessing that the first calls for."""
    first = Preprocessing.fit(datasets, options)
    results = [read_as(dataset, first) for dataset in datasets]
    preprocessing = first.transform.refine(first, [(data.train.x, data.test.x) for data in results])
    if preprocessing.shape != first.shape:  # they need fewer channels
        results = [data.map(lambda x: x[:, : preprocessing.shape[0]].copy()) for data in results]
    return results, preprocessing
