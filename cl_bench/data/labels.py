"""From labels as people write them to class names and indices."""

import unicodedata
from collections.abc import Iterable

import numpy as np
from natsort import natsorted

from ..common.errors import UsageError
from .arrays import Array


def class_name(text: str) -> str:
    """macOS stores accents as separate characters, so the same name can come in two spellings."""
    return unicodedata.normalize("NFC", text).strip()


def in_order(names: Iterable[str]) -> list[str]:
    """Sort distinct names so that 2 comes before 10."""

    def key(name: str) -> str:
        # natsort would take accents apart. As escaped bytes, letters keep the order of their code points.
        return name.casefold().encode(errors="surrogatepass").decode("ascii", "surrogateescape")

    return natsorted(sorted(set(names)), key=key)


def label_names(y: Array, origin: str) -> tuple[list[str], Array]:
    """Return the distinct labels of `y` as names, and each sample's index among them."""
    if y.ndim == 2 and 1 in y.shape:
        y = y.reshape(-1)
    if y.ndim == 2 and y.dtype.kind in "biuf":
        wrong = np.flatnonzero(((y == 1).sum(1) != 1) | ((y == 0).sum(1) != y.shape[1] - 1))
        if len(wrong):
            raise UsageError(
                f"{origin} has {y.shape[1]} columns but is not one-hot: row {wrong[0]} does not hold exactly one 1. "
                "Give each sample one label."
            )
        y = y.argmax(1)
    if y.ndim != 1 or y.dtype.kind not in "biufSU":
        raise UsageError(f"{origin} is {y.dtype} {y.shape}. Give each sample one label: a number or a string.")
    if y.dtype.kind == "f":
        wrong = np.flatnonzero(~np.isfinite(y) | (y != np.round(y)))
        if len(wrong):
            value = "NaN" if np.isnan(y[wrong[0]]) else y[wrong[0]]
            raise UsageError(f"{origin} holds {value} at row {wrong[0]}. Labels must be whole numbers or strings.")
        y = y.astype(np.int64)
    values, index = np.unique(y, return_inverse=True)
    names = [class_name(v.decode(errors="replace") if isinstance(v, bytes) else str(v)) for v in values.tolist()]
    if "" in names:
        row = np.flatnonzero(index == names.index(""))[0]
        raise UsageError(f"{origin} has an empty label at row {row}. Label that sample, or remove it.")
    return names, index
