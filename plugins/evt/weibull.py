"""Weibull tails of distances: equations 5 and 6 of Mundt et al. (2022)."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor
from torch.nn import functional

MIN_TAIL = 5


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


def fit_tail(distances: Tensor, tail_size: float, name: str) -> Tail:
    """Fit the largest `tail_size` of `distances`, and at least five, by how far they exceed the next largest.

    Where that cannot be done, warn, and fall back to an exponential tail that starts at the largest distance.
    """
    values = np.sort(distances.detach().double().cpu().numpy())
    size = min(max(MIN_TAIL, round(tail_size * len(values))), len(values) - 1)
    location = values[-size - 1]
    excess = values[values > location + 1e-9 * (1 + abs(location))] - location
    if len(values) <= MIN_TAIL:
        cause = f"has {len(values)} of the {MIN_TAIL + 1} samples that a Weibull tail needs"
    elif len(excess) < 2 or np.ptp(excess) <= 1e-6 * excess[-1]:
        cause = "has distances that are all equal in its tail"
    else:
        shape, _, scale = stats.weibull_min.fit(excess / excess.mean(), floc=0)
        return Tail(float(location), float(shape), float(scale * excess.mean()))
    warnings.warn(f"{name} {cause}. Using an exponential tail from its largest distance.", stacklevel=1)
    return Tail(float(values[-1]), 1.0, max(float(values.std()), 0.1 * abs(float(values[-1])), 1e-3))


def correct_or_all(members: Tensor, correct: Tensor, name: str) -> Tensor:
    """The members of a class that were classified correctly or, with a warning, all of them if those are too few."""
    chosen = members & correct
    if chosen.sum() > MIN_TAIL or chosen.sum() == members.sum():
        return chosen
    warnings.warn(
        f"{name} has too few correctly classified samples for a Weibull tail. Using all of them.", stacklevel=1
    )
    return members


def outlier_score(values: Tensor, tails: Tensor) -> Tensor:
    """A score that rises with the outlier probability, but neither saturates at 1 nor ties at 0.

    `values` is (n, classes, cues) and `tails` (classes, cues, 3). The hazards of a class's cues add up, as those of
    independent tests do. The score is log(1 + hazard) for the class that fits best. Inside all of a class's tails
    the hazard is 0, and the score goes on below zero as the way left to the nearest one, in its scales.
    """
    location, shape, scale = tails.unbind(-1)
    excess = (values - location) / scale
    log_hazard = (shape * excess.clamp(min=0).log()).logsumexp(2)
    nearest = excess.amax(2)
    # Softplus, written out, as ONNX Runtime lacks it in float64.
    outside = log_hazard.clamp(min=0) + (-log_hazard.abs()).exp().log1p()
    return torch.where(nearest > 0, outside, nearest).amin(1)


def outlier_probability(score: Tensor) -> Tensor:
    """Eq. 6, with the distance clamped at the location: its absolute value would make a class's centre an outlier."""
    return -torch.expm1(-torch.expm1(score.clamp(min=0)))
