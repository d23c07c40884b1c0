"""Has the data moved? A VAE cannot tell where the new domain is simpler than its own, as a sketch is than a photo."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .component import FEWEST

THRESHOLD = 1.0  # standard deviations
NOISE = 2.0  # times what chance alone would put between two means


def shift(x: Tensor, y: Tensor, means: Tensor, counts: Tensor) -> tuple[float, Tensor]:
    """How far the samples `x` have moved together from their classes, and which have gone at least half that way.

    Each label has a row of `means`, which was taken over `counts` samples. The distance is in standard deviations
    along the direction of the move, and leaves out what chance explains.
    """
    residuals, shares = x - means[y], y.bincount(minlength=len(counts)) / len(y)
    mean = residuals.mean(0)
    chance = residuals.var(0).sum() * (1 / len(y) + (shares.square() / counts.clamp(min=1)).sum())
    along = residuals @ mean / mean.norm().clamp(min=1e-12)
    distance = (mean.square().sum() - NOISE * chance).clamp(min=0).sqrt() / along.std().clamp(min=1e-12)
    return float(distance), along > mean.norm() / 2


class Moves(NamedTuple):
    """Where a batch of samples stands to each component."""

    known: Tensor
    """(samples, components): True where the component has the sample's label."""
    moved: Tensor
    """(samples, components): True where the sample belongs to a move away from the component's classes."""
    homes: list[int]
    """The components that know enough of the batch to tell, and that it has not moved from."""

    @property
    def strays(self) -> Tensor:
        """True for a sample that has moved away from every component that has its label."""
        return self.known.any(1) & (self.moved == self.known).all(1)


def moves(x: Tensor, y: Tensor, components: Sequence[tuple[Tensor, Tensor]]) -> Moves:
    """Each of `components` is the means and the counts of its classes."""
    known = torch.zeros(len(y), len(components), dtype=torch.bool, device=y.device)
    moved, homes = known.clone(), []
    for index, (means, counts) in enumerate(components):
        rows = known[:, index] = counts[y] > 0
        if rows.sum() >= FEWEST:
            distance, gone = shift(x[rows], y[rows], means, counts)
            if distance > THRESHOLD:
                moved[rows, index] = gone
            else:
                homes.append(index)
    return Moves(known, moved, homes)
