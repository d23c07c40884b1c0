"""Where a class of one experience lies in the latent space, and drawing from there."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from cl_bench.networks import reparameterise

from ..evt import weibull
from ..openvae import sampling


class Region(NamedTuple):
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
    tail = weibull.fit_excess(distances, tail_size, f"openvae-plus: class {label}")
    return Region(label, centre, torch.linalg.cholesky(covariance).float(), tail)


def draw(region: Region, n: int, sampler: str, rejection_prior: float, classify: Callable[[Tensor], Tensor]) -> Tensor:
    """`n` latents that `classify` gives to the region's class."""
    bound = region.tail.bound(rejection_prior)

    def propose(count: int) -> Tensor:
        if sampler == "cone":
            return sampling.draw_in_cone(region.mean, bound, count)
        z = torch.randn(count, len(region.mean), device=region.mean.device)
        return region.mean + z @ region.factor.T if sampler == "posterior" else z

    def accept(z: Tensor) -> Tensor:
        own = classify(z) == region.label
        return own & (weibull.cosine_distances(z, region.mean[None])[:, 0] <= bound) if sampler == "posterior" else own

    return sampling.draw_accepted(n, propose, accept, f"openvae-plus: class {region.label}")
