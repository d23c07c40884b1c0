"""Data sets from arrays and `.npz` files, in the forms in which people save them."""

import math
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...common.errors import UsageError, one_line
from ...common.files import atomic
from ...common.wording import suggest
from .. import limits
from ..arrays import Array, ArrayData, Samples
from ..labels import check_spelling, in_order, label_names
from ..pixels import as_pixels, white_of

TEST_SHARE = 0.2
SPLIT_KEYS = ("x_train", "y_train", "x_test", "y_test")
PLAIN_KEYS = ("x", "y")
_SYNONYMS = {f"{split}_{axis}": f"{axis}_{split}" for split in ("train", "test") for axis in "xy"}


@dataclass(frozen=True)
class Part:
    """A split as it is stored: its inputs, the names of its labels, and each sample's index among those."""

    inputs: Any
    """An array, a list of files, or a table."""
    names: list[str]
    index: Array

    def picked(self, rows: Array) -> "Part":
        inputs = [self.inputs[row] for row in rows] if isinstance(self.inputs, list) else self.inputs[rows]
        return Part(inputs, self.names, self.index[rows])


def read_npz(path: Path) -> ArrayData:
    return _data_set(read_parts(path), str(path))


def read_parts(path: Path, *, labelled: bool = True) -> list[Part]:
    """One or two splits. Without `labelled`, an `x` alone will do."""
    arrays = read_arrays(path)
    if set(arrays) == {"x"} and not labelled:
        arrays["y"] = np.zeros(len(np.atleast_1d(arrays["x"])), np.int64)
    if set(arrays) == {"x_test", "y_test"}:  # enough for a source of unknowns
        arrays |= {"x_train": arrays["x_test"][:0], "y_train": np.zeros(0, np.int64)}
    if all(key in arrays for key in SPLIT_KEYS):
        x, y, x_test, y_test = (arrays[key] for key in SPLIT_KEYS)
        return _parts(x, y, x_test, y_test, str(path))
    if all(key in arrays for key in PLAIN_KEYS) and not any(key in arrays for key in SPLIT_KEYS):
        return _parts(arrays["x"], arrays["y"], None, None, str(path))
    with zipfile.ZipFile(path) as archive:
        found = ", ".join(name.removesuffix(".npy") for name in archive.namelist()[:8]) or "nothing"
    raise UsageError(f"{path} holds {found}. Save it with the keys x and y, or {', '.join(SPLIT_KEYS)}.")


def read_inputs(path: Path) -> Array:
    """The array of a `.npy` file, or the `x` or `x_test` of an `.npz`."""
    if path.suffix.lower() == ".npz":
        arrays = read_arrays(path)
        if "x" not in arrays and "x_test" not in arrays:
            raise UsageError(f"{path} has no array named x. Save the samples under that key.")
        return arrays["x" if "x" in arrays else "x_test"]
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise UsageError(f"{path} is damaged, or is not an array of numbers ({one_line(error)}).") from error
    limits.check_bytes(mapped.nbytes, path)
    return np.array(mapped)


def read_arrays(path: Path) -> dict[str, Array]:
    """Read the arrays of an archive that have one of our keys, in any letter case. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            members: dict[str, str] = {}
            for member in archive.namelist():
                key = member.removesuffix(".npy").lower()
                key = _SYNONYMS.get(key, key)
                if key in members:
                    raise UsageError(f"{path} holds both {members[key]} and {member}. Keep one of them.")
                if key in SPLIT_KEYS + PLAIN_KEYS:
                    members[key] = member
            limits.check_bytes(sum(_size(archive, member, path) for member in members.values()), path)
            return {key: np.lib.format.read_array(archive.open(member)) for key, member in members.items()}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged or is not an .npz file ({one_line(error)}). Replace it.") from error


def _size(archive: zipfile.ZipFile, member: str, path: Path) -> int:
    with archive.open(member) as file:
        major, _ = np.lib.format.read_magic(file)
        read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    if dtype.hasobject:
        raise UsageError(
            f"{member.removesuffix('.npy')} in {path} holds Python objects, which are not safe to load. Save labels "
            "with np.asarray(y, dtype=str), and inputs as one numeric array or as a folder of images."
        )
    return math.prod(shape) * dtype.itemsize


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
    return _data_set(_parts(x, y, x_test, y_test, origin), origin)


def _parts(x: ArrayLike, y: ArrayLike, x_test: Any, y_test: Any, origin: str) -> list[Part]:
    given = {"x": (x, y)} if x_test is None else {"x_train": (x, y), "x_test": (x_test, y_test)}
    inputs = {key: np.atleast_1d(np.asarray(pair[0])) for key, pair in given.items()}
    full = {key: x for key, x in inputs.items() if len(x)}
    if not full:
        raise UsageError(f"{origin} holds no samples.")
    for key, values in full.items():
        check_numeric(values, f"{key} in {origin}")
    widths = [shape[1] for _, labels in given.values() if len(shape := np.shape(labels)) == 2 and 1 not in shape]
    if len(set(widths)) > 1:
        raise UsageError(
            f"The one-hot labels of {origin} have {widths[0]} columns in y_train and {widths[1]} in y_test, so a "
            "column does not stand for one class. Encode both splits together, or save the labels themselves."
        )
    parts = []
    for key, (_, labels) in given.items():
        y_key = key.replace("x", "y", 1)
        parts.append(
            Part(full.get(key, next(iter(full.values()))[:0]), *label_names(np.asarray(labels), f"{y_key} in {origin}"))
        )
        if len(parts[-1].index) != len(inputs[key]):
            raise UsageError(
                f"{origin} has {len(inputs[key])} samples in {key} and {len(parts[-1].index)} labels in {y_key}. "
                "They must be as many, with the samples along the first axis."
            )
    return parts


def check_numeric(x: Array, origin: object) -> None:
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or not x.size:
        raise UsageError(
            f"{origin} is {x.dtype} {x.shape}. It must hold numbers: (n, features), (n, time, channels), "
            "(n, height, width), or that with channels first or last."
        )


def check_finite(parts: Sequence[Part], origin: str) -> None:
    largest = np.finfo(np.float32).max
    for key, x in _keyed(parts).items():
        if x.dtype.kind == "f" and not (np.abs([x.min(), x.max()]) <= largest).all():
            row = np.flatnonzero(~(np.abs(x.reshape(len(x), -1)) <= largest).all(1))[0]
            raise UsageError(f"{key} in {origin} holds NaN or infinity in sample {row}. Fill it in, or remove it.")


def _keyed(parts: Sequence[Part]) -> dict[str, Array]:
    keys = ("x",) if len(parts) == 1 else ("x_train", "x_test")
    return {key: part.inputs for key, part in zip(keys, parts, strict=True) if len(part.inputs)}


def whites(parts: Sequence[Part], origin: str) -> list[int]:
    """The value that stands for full brightness in each split of images."""
    full, found = _keyed(parts), {}
    for key, x in full.items():
        if (white := white_of(x)) is None:
            raise UsageError(
                f"The pixels of {key} in {origin} run from {x.min():.4g} to {x.max():.4g}, so their scale is not "
                "clear. Scale them to 0..1 or 0..255. If they are no images, set scenario.medium to series or vector."
            )
        found[key] = white
    first = next(iter(found.values()))
    if len({x.dtype for x in full.values()}) > 1:
        return list(found.values())
    # A dark test split of whole numbers has the scale of the training split.
    if len(set(found.values())) > 1 and (max(found.values()) > first or min(found.values()) == 1):
        scales = " and ".join(f"{key} to {value}" for key, value in found.items())
        raise UsageError(f"The pixels of {origin} are on two scales: {scales}. Scale both alike.")
    return [first] * len(parts)


def _data_set(parts: Sequence[Part], origin: str) -> ArrayData:
    """Images or feature vectors, in the form that `Samples` holds."""
    check_finite(parts, origin)
    if all(part.inputs.ndim > 2 for part in parts):
        inputs = [as_pixels(p.inputs, white, origin) for p, white in zip(parts, whites(parts, origin), strict=True)]
    else:
        inputs = [np.ascontiguousarray(part.inputs, np.float32) for part in parts]
    if len({x.shape[1:] for x in inputs}) > 1:
        shapes = " and ".join(f"{x.shape[1:]} in {key}" for key, x in _keyed(parts).items())
        raise UsageError(f"The samples of {origin} have two shapes: {shapes}. Give both splits one shape.")
    return assemble([Part(x, part.names, part.index) for x, part in zip(inputs, parts, strict=True)], origin)


def classes_of(parts: Sequence[Part], origin: str) -> list[str]:
    classes = in_order(name for part in parts for name in part.names)
    if not classes:
        raise UsageError(f"{origin} holds no samples.")
    if len(classes) > limits.MAX_CLASSES:
        raise UsageError(
            f"{origin} has {len(classes):,} classes; the limit is {limits.MAX_CLASSES:,}. Check its labels."
        )
    check_spelling(classes)
    untrained = in_order(set(classes) - set(parts[0].names))
    if untrained and len(parts[0].index):
        hint = suggest(untrained[0], parts[0].names)
        raise UsageError(
            f"The class {untrained[0]!r} is in the test split of {origin} but not in its training split.{hint} "
            "Add training samples for it, or remove it."
        )
    return classes


def labels_among(part: Part, classes: Sequence[str]) -> Array:
    label = {name: i for i, name in enumerate(classes)}
    return np.array([label[name] for name in part.names], dtype=np.int64)[part.index]


def assemble(parts: Sequence[Part], origin: str) -> ArrayData:
    """Join one or two splits, whose inputs are in the form that `Samples` holds, into a data set."""
    classes = classes_of(parts, origin)
    splits = [Samples(part.inputs, labels_among(part, classes)) for part in parts]
    train, test = splits if len(splits) == 2 else splits[0].split(TEST_SHARE)
    return ArrayData(train, test, classes, "vector" if train.x.ndim == 2 else "image")
