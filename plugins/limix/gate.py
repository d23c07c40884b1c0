"""The Dirichlet-process gate: does a new task reuse a component, or get its own?"""

import torch
from torch import Tensor


def distances(new: Tensor, generated: Tensor) -> Tensor:
    """K of eq. 6, from a component's ELBO on new samples and on as many of its own making."""
    return (new - generated).abs()


def probabilities(k: Tensor, threshold: float, samples: int, concentration: float) -> Tensor:
    """Eq. 4, 5 and 7 for each row of `k` (group, components). The added last column is for a new component."""
    k = torch.cat([k.double(), torch.full((len(k), 1), threshold, dtype=torch.float64, device=k.device)], 1)
    shares = k.clamp(min=1e-300).reciprocal().softmax(1)  # exp(1 / K) itself overflows near K = 0
    counts = (samples - 1) * shares
    counts[:, -1] += concentration
    return counts / (samples - 1 + concentration)


def choose(
    k: Tensor, threshold: float, samples: int, concentration: float, *, may_expand: bool = True
) -> tuple[int, list[float]]:
    """Eq. 8: the most probable component over the group, and the mean probabilities."""
    mean = probabilities(k, threshold, samples, concentration).mean(0)
    # A small V leaves the components no probability to be told apart by, so they are compared among themselves.
    best = mean.argmax() if may_expand else probabilities(k, torch.inf, samples, 0).mean(0)[:-1].argmax()
    return int(best), mean.tolist()
