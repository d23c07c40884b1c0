"""Patch features in which every direction counts alike, so that a squared error keeps what tells classes apart.

A VAE spends itself on the directions that vary most. Among patch features, those say little of the class.
"""

import functools
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..io.media import Array
from .cache import cached_constant
from .dead_leaves import SIDE, dead_leaves
from .patch_features import WhitenedPatches

FILTERS, SECOND = 32, 128
KEPT = 800  # directions
MIN_SIDE = 16  # below which an image has little detail
_LEAVES = 500  # images, each of which counts in eight positions
_FLOOR = 0.05  # that is added to each variance


def suits_patches(shape: tuple[int, ...]) -> bool:
    """True for grey and colour images from 16 x 16 up."""
    return len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) >= MIN_SIDE


def quick_patches(shape: tuple[int, ...]) -> WhitenedPatches:
    return WhitenedPatches(shape, FILTERS, SECOND, mirror=False)


@functools.cache
def _covariance_of_leaves(shape: tuple[int, ...], sizes: tuple[int, ...]) -> Tensor:
    def compute() -> Array:
        patches, leaves = quick_patches(shape), dead_leaves(_LEAVES, shape[0])
        turned = (side.rot90(turns, (2, 3)) for side in (leaves, leaves.flip(3)) for turns in range(4))
        features = [patches(functional.interpolate(x, shape[1:], mode="bilinear")) for x in turned]
        return torch.cat(features).T.cov().numpy()

    return torch.tensor(cached_constant(f"covariance of leaves {shape} {sizes}", compute))


class Whitening(nn.Module):
    """A projection of feature vectors onto their main directions, in which each varies about alike.

    Args:
        features: The length of a feature vector.

    Examples:
        >>> whitening, x = networks.Whitening(3), torch.randn(500, 3) * torch.tensor([1, 10, 100])
        >>> whitening.fit(x)
        >>> whitening(x).std(0).round()
        tensor([1., 1., 1.])
    """

    centre: Tensor
    projection: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.out_features = min(KEPT, features)
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("projection", torch.zeros(features, self.out_features))

    def _covariance(self, features: Tensor) -> Tensor:
        return features.T.cov(correction=0).view(len(self.centre), -1)

    @torch.no_grad()
    def fit(self, features: Tensor) -> None:
        """Find the projection for `features` (n, features)."""
        self.centre.copy_(features.mean(0))
        covariance = self._covariance(features)
        deviation = covariance.diagonal().sqrt()
        scale = (deviation + 0.1 * deviation.mean()).clamp(min=1e-12)
        variances, axes = (
            part[..., -self.out_features :] for part in torch.linalg.eigh(covariance / scale.outer(scale))
        )
        gains = (variances + _FLOOR).rsqrt()
        spread = (variances * gains.square()).mean().clamp(min=1e-12).sqrt()
        self.projection.copy_(axes * gains / scale[:, None] / spread)

    def project(self, features: Tensor) -> Tensor:
        """Apply it."""
        return (features - self.centre) @ self.projection

    def forward(self, x: Tensor) -> Tensor:
        return self.project(x)


class WhitenedFeatures(Whitening):
    """A small set of `WhitenedPatches` and their `Whitening`: what `scenario.encoder=patches` gives.

    It is fitted once, to what `patches` gives for the first data and for made-up images, which stand for later data.

    Args:
        shape: The (1 or 3, height, width) of one input.

    Examples:
        >>> features, x = networks.WhitenedFeatures((1, 8, 8)), torch.rand(20, 1, 8, 8)
        >>> features.fit(features.patches(x))
        >>> features(x).shape == (20, features.out_features)
        True
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        patches = quick_patches(shape)
        super().__init__(patches.out_features)
        self.patches = patches
        """The features before the projection."""
        self._shape = (shape[0], *(min(side, SIDE) for side in shape[1:]))

    def _covariance(self, features: Tensor) -> Tensor:
        leaves = _covariance_of_leaves(self._shape, (FILTERS, SECOND, _LEAVES))
        return (super()._covariance(features) + leaves.to(features)) / 2

    def forward(self, x: Tensor) -> Tensor:
        return self.project(cast(Tensor, self.patches(x)))
