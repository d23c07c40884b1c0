"""Image features that need no data and no download: two layers of whitened patches (after Coates et al. 2011)."""

import functools
import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..io.media import Array
from ..transforms.cache import cached
from .dead_leaves import SIDE, dead_leaves

_PATCH, _SECOND_PATCH = 5, 3
_GRID, _MIDDLE_GRID, _SECOND_GRID, _THUMBNAIL = 3, 8, 2, 4
_COMPONENTS = 48  # of the first layer, which the second reads
_THRESHOLD = 0.5
_FLAT = 10 / 255**2  # the variance of a patch that has no contrast to speak of
_SMALLEST = 16
_IMAGES_AT_ONCE = 8  # which keeps the responses in the CPU's cache


def _averaging(size: int, cells: int, width: float) -> Tensor:
    """(cells, size): a Gaussian window around the middle of each cell, whose deviation is `width` cells."""
    middles = (torch.arange(cells) + 0.5) * size / cells
    weights = (-0.5 * ((torch.arange(size) + 0.5 - middles[:, None]) / max(width * size / cells, 0.35)) ** 2).exp()
    weights = weights * (weights > 1e-6)  # which leaves no denormals
    return weights / weights.sum(1, keepdim=True)


def _pooling(size: Sequence[int], cells: int, width: float = 0.5) -> Tensor:
    return torch.kron(_averaging(size[0], cells, width), _averaging(size[1], cells, width))


def _first_patches(x: Tensor) -> Tensor:
    """(n, positions, values), each of zero mean and about unit contrast."""
    patches = functional.unfold(x, _PATCH).transpose(1, 2)
    patches = patches - patches.mean(2, keepdim=True)
    return patches * (patches.square().mean(2, keepdim=True) + _FLAT).rsqrt()


def _second_patches(middle: Tensor, mean: Tensor, components: Tensor) -> Tensor:
    maps = ((middle - mean) @ components).transpose(1, 2).unflatten(2, (_MIDDLE_GRID, _MIDDLE_GRID))
    patches = functional.unfold(maps, _SECOND_PATCH).transpose(1, 2)
    return patches * (patches.square().mean(2, keepdim=True) + 1e-6).rsqrt()


def _pooled(responses: Tensor, pooling: Tensor) -> Tensor:
    """From (n, positions, filters) to (n, cells, 2 x filters): both signs past a threshold, averaged, and the root."""
    return torch.cat([pooling @ (sign * responses - _THRESHOLD).relu_() for sign in (1, -1)], 2).sqrt()


def _filters(patches: Tensor, count: int, floor: float, rounds: int, random: torch.Generator) -> Tensor:
    """(values, count): the directions that spherical k-means finds among the whitened patches."""
    patches = patches[torch.randperm(len(patches), generator=random)[:40_000]]
    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    whiten = axes * (variances + floor * variances.mean()).rsqrt() @ axes.T
    white = patches @ whiten
    centres = functional.normalize(white[:count])
    for _ in range(rounds):
        similarity = white @ centres.T
        nearest = similarity.abs().argmax(1)
        centres = functional.normalize(centres.index_add(0, nearest, white * similarity.gather(1, nearest[:, None])))
    return cast(Tensor, whiten @ centres.T)


def _learn(channels: int, filters: int, second: int) -> list[Tensor]:
    images, random = dead_leaves(300, channels), torch.Generator().manual_seed(0)
    first = _filters(_first_patches(images[:100]).flatten(0, 1), filters, 0.1, 5, random)
    pooling = _pooling([SIDE - _PATCH + 1] * 2, _MIDDLE_GRID, 0.45)
    middle = torch.cat([_pooled(_first_patches(part) @ first, pooling) for part in images.split(_IMAGES_AT_ONCE)])
    mean = middle.mean((0, 1))
    variances, axes = (part[..., -_COMPONENTS:] for part in torch.linalg.eigh((middle - mean).flatten(0, 1).T.cov()))
    components = axes * variances.clamp(min=1e-8).pow(-0.25)  # half whitened, which did best on validation data
    patches = _second_patches(middle, mean, components).flatten(0, 1)
    later = _filters(patches, second, 1.0, 2, random)
    return [first, mean, components, later / (patches @ later).std()]


@functools.cache
def _dictionary(channels: int, filters: int, second: int) -> list[Tensor]:
    kept = min(_COMPONENTS, 2 * filters)
    shapes = [(channels * _PATCH**2, filters), (2 * filters,), (2 * filters, kept), (kept * _SECOND_PATCH**2, second)]

    def compute() -> Array:
        return torch.cat([part.flatten() for part in _learn(channels, filters, second)]).numpy()

    values = torch.tensor(cached(f"whitened patches 1 {shapes}", [], compute))
    return [part.view(shape) for part, shape in zip(values.split(list(map(math.prod, shapes))), shapes, strict=True)]


class WhitenedPatches(nn.Module):
    """Fixed features of small images. The filters come from made-up images, so they are the same for all data.

    The first layer compares each 5 x 5 patch with its filters, and the second each 3 x 3 patch of the first one's
    pooled responses. The features are those of both layers and a thumbnail, summed over the image and its mirror
    image, and then a part of their differences, which tell left from right. Images are read at 16 to 32 pixels.

    Args:
        shape: The (1 or 3, height, width) of one input.
        filters: The number of filters in the first layer.
        second: The number in the second.

    Examples:
        >>> features = networks.WhitenedPatches((1, 8, 8), filters=6, second=9)
        >>> features(torch.rand(3, 1, 8, 8)).shape, features.blocks
        (torch.Size([3, 220]), [108, 72, 16, 24])
    """

    first: Tensor
    mean: Tensor
    components: Tensor
    second: Tensor
    rows: Tensor
    columns: Tensor
    first_pooling: Tensor
    second_pooling: Tensor
    thumbnail: Tensor

    def __init__(self, shape: tuple[int, ...], filters: int = 96, second: int = 512) -> None:
        super().__init__()
        size = [min(max(side, _SMALLEST), SIDE) for side in shape[1:]]
        self._resized, self._unmirrored = tuple(size) != tuple(shape[1:]), max(1, second // 3)
        for name, values in zip(
            ("first", "mean", "components", "second"), _dictionary(shape[0], filters, second), strict=True
        ):
            self.register_buffer(name, values.clone())
        positions = [side - _PATCH + 1 for side in size]
        rows, columns = (
            torch.eye(old) if old == new else _averaging(old, new, 0.4)
            for old, new in zip(shape[1:], size, strict=True)
        )
        constants = {
            "rows": rows,
            "columns": columns.T.contiguous(),
            "first_pooling": torch.cat([_pooling(positions, _GRID), _pooling(positions, _MIDDLE_GRID, 0.45)]),
            "second_pooling": _pooling([_MIDDLE_GRID - _SECOND_PATCH + 1] * 2, _SECOND_GRID),
            "thumbnail": _pooling(size, _THUMBNAIL, 0.3).T.contiguous(),
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)
        cells = 2 * _SECOND_GRID**2
        self.blocks = [2 * filters * _GRID**2, cells * second, shape[0] * _THUMBNAIL**2, cells * self._unmirrored]
        """The widths of the features' parts: the first layer, the second, the thumbnail and the differences."""
        self.out_features = sum(self.blocks)

    def _layers(self, x: Tensor) -> tuple[Tensor, Tensor]:
        pooled = _pooled(_first_patches(x) @ self.first, self.first_pooling)
        patches = _second_patches(pooled[:, _GRID**2 :], self.mean, self.components)
        return pooled[:, : _GRID**2], _pooled(patches @ self.second, self.second_pooling)

    def _features(self, x: Tensor) -> Tensor:
        (first, second), (first_mirrored, second_mirrored) = self._layers(x), self._layers(x.flip(3))
        differences = (second - second_mirrored).unflatten(2, (2, -1))[..., : self._unmirrored]
        parts = first + first_mirrored, second + second_mirrored, x.flatten(2) @ self.thumbnail, differences
        return torch.cat([part.flatten(1) for part in parts], 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.rows @ x @ self.columns if self._resized else x
        return torch.cat([self._features(part) for part in x.split(_IMAGES_AT_ONCE if x.is_cpu else 256)])
