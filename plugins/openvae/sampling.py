"""Latents for replay (eq. 3), from the prior or from where the aggregate posterior of a class lies (eq. 4 to 6)."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from scipy import special
from torch import Tensor
from torch.nn import functional

ROUNDS = 12
MIN_DRAWS = 256


def draw_from_prior(
    n: int, dimensions: int, classify: Callable[[Tensor], Tensor], device: torch.device
) -> tuple[Tensor, Tensor]:
    """Eq. 3: latents from the whole prior, and the classifier's label for each."""
    z = torch.randn(n, dimensions, device=device)
    return z, classify(z)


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


def draw_accepted(n: int, propose: Callable[[int], Tensor], accept: Callable[[Tensor], Tensor], name: str) -> Tensor:
    """`n` of the latents that `propose(count)` gives and `accept` takes. It always ends: too few are repeated."""
    kept = []
    for _ in range(ROUNDS):
        z = propose(max(n, MIN_DRAWS))
        kept.append(z[accept(z)])
        if sum(map(len, kept)) >= n:
            break
    found = torch.cat(kept)
    if not len(found):
        warnings.warn(f"{name} had no draw that was accepted. Replaying unfiltered ones.", stacklevel=1)
        found = z
    return found[torch.arange(n, device=z.device) % len(found)]
