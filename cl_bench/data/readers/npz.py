"""Data sets from arrays and `.npz` files, in the forms in which people save them."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...common.errors import UsageError, one_line
from ...common.files import atomic
from ...common.wording import suggest
from .. import limits
from ..arrays import Array, ArrayData, Samples
from ..images import drop_alpha
from ..labels import in_order, label_names

TEST_SHARE = 0.2
SPLIT_KEYS = ("x_train", "y_train", "x_test", "y_test")
PLAIN_KEYS = ("x", "y")
_SYNONYMS = {f"{split}_{axis}": f"{axis}_{split}" for split in ("train", "test") for axis in "xy"}


def read_npz(path: Path) -> ArrayData:
    arrays = read_arrays(path)
    if set(arrays) == {"x_test", "y_test"}:  # enough for a source of unknowns
        arrays |= {"x_train": arrays["x_test"][:0], "y_train": np.zeros(0, np.int64)}
    if all(key in arrays for key in SPLIT_KEYS):
        return from_arrays(*(arrays[key] for key in SPLIT_KEYS), origin=str(path))
    if all(key in arrays for key in PLAIN_KEYS) and not any(key in arrays for key in SPLIT_KEYS):
        return from_arrays(arrays["x"], arrays["y"], origin=str(path))
    with zipfile.ZipFile(path) as archive:
        found = ", ".join(name.removesuffix(".npy") for name in archive.namelist()[:8]) or "nothing"
    raise UsageError(f"{path} holds {found}. Save it with the keys x and y, or {', '.join(SPLIT_KEYS)}.")


def read_inputs(path: Path) -> Array:
    """The array of a `.npy` file, or the `x` of an `.npz`."""
    if path.suffix.lower() == ".npz":
        arrays = read_arrays(path)
        if "x" not in arrays:
            raise UsageError(f"{path} has no array named x. Save the samples under that key.")
        return arrays["x"]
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
    given = {"x": (x, y)} if x_test is None else {"x_train": (x, y), "x_test": (x_test, y_test)}
    inputs = as_inputs({key: np.asarray(pair[0]) for key, pair in given.items()}, origin)
    labels = {}
    for key, (_, values) in given.items():
        y_key = key.replace("x", "y", 1)
        labels[key] = label_names(np.asarray(values), f"{y_key} in {origin}")
        if len(labels[key][1]) != len(inputs[key]):
            raise UsageError(
                f"{origin} has {len(inputs[key])} samples in {key} and {len(labels[key][1])} labels in {y_key}. "
                "They must be as many, with the samples along the first axis."
            )
    return assemble([(inputs[key], *labels[key]) for key in given], origin)


def assemble(splits: list[tuple[Array, list[str], Array]], origin: str) -> ArrayData:
    """Join one or two splits, each (inputs, label names, index into those), into a data set."""
    classes = in_order(name for _, names, _ in splits for name in names)
    if not classes:
        raise UsageError(f"{origin} holds no samples.")
    if len(classes) > limits.MAX_CLASSES:
        raise UsageError(
            f"{origin} has {len(classes):,} classes; the limit is {limits.MAX_CLASSES:,}. Check its labels."
        )
    label = {name: i for i, name in enumerate(classes)}
    parts = [Samples(x, np.array([label[name] for name in names], dtype=np.int64)[at]) for x, names, at in splits]
    untrained = in_order(set(classes) - set(splits[0][1]))
    if untrained and len(parts[0]):
        hint = suggest(untrained[0], splits[0][1])
        raise UsageError(
            f"The class {untrained[0]!r} is in the test split of {origin} but not in its training split.{hint} "
            "Add training samples for it, or remove it."
        )
    train, test = parts if len(parts) == 2 else parts[0].split(TEST_SHARE)
    return ArrayData(train, test, classes, "vector" if train.x.ndim == 2 else "image")


def as_inputs(arrays: Mapping[str, Array], origin: str) -> dict[str, Array]:
    """Bring the inputs of all splits to the form that `Samples` holds, on one scale."""
    full = {key: x for key, x in arrays.items() if len(np.atleast_1d(x))}
    if not full:
        raise UsageError(f"{origin} holds no samples.")
    for key, x in full.items():
        if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or not x.size:
            raise UsageError(
                f"{key} in {origin} is {x.dtype} {x.shape}. It must hold numbers: (n, features), (n, height, width), "
                "or that with channels first or last."
            )
        if x.dtype.kind == "f" and not (np.abs([x.min(), x.max()]) <= np.finfo(np.float32).max).all():
            row = np.flatnonzero(~(np.abs(x.reshape(len(x), -1)) <= np.finfo(np.float32).max).all(1))[0]
            raise UsageError(f"{key} in {origin} holds NaN or infinity in sample {row}. Fill it in, or remove it.")
    white = {key: _white(x, f"{key} in {origin}") for key, x in full.items() if x.ndim > 2}
    if len({full[key].dtype for key in white}) == 1 and len(set(white.values())) > 1:
        scales = " and ".join(f"{key} to {value}" for key, value in white.items())
        raise UsageError(f"The pixels of {origin} are on two scales: {scales}. Scale both alike.")
    done = {
        key: _pixels(x, white[key], f"{key} in {origin}") if key in white else np.ascontiguousarray(x, np.float32)
        for key, x in full.items()
    }
    if len({x.shape[1:] for x in done.values()}) > 1:
        shapes = " and ".join(f"{x.shape[1:]} in {key}" for key, x in full.items())
        raise UsageError(f"The samples of {origin} have two shapes: {shapes}. Give both splits one shape.")
    return {key: done.get(key, next(iter(done.values()))[:0]) for key in arrays}


def _white(x: Array, origin: str) -> int:
    """The value that stands for full brightness."""
    if x.dtype == np.uint8 and x.max() > 1:
        return 255
    low, high = float(x.min()), float(x.max())
    # Resampling overshoots a little.
    for white in (1, 255, 65_535) if x.dtype == np.uint16 else (1, 255):
        if low >= -0.01 * white and high <= 1.01 * white and (white == 1 or high > 8 or x.dtype.kind != "f"):
            return white
    raise UsageError(
        f"The pixels of {origin} run from {low:.4g} to {high:.4g}, so their scale is not clear. Scale them to 0..1 "
        "or 0..255, or flatten each sample to have it read as a feature vector."
    )


def _pixels(x: Array, white: int, origin: str) -> Array:
    if x.ndim == 3:
        x = x[:, None]
    elif (x.shape[1] <= 4) == (x.shape[3] <= 4):
        raise UsageError(
            f"{origin} has the shape {x.shape}, so it is not clear which axis holds the channels. Exactly one of the "
            "second and the last must be of 1 to 4."
        )
    elif x.shape[3] <= 4:
        x = x.transpose(0, 3, 1, 2)
    if x.dtype != np.uint8 or white != 255:
        scaled = np.empty(x.shape, np.uint8)
        for start in range(0, len(x), 256):  # in parts, to hold no second copy in floats
            part = x[start : start + 256].astype(np.float32) * (255 / white)
            scaled[start : start + 256] = part.round().clip(0, 255)
        x = scaled
    return np.ascontiguousarray(drop_alpha(x))
