"""A frozen feature space for generative replay.

Replay that is drawn as pixels is blurred, and a classifier learns to call whatever is sharp new. Pooled features have
no sharpness to lose, and are far easier to generate.
"""

import itertools
import math
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.batching import batches
from .patches import PatchFeatures

FILTERS, GRID = 48, 5
MIN_SIDE = 16  # below which an image has little detail to blur
MAX_SIDE = 32  # at which images are drawn, before they are scaled to their own size
RIDGE = 0.01


class FeatureSpace(nn.Module):
    """From images to standardised random patch features, and by ridge regression back to a picture of them.

    Args:
        shape: The shape of one image.

    Examples:
        >>> space, x, zeros = networks.FeatureSpace((1, 16, 16)), torch.rand(20, 1, 16, 16), torch.zeros(20).long()
        >>> space.learn(data.tensor_dataset(x, zeros, zeros))
        >>> space.shape, space.draw(space(x)).shape == x.shape
        ((1200,), True)
    """

    centre: Tensor
    scale: Tensor
    products: Tensor
    crossed: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.patches = PatchFeatures(shape, FILTERS, GRID, pad=True)
        self.shape = (size := self.patches.out_features,)
        """Of one feature vector."""
        self._sides, self._drawn = shape[1:], (shape[0], *(min(side, MAX_SIDE) for side in shape[1:]))
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("products", torch.zeros(size + 1, size + 1))
        self.register_buffer("crossed", torch.zeros(size + 1, math.prod(self._drawn)))
        self._weights: Tensor | None = None

    @staticmethod
    def is_chosen(space: str | None, shape: tuple[int, ...], backbone: str) -> bool:
        """Whether a method replays here. With no `space`, it does for images that the backbone `conv` would read."""
        if space is None:
            return len(shape) == 3 and min(shape[1:]) >= MIN_SIDE and backbone == "conv"
        return space == "features" and len(shape) == 3

    def forward(self, x: Tensor) -> Tensor:
        """Features pass through."""
        return x if x.ndim == 2 else cast(Tensor, (self.patches(x) - self.centre) / self.scale)

    @torch.no_grad()
    def learn(self, dataset: Any) -> None:
        """Learn to draw the images of an Avalanche data set. The first one also fixes the standardisation."""
        if not self.products.any():
            some = itertools.islice(batches(dataset, None, self.centre.device, shuffle=True), 10)
            deviation, mean = torch.std_mean(torch.cat([self.patches(x) for x, _, _ in some]), 0, correction=0)
            self.centre.copy_(mean)
            self.scale.copy_(deviation + 0.1 * deviation.mean() + 1e-6)
        for x, _, _ in batches(dataset, None, self.centre.device):
            features = functional.pad(self(x), (0, 1), value=1)
            self.products.addmm_(features.T, features)
            self.crossed.addmm_(
                features.T, functional.adaptive_avg_pool2d(x, (self._drawn[1], self._drawn[2])).flatten(1)
            )
        self._weights = None

    def draw(self, features: Tensor) -> Tensor:
        """The images that have about these features."""
        if self._weights is None or self._weights.device != self.products.device:
            products = self.products.double()
            ridge = torch.full_like(products[0], RIDGE) * products.diagonal().mean() + 1e-6
            ridge[-1] = 1e-6  # the bias
            self._weights = torch.linalg.solve(products + ridge.diag(), self.crossed.double()).float()
        x = (functional.pad(features, (0, 1), value=1) @ self._weights).view(-1, *self._drawn).clamp(0, 1)
        return x if x.shape[2:] == self._sides else functional.interpolate(x, self._sides, mode="bilinear")

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._weights = None
        super()._load_from_state_dict(*args, **kwargs)
