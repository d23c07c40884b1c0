"""What a classifier answered in each exam of a benchmark, from which anyone with the data can work out its figures."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..common.errors import UsageError
from ..common.files import atomic
from ..io.media import Array

MAX_BYTES = 2**30
_LABELS = ("classes", "taught", "answered")


@dataclass(frozen=True)
class AnswerSheet:
    """It holds no input and no true label."""

    classes: Array
    """For each of the model's labels, the scenario's. They differ where classes are numbered as they are found."""
    taught: Array
    """The labels that could be answered."""
    answered: Array
    """The label that was answered for each sample, in the exam's own order."""
    scores: Mapping[str, Array]
    """Each scorer's score for each sample."""
    ahead: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """On a drift stream: the label that was answered for each training sample, before it was learned."""

    @property
    def arrays(self) -> dict[str, Array]:
        labels = {name: np.asarray(getattr(self, name), np.int32) for name in (*_LABELS, "ahead")}
        return labels | {f"score {name}": values for name, values in self.scores.items()}

    def equals(self, other: "AnswerSheet") -> bool:
        mine, theirs = self.arrays, other.arrays
        return mine.keys() == theirs.keys() and all(np.array_equal(mine[name], theirs[name]) for name in mine)


def place(exam: int) -> str:
    """Within a run's folder. `exam` is counted from 0."""
    return f"answers/{exam + 1:02}.npz"


def save(folder: Path, exam: int, sheet: AnswerSheet) -> None:
    with atomic(folder / place(exam)) as file:
        np.savez_compressed(file, allow_pickle=False, **sheet.arrays)


def read(folder: Path, exam: int) -> AnswerSheet:
    path = folder / place(exam)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError("they unpack to over 1 GiB")
        with np.load(path) as stored:
            arrays = dict(stored)
        labels = [arrays.pop("ahead", np.zeros(0, np.int32)), *(arrays.pop(name) for name in _LABELS)]
        if any(one.ndim != 1 or one.dtype.kind not in "iu" for one in labels):
            raise ValueError("labels must be whole numbers")
        if any(s.shape != labels[-1].shape or s.dtype.kind != "f" or not np.isfinite(s).all() for s in arrays.values()):
            raise ValueError("each sample needs a finite score")
    except Exception as error:  # a damaged archive can make its readers raise nearly anything
        cause = error if type(error) is ValueError else type(error).__name__
        raise UsageError(f"The answers in {place(exam)} are missing or damaged ({cause}).") from error
    ahead, classes, taught, answered = labels
    return AnswerSheet(classes, taught, answered, {name.removeprefix("score "): s for name, s in arrays.items()}, ahead)
