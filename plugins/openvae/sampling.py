"""Where a class lies in the latent space, and drawing from there."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.nn import functional

from cl_bench.networks import reparameterise

from ..evt import weibull
from .config import Sampler

ROUNDS = 12
MIN_DRAWS = 256


class Region(NamedTuple):
    """One class of one experience."""

    label: int
    mean: Tensor
    factor: Tensor  # Cholesky factor of the aggregate posterior's covariance
    tail: weibull.Tail
    centre: Tensor | None = None  # among whitened features, the mean of its real samples


def fit_region(label: int, mean: Tensor, log_variance: Tensor, tail_size: float) -> Region:
    """From the posteriors of a class's samples. The tail is fitted on draws from them, as replay consists of draws."""
    centre = mean.mean(0)
    spread = (mean - centre).double()
    covariance = spread.T @ spread / len(mean) + (log_variance.double().exp().mean(0) + 1e-8).diag()
    distances = weibull.cosine_distances(reparameterise(mean, log_variance), centre[None])[:, 0]
    tail = weibull.fit_tail(distances, tail_size, f"openvae: class {label}")
    return Region(label, centre, torch.linalg.cholesky(covariance).float(), tail)


def draw_in_cone(axis: Tensor, max_distance: float, n: int) -> Tensor:
    """Draw from N(0, I) given that the cosine distance to `axis` is at most `max_distance`, without rejection.

    The radius is independent of the direction. Half the cosine distance of a uniform direction follows
    Beta(a, a) with a = (d - 1) / 2, which is cut off through its inverse CDF. What is left is a uniform direction
    at right angles to the axis.
    """
    dimensions = len(axis)
    a, limit = (dimensions - 1) / 2, min(max(max_distance / 2, 0.0), 1.0)
    uniform, mass = 1 - torch.rand(n, dtype=torch.float64).numpy(), special.betainc(a, a, limit)
    if mass > 1e-250:
        half = special.betaincinv(a, a, uniform * mass)
    else:  # the mass underflows: it then lies close to the limit, where the density is a power law
        half = limit * uniform ** (1 / (1 + (a - 1) * (1 - limit / (1 - limit))))
    along, across = (
        torch.from_numpy(part).to(axis)[:, None] for part in (1 - 2 * half, 2 * np.sqrt(half * (1 - half)))
    )
    unit = functional.normalize(axis, dim=0)
    noise = torch.randn(n, dimensions, device=axis.device)
    sideways = functional.normalize(noise - (noise @ unit)[:, None] * unit)
    radius: Tensor = torch.randn_like(noise).norm(dim=1, keepdim=True)
    return radius * (along * unit + across * sideways)


def draw(
    region: Region, n: int, sampler: Sampler, rejection_prior: float, classify: Callable[[Tensor], Tensor]
) -> Tensor:
    """`n` latents that `classify` gives to the region's class. It always ends: too few are repeated."""
    bound, size = region.tail.bound(rejection_prior), max(n, MIN_DRAWS)
    kept = []
    for _ in range(ROUNDS):
        if sampler == "cone":
            z = draw_in_cone(region.mean, bound, size)
        else:
            z = torch.randn(size, len(region.mean), device=region.mean.device)
        accepted = torch.ones(size, dtype=torch.bool, device=z.device)
        if sampler == "posterior":
            z = region.mean + z @ region.factor.T
            accepted = weibull.cosine_distances(z, region.mean[None])[:, 0] <= bound
        kept.append(z[accepted & (classify(z) == region.label)])
        if sum(map(len, kept)) >= n:
            break
    found = torch.cat(kept)
    if not len(found):
        warnings.warn(
            f"openvae: no draw for class {region.label} was accepted. Replaying unfiltered ones.", stacklevel=1
        )
        found = z
    return found[torch.arange(n, device=z.device) % len(found)]
