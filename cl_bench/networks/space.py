"""A frozen feature space for generative replay.

Replay that is drawn as pixels is blurred, and a classifier learns to call whatever is sharp new. Pooled features have
no sharpness to lose, and are far easier to generate.
"""

import itertools
import math
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data.batching import batches, eval_batch_size
from .patches import PatchFeatures
from .whitening import FITTED_ON, MIN_SIDE, WhitenedFeatures, suits_patches

FILTERS, GRID = 48, 5
MAX_SIDE = 32  # at which images are drawn, before they are scaled to their own size
RIDGE = 0.01
_MOST_REMEMBERED = 2**28  # values, which take 1 GiB
Patches = Literal["whitened", "random"]


def _keys(x: Tensor) -> Tensor:
    """A 64-bit hash of each image."""
    bits = x.float().flatten(1).contiguous().view(torch.int32)
    factors = torch.randint(2**62, bits.shape[1:], generator=torch.Generator().manual_seed(0))
    return (bits * factors.to(x.device)).sum(1)


class FeatureSpace(nn.Module):
    """From images to fixed patch features, and by ridge regression back to a picture of them.

    Args:
        shape: The shape of one image.
        patches: `whitened` for `WhitenedFeatures`, where the images suit them, or `random` for `PatchFeatures`.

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

    def __init__(self, shape: tuple[int, ...], patches: Patches = "random") -> None:
        super().__init__()
        self.whitened = patches == "whitened" and shape[0] in (1, 3)
        self.patches = WhitenedFeatures(shape) if self.whitened else PatchFeatures(shape, FILTERS, GRID, pad=True)
        self.shape = (size := self.patches.out_features,)
        """Of one feature vector."""
        self._remembered: tuple[Tensor, Tensor] | None = None  # sorted keys of images, and their features
        self._plain: Tensor | None = None
        self._sides, self._drawn = shape[1:], (shape[0], *(min(side, MAX_SIDE) for side in shape[1:]))
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))
        self.register_buffer("products", torch.zeros(size + 1, size + 1))
        self.register_buffer("crossed", torch.zeros(size + 1, math.prod(self._drawn)))
        self._weights: Tensor | None = None

    @staticmethod
    def is_chosen(space: str | None, shape: tuple[int, ...], backbone: str, patches: Patches = "random") -> bool:
        """Whether a method replays here. With no `space`, it does where that is better than a small backbone."""
        if space is not None:
            return space == "features" and len(shape) == 3
        if backbone == "mlp":
            return patches == "whitened" and suits_patches(shape)
        return len(shape) == 3 and min(shape[1:]) >= MIN_SIDE and backbone == "conv"

    def forward(self, x: Tensor) -> Tensor:
        """Features pass through."""
        if x.ndim == 2:
            return x
        if self._remembered is not None:
            (keys, features), wanted = self._remembered, _keys(x)
            places = torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)
            if torch.equal(keys[places], wanted):
                return features[places]
        return cast(Tensor, (self.patches(x) - self.centre) / self.scale)

    def note(self, x: Tensor) -> None:
        """Give it a step's images before they are augmented, for `of_step`."""
        self._plain = x if self.whitened and x.ndim == 4 else None

    def of_step(self, x: Tensor) -> Tensor:
        """The features of a training batch. Whitened ones are of the images as `note` got them.

        They would show a crop's border and its shift so plainly that those alone told a real sample from replay.
        """
        plain, self._plain = self._plain, None
        return cast(Tensor, self(x if plain is None or x.ndim == 2 else torch.cat([plain, x[len(plain) :]])))

    def _fit(self, dataset: Any) -> None:
        shuffled = (x for x, _, _ in batches(dataset, None, self.centre.device, shuffle=True))
        if isinstance(self.patches, WhitenedFeatures):
            some = itertools.islice(shuffled, -(-FITTED_ON // eval_batch_size((self._drawn[0], *self._sides))))
            self.patches.fit(torch.cat(list(map(self.patches.patches, some))))
            return
        deviation, mean = torch.std_mean(
            torch.cat(list(map(self.patches, itertools.islice(shuffled, 10)))), 0, correction=0
        )
        self.centre.copy_(mean)
        self.scale.copy_(deviation + 0.1 * deviation.mean() + 1e-6)

    @torch.no_grad()
    def learn(self, dataset: Any, *, remember: bool = False) -> None:
        """Learn to draw the images of an Avalanche data set. The first one also fixes the scale of the features.

        With `remember`, their features are kept until `release`, so that each epoch need not compute them again.
        """
        self.release()
        if not self.products.any():
            self._fit(dataset)
        remember, kept = remember and self.whitened and len(dataset) * self.shape[0] <= _MOST_REMEMBERED, []
        for x, _, _ in batches(dataset, None, self.centre.device):
            features = functional.pad(self(x), (0, 1), value=1)
            self.products.addmm_(features.T, features)
            self.crossed.addmm_(
                features.T, functional.adaptive_avg_pool2d(x, (self._drawn[1], self._drawn[2])).flatten(1)
            )
            kept += [(_keys(x), features[:, :-1])] if remember else []
        self._weights = None
        if kept:
            keys, order = torch.cat([part for part, _ in kept]).sort()
            self._remembered = keys, torch.cat([part for _, part in kept])[order]

    def release(self) -> None:
        """Drop the features that `learn` has remembered."""
        self._remembered = None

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
