"""Weibull tails of distances: equations 5 and 6 of Mundt et al. (2022)."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize
from torch import Tensor
from torch.nn import functional

MIN_TAIL = 5
TRANSLATION = 1.0  # the default of libMR 0.1.9 (Scheirer et al. 2011), with which the authors' code fits


class Tail(NamedTuple):
    location: float
    shape: float
    scale: float

    def bound(self, probability: float) -> float:
        """The distance at which the outlier probability reaches `probability`."""
        return float(self.location + self.scale * (-math.log1p(-probability)) ** (1 / self.shape))


def cosine_distances(z: Tensor, means: Tensor) -> Tensor:
    """(n, features) and (classes, features) to (n, classes). In float64, as tight classes lie within 1e-6 of zero."""
    return 1 - functional.normalize(z.double()) @ functional.normalize(means.double()).T


def mean_and_distances(z: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 5, from the latents of one class's correctly classified samples."""
    mean = z.mean(0)
    return mean, cosine_distances(z, mean[None])[:, 0]


def fit_weibull(values: np.typing.NDArray[np.float64], location: float) -> Tail:
    """The maximum-likelihood fit to `values`, which are not all equal, and all lie above `location`."""
    top = values.max() - location
    logs = np.log1p((values - values.max()) / top)

    def slope(log_shape: float) -> float:
        weights = np.exp(math.exp(log_shape) * logs)
        return float(weights @ logs / weights.sum() - logs.mean() - math.exp(-log_shape))

    shape = math.exp(optimize.brentq(slope, -10, 60))
    return Tail(float(location), shape, float(top * np.exp(shape * logs).mean() ** (1 / shape)))


def _sorted(distances: Tensor, tail_size: float, name: str) -> tuple[np.typing.NDArray[np.float64], int]:
    """The distances in order, and how many make the tail. That is 0, with a warning, if no Weibull can be fitted."""
    values = np.sort(distances.detach().double().cpu().numpy())
    size = min(max(MIN_TAIL, round(tail_size * len(values))), len(values) - 1)
    if len(values) <= MIN_TAIL:
        cause = f"has {len(values)} of the {MIN_TAIL + 1} samples that a Weibull tail needs"
    elif len(np.unique(values[values > values[-size - 1] + 1e-9 * (1 + abs(values[-1]))].astype(np.float32))) < 2:
        cause = "has distances that are all equal in its tail"
    else:
        return values, size
    warnings.warn(f"{name} {cause}. Using an exponential tail from its largest distance.", stacklevel=1)
    return values, 0


def _exponential(values: np.typing.NDArray[np.float64]) -> Tail:
    return Tail(float(values[-1]), 1.0, max(float(values.std()), 0.1 * abs(float(values[-1])), 1e-3))


def fit_tail(distances: Tensor, tail_size: float, name: str) -> Tail:
    """Fit the largest `tail_size` of `distances`, and at least five, as libMR does: with the location 1 below them."""
    values, size = _sorted(distances, tail_size, name)
    return fit_weibull(values[-size:], values[-size] - TRANSLATION) if size else _exponential(values)


def fit_excess(distances: Tensor, tail_size: float, name: str) -> Tail:
    """Fit the same distances by how far they exceed the next largest, which suits values of any scale."""
    values, size = _sorted(distances, tail_size, name)
    location = values[-size - 1]
    return (
        fit_weibull(values[values > location + 1e-9 * (1 + abs(location))], location) if size else _exponential(values)
    )


def correct_or_all(members: Tensor, correct: Tensor, name: str) -> Tensor:
    """The members of a class that were classified correctly or, with a warning, all of them if those are too few."""
    chosen = members & correct
    if chosen.sum() > MIN_TAIL or chosen.sum() == members.sum():
        return chosen
    warnings.warn(
        f"{name} has too few correctly classified samples for a Weibull tail. Using all of them.", stacklevel=1
    )
    return members


def log_hazard(distances: Tensor, tails: Tensor) -> Tensor:
    """The logarithm of the power in eq. 6, for `distances` (n, classes) and `tails` (classes, 3).

    It ranks as the outlier probability does, without that one's ties at 0 and 1. The distance is clamped at the
    location, as the absolute value that eq. 6 prints would make the centre of a class an outlier.
    """
    location, shape, scale = tails.unbind(-1)
    return shape * ((distances - location) / scale).clamp(min=1e-30).log()


def probability(log_hazard: Tensor) -> Tensor:
    return -torch.expm1(-log_hazard.exp())


def outlier_probability(z: Tensor, means: Tensor, tails: Tensor) -> Tensor:
    """Eq. 6: the smallest outlier probability over the classes."""
    return probability(log_hazard(cosine_distances(z, means), tails).amin(1))


def fit_classes(z: Tensor, y: Tensor, correct: Tensor, tail_size: float, who: str) -> dict[int, tuple[Tensor, Tensor]]:
    """The mean and the tail of each label."""
    fits = {}
    for label in y.unique().tolist():
        name = f"{who}: class {label}"
        mean, distances = mean_and_distances(z[correct_or_all(y == label, correct, name)])
        fits[label] = mean, distances.new_tensor(fit_tail(distances, tail_size, name))
    return fits
