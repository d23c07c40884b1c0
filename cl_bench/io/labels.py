"""From labels as people write them to class names and indices."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.errors import UsageError

LABEL_TIERS = (
    ("label", "labels", "class", "target", "class name", "class label"),
    ("category", "intent", "species"),
    ("y",),
)
"""The headings of a label's column, the surest first."""
LABEL_NAMES = frozenset(name for tier in LABEL_TIERS for name in tier)


def class_name(text: str) -> str:
    """macOS stores accents as separate characters, so the same name can come in two spellings."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def in_order(names: Iterable[str]) -> list[str]:
    """Sort distinct names so that 2 comes before 10."""
    from natsort import natsorted

    def key(name: str) -> str:
        # natsort would take accents apart. As escaped bytes, letters keep the order of their code points.
        return name.casefold().encode(errors="surrogatepass").decode("ascii", "surrogateescape")

    return natsorted(sorted(set(names)), key=key)


def check_spelling(names: Iterable[str], known: Iterable[str] = ()) -> None:
    """Refuse two names that differ only in case, spacing, letter width or a last full stop. They may be one class."""

    def bare(name: str) -> str:
        letters = "".join(unicodedata.normalize("NFKC", name).casefold().split())
        return letters.rstrip(".\u3002") or letters

    settled = set(known)
    first = {bare(name): name for name in sorted(settled)}
    for name in names:
        if name not in settled and (other := first.setdefault(bare(name), name)) != name:
            raise UsageError(f"Is {name!r} the class {other!r}? Spell it so, or give it a name of its own.")


def check_text(name: str, origin: object) -> str:
    if any("\ud800" <= letter <= "\udfff" for letter in name):  # bytes that could not be decoded
        raise UsageError(f"The name of {origin} is not UTF-8, so it cannot be read. Rename it.")
    return name


def label_names(y: NDArray[Any], origin: str) -> tuple[list[str], NDArray[Any]]:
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
    spelled = [v.decode(errors="surrogateescape") if isinstance(v, bytes) else str(v) for v in values.tolist()]
    names = [class_name(check_text(name, f"the label {name} of {origin}")) for name in spelled]
    if "" in names:
        row = np.flatnonzero(index == names.index(""))[0]
        raise UsageError(f"{origin} has an empty label at row {row}. Label that sample, or remove it.")
    return names, index
