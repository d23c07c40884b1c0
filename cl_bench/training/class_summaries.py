"""Each class's mean and spread, from which inputs can be made up that stand in for its samples."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from ..data.arrays import Samples
from ..io.lazy_images import chunks
from ..io.media import Array

DIRECTIONS = 8
ROWS_FOR_A_DIRECTION = 5  # so that the directions never span the rows, which could then be solved for
_MOST_VALUES = 2**26  # of all the directions together


class Summary(NamedTuple):
    rows: int
    mean: Array
    spread: Array
    """(directions, values). Each is a sum of all the centred rows with random signs, and so varies as one row does."""

    def widened(self, width: int) -> "Summary":
        """With zeros for the features that `learn` has added."""
        more = width - len(self.mean)
        return Summary(self.rows, np.pad(self.mean, (0, more)), np.pad(self.spread, ((0, 0), (0, more))))


def by_label(samples: Samples) -> Iterator[tuple[int, Array]]:
    order = samples.y.argsort(kind="stable")
    labels, starts = np.unique(samples.y[order], return_index=True)
    return ((label, samples.x[rows]) for label, rows in zip(labels.tolist(), np.split(order, starts[1:]), strict=False))


def summarise(x: Array, most_directions: int, random: np.random.RandomState) -> Summary:
    weights = random.choice([-1.0, 1.0], (min(most_directions, len(x) // ROWS_FOR_A_DIRECTION), len(x)))
    weights = (weights - weights.mean(1, keepdims=True)) / math.sqrt(len(x))
    weights = np.concatenate([np.full((1, len(x)), 1 / len(x)), weights])
    sums, start = np.zeros((len(weights), math.prod(x.shape[1:]))), 0
    for part in chunks(x):
        sums += weights[:, start : start + len(part)] @ part.reshape(len(part), -1)
        start += len(part)
    return Summary(len(x), sums[0].astype(np.float32), sums[1:].astype(np.float32))


def merged(one: Summary, other: Summary, random: np.random.RandomState) -> Summary:
    """A direction that only one of them has stays as it is, as the other's rows are too few to hide in it."""
    share, step = other.rows / (one.rows + other.rows), other.mean - one.mean
    spread, both = max(one.spread, other.spread, key=len).copy(), min(len(one.spread), len(other.spread))
    between = random.choice([-1.0, 1.0], (both, 1)) * math.sqrt(share * (1 - share)) * step
    spread[:both] = math.sqrt(1 - share) * one.spread[:both] + math.sqrt(share) * other.spread[:both] + between
    return Summary(one.rows + other.rows, one.mean + np.float32(share) * step, spread)


@dataclass(frozen=True)
class ClassSummaries:
    of_label: Mapping[int, Summary]

    def adding(self, parts: Iterable[Samples], classes: int, *, fewest: int = 1) -> Self:
        """A class of which a part has under `fewest` rows gets nothing from it."""
        summaries, random = dict(self.of_label), np.random.RandomState(len(self.of_label))
        for part in parts:
            width = math.prod(part.x.shape[1:])
            for label, x in (pair for pair in by_label(part) if len(pair[1]) >= fewest):
                new = summarise(x, min(DIRECTIONS, _MOST_VALUES // (classes * width)), random)
                summaries[label] = merged(summaries[label].widened(width), new, random) if label in summaries else new
        return type(self)(summaries)

    def without(self, samples: Samples) -> Self:
        """The rows cannot be taken out of their classes' spreads, so those are dropped."""
        summaries = dict(self.of_label)
        for label, x in (pair for pair in by_label(samples) if pair[0] in self.of_label):
            gone = summarise(x, 0, np.random.RandomState(0))
            old = summaries.pop(label).widened(len(gone.mean))
            if (left := old.rows - gone.rows) > 0:
                summaries[label] = Summary(left, old.mean + gone.rows / left * (old.mean - gone.mean), gone.spread)
        return type(self)(summaries)

    def stand_ins(self, shape: tuple[int, ...]) -> Samples:
        """Each mean with each of its directions added and taken away or, if it has none, alone."""
        width, points, labels = math.prod(shape), [np.zeros((0, math.prod(shape)), np.float32)], []
        for label, summary in sorted(self.of_label.items()):
            _, mean, spread = summary.widened(width)
            points.append(np.concatenate([mean + spread, mean - spread]) if len(spread) else mean[None])
            labels += [label] * len(points[-1])
        x = np.concatenate(points, dtype=np.float32).reshape(-1, *shape)
        return Samples(x if len(shape) == 1 else x.round().clip(0, 255).astype(np.uint8), np.array(labels, np.int64))

    def to_dict(self) -> dict[str, Any]:
        width = max((len(summary.mean) for summary in self.of_label.values()), default=0)
        summaries = [summary.widened(width) for summary in self.of_label.values()]
        values = [np.zeros((0, width), np.float32), *(np.vstack([one.mean, one.spread]) for one in summaries)]
        return {
            "classes": [[label, one.rows, len(one.spread)] for label, one in self.of_label.items()],
            "values": torch.from_numpy(np.concatenate(values)),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        parts = stored["values"].cpu().split([1 + directions for _, _, directions in stored["classes"]])
        pairs = zip(stored["classes"], parts, strict=False)
        return cls({label: Summary(rows, part[0].numpy(), part[1:].numpy()) for (label, rows, _), part in pairs})
