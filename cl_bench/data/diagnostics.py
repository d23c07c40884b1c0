"""Saying how the user's data was understood, and what looks wrong with it."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from ..common.console import say
from ..common.wording import some, suggest
from ..io.dataset import RawDataset
from ..io.lazy_images import chunks
from ..io.media import Array
from ..transforms.scaling import FAR
from .arrays import ArrayData
from .preprocessing import Preprocessing

RARE = 10  # how many times smaller than the largest class a rare one is


def tell(dataset: RawDataset, data: ArrayData, preprocessing: Preprocessing) -> None:
    counts = [np.bincount(part.y, minlength=len(data.classes)) for part in (data.train, data.test)]
    total = counts[0] + counts[1]
    counted = [f"{name} ({n:,})" for name, n in zip(data.classes, total, strict=True)]
    through = f", through {preprocessing.encoder}" if preprocessing.encoder else ""
    split = (
        "as it is split" if len(dataset.splits) == 2 else "in groups" if dataset.held_out else "a fifth of each class"
    )
    lines = [
        f"{dataset.name} is read as {preprocessing.transform.summary()}{through}.",
        *dataset.notes,
        *preprocessing.transform.remarks(dataset),
        f"It has {len(data.train):,} samples, which are taken in their order."
        if dataset.in_order
        else f"It has {len(data.train):,} samples for training and {len(data.test):,} for testing, {split}.",
        f"Its {len(total):,} classes: {some(counted, 20)}.",
    ]
    if dataset.held_out:
        lines.append(f"Held out are {dataset.held_out}. scenario.split_by names a column of groups, or none.")
    if data.unknown is not None:
        untaught = sorted(set(dataset.classes) - set(data.classes))
        lines.append(
            f"{len(data.unknown):,} more test samples are of classes that training lacks, and count as unknowns: "
            f"{some(untaught)}.{suggest(untaught[0], data.classes)}"
        )
    say("\n  ".join(lines))
    for doubt in (*_of_classes(data.classes, *counts, tested=not dataset.in_order), *_of_samples(data)):
        warnings.warn(f"In {dataset.name}, {doubt}", stacklevel=1)


def _of_classes(classes: Sequence[str], train: Array, test: Array, *, tested: bool) -> Iterator[str]:
    total, names = train + test, np.array(classes)
    if all(re.fullmatch(r"-?\d+([.,]\d+)?", name) for name in classes) and len(classes) > 20:
        values = np.sort([float(name.replace(",", ".")) for name in classes])
        if np.median(total) < 4 or (np.median(total) < 20 and (np.diff(values) != 1).any()) or (values % 1).any():
            yield (
                f"the {len(classes):,} labels are numbers with few samples each. They look like measurements, not "
                "classes: this is a classifier, so check the label, or group the values into ranges."
            )
            return
    if not tested:
        return
    rare = np.flatnonzero((train > 0) & (RARE * train < train.max()))
    if len(rare):
        yield (
            f"these classes are rare beside the largest, which has {train.max():,} training samples: "
            f"{some([f'{names[i]} ({train[i]:,})' for i in rare])}. Read the balanced accuracy, and add samples."
        )
    if (untested := (train > 0) & (test == 0)).any():
        yield f"these classes get no test sample, so no figure covers them: {some(names[untested].tolist())}."


def _of_samples(data: ArrayData) -> Iterator[str]:
    train, test = (
        np.array([hash(row.tobytes()) for chunk in chunks(part.x) for row in chunk], np.int64)
        for part in (data.train, data.test)
    )
    if shared := int(np.isin(test, train).sum()):
        yield f"{shared:,} of the {len(test):,} test samples are also training samples, which flatters the model."
    keys, labels = np.concatenate([train, test]), np.concatenate([data.train.y, data.test.y])
    order = np.lexsort([labels, keys])
    clash = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(labels[order]) != 0))
    if len(clash):
        first, second = (data.classes[labels[order[clash[0] + i]]] for i in (0, 1))
        count = len(np.unique(keys[order[clash]]))
        yield f"{count:,} sample(s) are in more than one class, such as {first} and {second}. Check their labels."
    if data.train.x.ndim == 2 and len(data.train):
        x = data.train.x
        low, high = np.percentile(x[:: max(1, len(x) // 5000)].astype(np.float64), (10, 90), 0)
        wild = np.flatnonzero((high > low) & (np.maximum(x.max(0) - high, low - x.min(0)) > FAR * (high - low)))
        if len(wild):
            yield f"feature {wild[0] + 1} has a value far beyond its others, which drowns them. Correct or remove it."
