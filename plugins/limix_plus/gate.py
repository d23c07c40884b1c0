"""A gate that asks the router whether a task's classes lie where an earlier task's did. It has no unit of its own."""

import torch
from torch import Tensor

THRESHOLD = 1.0  # standard deviations
NOISE = 2.0  # times what chance alone would put between two means


def shift(x: Tensor, y: Tensor, means: Tensor, labels: Tensor, counts: Tensor) -> float:
    """The root mean square of how far the classes of `x` (n, features) lie from an earlier task's, beyond chance.

    That task has a row of `means` for each of its `labels`, from `counts` samples. A class that it lacks is compared
    with the nearest that it has. The features are whitened, so the distance is in standard deviations.
    """
    classes, index, sizes = y.unique(return_inverse=True, return_counts=True)
    centres = x.new_zeros(len(classes), x.shape[1]).index_add_(0, index, x) / sizes[:, None]
    # The spread is measured on the new samples, as one that the router has fitted understates it.
    spread = (x - centres[index]).square().sum() / (len(x) - len(classes)) if len(x) > len(classes) else x.shape[1]
    squares = torch.cdist(centres, means).square() - NOISE * spread * (1 / sizes[:, None] + 1 / counts)
    same = classes[:, None] == labels
    nearest = squares.masked_fill(same.any(1, keepdim=True) & ~same, torch.inf).amin(1)
    return float((nearest @ sizes.to(nearest) / len(x)).clamp(min=0).sqrt())
