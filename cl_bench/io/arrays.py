"""Data sets from arrays and `.npz` files, in the forms in which people save them."""

import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..common.errors import UsageError, one_line
from . import limits
from .dataset import RawDataset, RawSplit
from .labels import label_names
from .media import Array, Medium
from .options import ReadOptions
from .pixels import pixel_max_of

SPLIT_KEYS = ("x_train", "y_train", "x_test", "y_test")
PLAIN_KEYS = ("x", "y")
_SYNONYMS = {f"{split}_{axis}": f"{axis}_{split}" for split in ("train", "test") for axis in "xy"}


def read_array_file(name: str, path: Path, options: ReadOptions) -> RawDataset:
    return from_splits(name, str(path), read_splits(path, labelled=options.labelled), options)


def from_splits(name: str, origin: str, splits: list[RawSplit], options: ReadOptions) -> RawDataset:
    if not options.trained:
        check_finite(splits, origin)
    medium = options.medium or _medium_of(max((split.inputs for split in splits), key=len), origin)
    return RawDataset(name, origin, medium, splits)


def _medium_of(x: Array, origin: str) -> Medium:
    """An array of three axes holds grey images (n, height, width) or time series (n, time, channels)."""
    if x.ndim != 3:
        return "vector" if x.ndim == 2 else "image"
    _, steps, channels = x.shape
    if steps == channels or (x.dtype == np.uint8 and channels > 4):
        return "image"
    pixel_max = pixel_max_of(x)
    no_pixels = pixel_max is None or (x.dtype.kind == "f" and pixel_max > 1 and float(np.ptp(x)) < 8)
    if (channels >= 4 * steps or steps <= 4) and (no_pixels or steps <= 4):
        raise UsageError(
            f"The samples of {origin} are {steps} x {channels}, which looks like (channels, time). Save them as "
            "(n, time, channels), with x.transpose(0, 2, 1), or set scenario.medium."
        )
    return "series" if channels <= 4 or steps >= 2.5 * channels or no_pixels else "image"


def read_splits(path: Path, *, labelled: bool = True) -> list[RawSplit]:
    """One or two splits. Without `labelled`, an `x` alone will do."""
    if path.suffix.lower() == ".npy":
        return [RawSplit.unlabelled(read_inputs(path))]
    arrays = read_arrays(path)
    if set(arrays) == {"x"} and not labelled:
        arrays["y"] = np.zeros(len(np.atleast_1d(arrays["x"])), np.int64)
    if set(arrays) == {"x_test", "y_test"}:  # enough for a source of unknowns
        arrays |= {"x_train": arrays["x_test"][:0], "y_train": np.zeros(0, np.int64)}
    if all(key in arrays for key in SPLIT_KEYS):
        x, y, x_test, y_test = (arrays[key] for key in SPLIT_KEYS)
        return splits_of(x, y, x_test, y_test, str(path))
    if all(key in arrays for key in PLAIN_KEYS) and not any(key in arrays for key in SPLIT_KEYS):
        return splits_of(arrays["x"], arrays["y"], None, None, str(path))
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


def splits_of(x: ArrayLike, y: ArrayLike, x_test: Any, y_test: Any, origin: str) -> list[RawSplit]:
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
    splits = []
    for key, (_, labels) in given.items():
        y_key = key.replace("x", "y", 1)
        splits.append(
            RawSplit(
                full.get(key, next(iter(full.values()))[:0]), *label_names(np.asarray(labels), f"{y_key} in {origin}")
            )
        )
        if len(splits[-1].index) != len(inputs[key]):
            raise UsageError(
                f"{origin} has {len(inputs[key])} samples in {key} and {len(splits[-1].index)} labels in {y_key}. "
                "They must be as many, with the samples along the first axis."
            )
    return splits


def check_numeric(x: Array, origin: object) -> None:
    if x.dtype.kind not in "biuf" or not 2 <= x.ndim <= 4 or not x.size:
        raise UsageError(
            f"{origin} is {x.dtype} {x.shape}. It must hold numbers: (n, features), (n, time, channels), "
            "(n, height, width), or that with channels first or last."
        )


def check_finite(splits: Sequence[RawSplit], origin: str) -> None:
    largest = np.finfo(np.float32).max
    for key, x in by_key(splits).items():
        if x.dtype.kind == "f" and not (np.abs([x.min(), x.max()]) <= largest).all():
            row = np.flatnonzero(~(np.abs(x.reshape(len(x), -1)) <= largest).all(1))[0]
            raise UsageError(f"{key} in {origin} holds NaN or infinity in sample {row}. Fill it in, or remove it.")


def by_key(splits: Sequence[RawSplit]) -> dict[str, Array]:
    keys = ("x",) if len(splits) == 1 else ("x_train", "x_test")
    return {key: split.inputs for key, split in zip(keys, splits, strict=True) if len(split.inputs)}


def pixel_maxima(splits: Sequence[RawSplit], origin: str) -> list[int]:
    """The value that stands for full brightness in each split of images."""
    full, found = by_key(splits), {}
    for key, x in full.items():
        if (pixel_max := pixel_max_of(x)) is None:
            raise UsageError(
                f"The pixels of {key} in {origin} run from {x.min():.4g} to {x.max():.4g}, so their scale is not "
                "clear. Scale them to 0..1 or 0..255. If they are no images, set scenario.medium to series or vector."
            )
        found[key] = pixel_max
    first = next(iter(found.values()))
    if len({x.dtype for x in full.values()}) > 1:
        return list(found.values())
    # A dark test split of whole numbers has the scale of the training split.
    if len(set(found.values())) > 1 and (max(found.values()) > first or min(found.values()) == 1):
        scales = " and ".join(f"{key} to {value}" for key, value in found.items())
        raise UsageError(f"The pixels of {origin} are on two scales: {scales}. Scale both alike.")
    return [first] * len(splits)


def check_one_shape(inputs: Sequence[Array], splits: Sequence[RawSplit], origin: str) -> None:
    if len({x.shape[1:] for x in inputs}) > 1:
        shapes = " and ".join(f"{x.shape[1:]} in {key}" for key, x in by_key(splits).items())
        raise UsageError(f"The samples of {origin} have two shapes: {shapes}. Give both splits one shape.")
