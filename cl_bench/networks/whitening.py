"""Patch features in which every direction counts alike, so that a squared error keeps what tells classes apart.

A VAE spends itself on the directions that vary most. Among patch features, those say little of the class.
"""

import functools
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from .dead_leaves import SIDE, dead_leaves
from .whitened import WhitenedPatches

FILTERS, SECOND = 32, 128
KEPT = 800  # directions
MIN_SIDE = 16  # below which an image has little detail
FITTED_ON = 4000  # images of the data, at the most
_LEAVES = 500  # images, each of which counts in eight positions
_FLOOR = 0.05  # that is added to each variance


def suits_patches(shape: tuple[int, ...]) -> bool:
    """True for grey and colour images from 16 x 16 up."""
    return len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) >= MIN_SIDE


def quick_patches(shape: tuple[int, ...]) -> WhitenedPatches:
    return WhitenedPatches(shape, FILTERS, SECOND, mirror=False)


@functools.cache
def _covariance_of_leaves(shape: tuple[int, ...], sizes: tuple[int, int]) -> Tensor:
    patches, leaves = quick_patches(shape), dead_leaves(_LEAVES, shape[0])
    turned = (side.rot90(turns, (2, 3)) for side in (leaves, leaves.flip(3)) for turns in range(4))
    return torch.cat([patches(functional.interpolate(x, shape[1:], mode="bilinear")) for x in turned]).T.cov()


class WhitenedFeatures(nn.Module):
    """A small set of `WhitenedPatches`, and a projection of them in which every direction varies about alike.

    The projection is fitted once, to the first data together with made-up images, which stand for data that is to come.

    Args:
        shape: The (1 or 3, height, width) of one input.

    Examples:
        >>> features, x = networks.WhitenedFeatures((1, 8, 8)), torch.rand(20, 1, 8, 8)
        >>> features.fit(features.patches(x))
        >>> features(x).shape == (20, features.out_features)
        True
    """

    centre: Tensor
    projection: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.patches = quick_patches(shape)
        """The features before the projection."""
        self.out_features = min(KEPT, self.patches.out_features)
        self._shape = (shape[0], *(min(side, SIDE) for side in shape[1:]))
        self.register_buffer("centre", torch.zeros(self.patches.out_features))
        self.register_buffer("projection", torch.zeros(self.patches.out_features, self.out_features))

    @torch.no_grad()
    def fit(self, features: Tensor) -> None:
        """`features` are some that `patches` has given."""
        self.centre.copy_(features.mean(0))
        leaves = _covariance_of_leaves(self._shape, (FILTERS, SECOND)).to(features)
        covariance = (features.T.cov(correction=0) + leaves) / 2
        deviation = covariance.diagonal().sqrt()
        scale = deviation + 0.1 * deviation.mean()
        variances, axes = (
            part[..., -self.out_features :] for part in torch.linalg.eigh(covariance / scale.outer(scale))
        )
        gains = (variances + _FLOOR).rsqrt()
        self.projection.copy_(axes * gains / scale[:, None] / (variances * gains.square()).mean().sqrt())

    def project(self, features: Tensor) -> Tensor:
        """From what `patches` gives."""
        return (features - self.centre) @ self.projection

    def forward(self, x: Tensor) -> Tensor:
        return self.project(cast(Tensor, self.patches(x)))
