"""Choosing the samples that VCL keeps."""

import torch
from torch import Tensor


def k_centre(x: Tensor, size: int) -> Tensor:
    """Greedily, the indices of `size` rows of which each is the furthest from those before it (Gonzalez 1985)."""
    x = x.flatten(1)
    lengths = x.square().sum(1)
    chosen = [0]
    nearest = torch.full_like(lengths, torch.inf)
    while len(chosen) < size:
        nearest = nearest.minimum(lengths - 2 * (x @ x[chosen[-1]]) + lengths[chosen[-1]])
        nearest[chosen[-1]] = -torch.inf
        chosen.append(int(nearest.argmax()))
    return torch.tensor(chosen)


def choose(x: Tensor, size: int, method: str) -> Tensor:
    return k_centre(x, size) if method == "k-centre" else torch.randperm(len(x))[:size]
