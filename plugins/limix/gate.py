"""The Dirichlet-process gate of equations 4 to 8: does a new task reuse a component, or get its own?"""

import math
from collections.abc import Sequence
from statistics import geometric_mean

import torch
from torch import Tensor

MARGIN = 1.05  # by which K must exceed that of a component's own data, as two draws of one task differ a little
POSITION = 1 / 3  # of the way to another task's K; midway, reuse cost MSFIRC four points on validation data


def distance(new: Tensor, generated: Tensor) -> float:
    """K of eq. 6, from a component's ELBO on new samples and on its own. As in the authors' code, of their means."""
    return abs(float(new.mean() - generated.mean()))


def shares(k: Tensor, threshold: float) -> Tensor:
    """The fraction in eq. 5 for each row of `k` (rows, components). The added last column is that of V."""
    k = torch.cat([k.double(), torch.full((len(k), 1), threshold, dtype=torch.float64, device=k.device)], 1)
    return k.clamp(min=1e-300).reciprocal().softmax(1)  # exp(1 / K) itself overflows near K = 0


def probabilities(k: Tensor, threshold: float, samples: int, concentration: float) -> Tensor:
    """Eq. 4 for each component, and in the last column eq. 7 for a new one."""
    counts = (samples - 1) * shares(k, threshold)
    counts[:, -1] += concentration
    return counts / (samples - 1 + concentration)


def choose(
    k: Tensor, threshold: float, samples: int, concentration: float, *, may_expand: bool = True
) -> tuple[int, list[float]]:
    """Eq. 8: the most probable component over the rows, and the mean probabilities."""
    mean = probabilities(k, threshold, samples, concentration).mean(0)
    # A small V leaves the components no probability to be told apart by, so they are compared among themselves.
    best = mean.argmax() if may_expand else probabilities(k, torch.inf, samples, 0).mean(0)[:-1].argmax()
    return int(best), mean.tolist()


def derived_threshold(own: Sequence[float], apart: Sequence[float]) -> float:
    """V, which the paper sets by hand for each experiment.

    `own` has the K of each earlier task under the component that learned it, and `apart` the smallest K that each task
    had which then got a new component. V lies between the two on a logarithmic scale, and always above `own`.
    """
    near = geometric_mean([max(k, 1e-9) for k in own])
    far = geometric_mean([max(k, 1e-9) for k in apart] or [near])
    return near * max(MARGIN, math.pow(far / near, POSITION))
