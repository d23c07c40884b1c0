"""A Gaussian for each class's inputs. Its draws show how a change to the model moves that class's scores."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from ..data.arrays import Samples
from ..io.lazy_images import chunks
from ..io.media import FEWEST_ROWS, Array
from ..transforms.base import Transform

DIRECTIONS = 32
DRAWS = 1000
_MOST_VALUES = 2**23  # of all the directions together
_ROWS_FOR_DIRECTIONS = 128  # of a class's new rows, if they have more features than that
_SPREADS = (0.6, 1.3)  # Real samples differ in how far out they lie, and a Gaussian's draws hardly do.


class Gaussian(NamedTuple):
    rows: int
    mean: Array
    variance: Array
    directions: Array
    """(directions, features): the principal axes, each as long as its standard deviation."""

    @classmethod
    def of(cls, x: Array) -> "Gaussian":
        """Its `directions` are any rows whose products add up to the covariance, or about so if it is large."""
        flat = (part.reshape(len(part), -1) for part in chunks(x))
        mean = sum(part.sum(0, dtype=np.float64) for part in flat) / len(x)
        squares = sum(np.square(part.reshape(len(part), -1) - mean).sum(0) for part in chunks(x))
        most = 5000 if np.size(mean) <= _ROWS_FOR_DIRECTIONS else _ROWS_FOR_DIRECTIONS
        some = np.asarray(x[:: -(-len(x) // most)])
        centred = (some.reshape(len(some), -1) - mean) / math.sqrt(len(some))
        return cls(len(x), np.asarray(mean), np.asarray(squares / len(x)), centred)

    def resized(self, width: int) -> "Gaussian":
        """With zeros for the features that `learn` has added, or without those."""
        more = max(0, width - len(self.mean))
        parts = (np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, more)])[..., :width] for part in self[1:])
        return Gaussian(self.rows, *parts)


def pooled(one: Gaussian, other: Gaussian, sign: int, most_directions: int) -> Gaussian:
    """The Gaussian of both one's rows and the other's or, with the sign -1, of the first's without the second's.

    There is a direction for every `FEWEST_ROWS` rows at the most, so that the rows cannot be solved for.
    """
    rows = one.rows + sign * other.rows
    share, step = sign * other.rows / rows, other.mean - one.mean
    variance = (1 - share) * one.variance + share * other.variance + share * (1 - share) * step**2
    factors = np.vstack([one.directions, other.directions, step])
    weights = np.repeat([1 - share, share, share * (1 - share)], [len(one.directions), len(other.directions), 1])
    directions = factors[:0]
    if wanted := min(most_directions, rows // FEWEST_ROWS):
        basis, small = np.linalg.qr(factors.T)
        values, vectors = np.linalg.eigh(small * weights @ small.T)
        directions = (basis @ (vectors * np.sqrt(values.clip(min=0)))[:, ::-1][:, :wanted]).T
    return Gaussian(rows, one.mean + share * step, variance.clip(min=0), directions)


def _by_label(samples: Samples) -> Iterator[tuple[int, Array]]:
    order = samples.y.argsort(kind="stable")
    labels, starts = np.unique(samples.y[order], return_index=True)
    return ((label, samples.x[rows]) for label, rows in zip(labels.tolist(), np.split(order, starts[1:]), strict=False))


@dataclass(frozen=True)
class ClassGaussians:
    of_label: Mapping[int, Gaussian] = field(default_factory=dict)

    def updated(self, samples: Samples, sign: int = 1, *, fewest: int = 1) -> Self:
        """With the samples added or, with the sign -1, taken out. A class of under `fewest` of them is passed over."""
        gaussians, width = dict(self.of_label), math.prod(samples.x.shape[1:])
        most = min(DIRECTIONS, _MOST_VALUES // (width * max(1, len({*gaussians, *samples.labels}))))
        nothing = Gaussian(0, np.zeros(width), np.zeros(width), np.zeros((0, width)))
        for label, x in (pair for pair in _by_label(samples) if len(pair[1]) >= fewest):
            old = gaussians.pop(label, nothing)
            if old.rows + sign * len(x) > 0:
                gaussians[label] = pooled(old.resized(width), Gaussian.of(x), sign, most)
        return type(self)(gaussians)

    def draws(self, shape: tuple[int, ...], transform: Transform) -> Samples:
        """About `DRAWS` made-up inputs, more of the larger classes. They are the same each time."""
        width, random = math.prod(shape), np.random.RandomState(0)
        total = sum(gaussian.rows for gaussian in self.of_label.values())
        parts, labels = [np.zeros((0, width), np.float32)], []
        for label, gaussian in sorted(self.of_label.items()):
            count = math.ceil(DRAWS * (gaussian.rows / total + 1 / len(self.of_label)) / 2)
            _, mean, variance, directions = gaussian
            rest = np.sqrt((variance - np.square(directions).sum(0)).clip(min=0))
            noise = random.randn(count, len(directions)) @ directions + random.randn(count, len(rest)) * rest
            x = (mean + random.uniform(*_SPREADS, (count, 1)) * noise).astype(np.float32)[:, :width]
            parts.append(np.pad(x, ((0, 0), (0, width - x.shape[1]))))
            labels += [label] * count
        x = transform.nearest_possible(np.concatenate(parts).reshape(-1, *shape))
        return Samples(x, np.array(labels, np.int64))

    def to_dict(self) -> dict[str, Any]:
        width = max((len(gaussian.mean) for gaussian in self.of_label.values()), default=0)
        gaussians = [gaussian.resized(width) for gaussian in self.of_label.values()]
        directions = [np.zeros((0, width)), *(one.directions for one in gaussians)]
        return {
            "classes": [[label, one.rows, len(one.directions)] for label, one in self.of_label.items()],
            "moments": torch.from_numpy(np.array([[one.mean, one.variance] for one in gaussians], np.float64)),
            "directions": torch.from_numpy(np.concatenate(directions, dtype=np.float32)),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        directions = stored["directions"].split([count for _, _, count in stored["classes"]] or [0])
        parts = zip(stored["classes"], stored["moments"].numpy(), directions, strict=False)
        return cls({label: Gaussian(rows, both[0], both[1], axes.numpy()) for (label, rows, _), both, axes in parts})
