"""Image features that need no data and no download: two layers of whitened patches (after Coates et al. 2011)."""

import functools
import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.weak import WeakIdKeyDictionary

from ..io.media import Array
from .cache import cached_constant
from .dead_leaves import SIDE, dead_leaves
from .usage import note_use

_PATCH, _SECOND_PATCH = 5, 3
# Each grid has its cells along a side, and the deviation of their windows.
_GRID, _MIDDLE_GRID, _SECOND_GRID, _THUMBNAIL = (3, 0.5), (8, 0.45), (2, 0.5), (4, 0.3)
_COMPONENTS = 48  # of the first layer, which the second reads
_THRESHOLD = 0.5
_FLAT = 10 / 255**2  # the variance of a patch that has no contrast to speak of
_SMALLEST = 16
_IMAGES_AT_ONCE = 8  # which keeps the responses in the CPU's cache
_MOST_REMEMBERED = 512  # images
# An exam asks a model and each scorer about one batch in turn. An entry goes when its batch does.
_LATEST: Any = WeakIdKeyDictionary()


def _averaging(size: int, cells: int, width: float) -> Tensor:
    """(cells, size): a Gaussian window around the middle of each cell, whose deviation is `width` cells."""
    middles = (torch.arange(cells) + 0.5) * size / cells
    weights = (-0.5 * ((torch.arange(size) + 0.5 - middles[:, None]) / max(width * size / cells, 0.35)) ** 2).exp()
    weights = weights * (weights > 1e-6)  # which leaves no denormals
    return weights / weights.sum(1, keepdim=True)


class _Pooling(nn.Module):
    """From responses (n, height, width, filters) to (n, cells, cells, 2 x filters), for each of several grids.

    Both signs of a response count past a threshold. They are averaged over each cell, and the root is taken.
    """

    down: Tensor
    across: Tensor

    def __init__(self, size: Sequence[int], *grids: tuple[int, float]) -> None:
        super().__init__()
        self._cells = [cells for cells, _ in grids]
        for name, side in zip(("down", "across"), size, strict=True):
            self.register_buffer(name, torch.cat([_averaging(side, *grid) for grid in grids]), persistent=False)

    def forward(self, responses: Tensor, gains: Tensor) -> list[Tensor]:
        """Each response is first multiplied by its position's gain."""
        shift, width = responses.new_tensor(-_THRESHOLD), responses.shape[2]
        signs = (torch.addcmul(shift, responses, gain).relu_().flatten(2) for gain in (gains, -gains))
        rows = torch.cat([(self.down @ part).unflatten(2, (width, -1)) for part in signs], 3)
        parts = zip(self.across.split(self._cells), rows.split(self._cells, 1), strict=True)
        return [(across @ part).sqrt() for across, part in parts]


def _responses(x: Tensor, filters: Tensor) -> Tensor:
    """From (n, height, width, channels) to the same form, in which convolutions are quickest on a CPU."""
    return functional.conv2d(x.permute(0, 3, 1, 2), filters).permute(0, 2, 3, 1)


def _local_mean(x: Tensor, side: int) -> Tensor:
    """Over each patch, and over the channels."""
    return functional.avg_pool2d(x.mean(3)[:, None], side, 1)[:, 0, :, :, None]


def _first_gains(x: Tensor) -> Tensor:
    """What brings each patch to about unit contrast."""
    return ((_local_mean(x.square(), _PATCH) - _local_mean(x, _PATCH).square()).clamp(min=0) + _FLAT).rsqrt()


def _second_gains(maps: Tensor) -> Tensor:
    return (_local_mean(maps.square(), _SECOND_PATCH) + 1e-6).rsqrt()


def _patches(x: Tensor, side: int, gains: Tensor) -> Tensor:
    """(patches, values)."""
    return functional.unfold(x.permute(0, 3, 1, 2), side).transpose(1, 2).flatten(0, 1) * gains.reshape(-1, 1)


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
    images, random = dead_leaves(300, channels).permute(0, 2, 3, 1).contiguous(), torch.Generator().manual_seed(0)
    patches = _patches(images[:100], _PATCH, _first_gains(images[:100]))
    first = _filters(patches - patches.mean(1, keepdim=True), filters, 0.1, 5, random).T
    first = (first - first.mean(1, keepdim=True)).reshape(filters, channels, _PATCH, _PATCH)
    pooling = _Pooling([SIDE - _PATCH + 1] * 2, _MIDDLE_GRID)
    parts = images.split(_IMAGES_AT_ONCE)
    middle = torch.cat([pooling(_responses(part, first), _first_gains(part))[0] for part in parts])
    mean = middle.mean((0, 1, 2))
    variances, axes = (part[..., -_COMPONENTS:] for part in torch.linalg.eigh(middle.flatten(0, 2).T.cov()))
    components = axes * variances.clamp(min=1e-8).pow(-0.25)  # half whitened, which did best on validation data
    maps = (middle - mean) @ components
    patches = _patches(maps, _SECOND_PATCH, _second_gains(maps))
    later = _filters(patches, second, 1.0, 2, random)
    return [first, mean, components, (later / (patches @ later).std()).T]


@functools.cache
def _dictionary(channels: int, filters: int, second: int) -> list[Tensor]:
    kept = min(_COMPONENTS, 2 * filters)
    shapes = [
        (filters, channels, _PATCH, _PATCH),
        (2 * filters,),
        (2 * filters, kept),
        (second, kept, _SECOND_PATCH, _SECOND_PATCH),
    ]

    def compute() -> Array:
        return torch.cat([part.flatten() for part in _learn(channels, filters, second)]).numpy()

    values = torch.tensor(cached_constant(f"whitened patches {shapes}", compute))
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
        mirror: Whether to read the mirror image too. Without it, the features take half the time.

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
    thumbnail: Tensor

    def __init__(self, shape: tuple[int, ...], filters: int = 96, second: int = 512, *, mirror: bool = True) -> None:
        super().__init__()
        self._mirror = mirror
        size = [min(max(side, _SMALLEST), SIDE) for side in shape[1:]]
        self._resized, self._unmirrored = (
            tuple(size) != tuple(shape[1:]),
            min(192, max(1, second // 3)) if mirror else 0,
        )
        for name, values in zip(
            ("first", "mean", "components", "second"), _dictionary(shape[0], filters, second), strict=True
        ):
            self.register_buffer(name, values.clone())
        positions = [side - _PATCH + 1 for side in size]
        rows, columns = (
            torch.eye(old) if old == new else _averaging(old, new, 0.4)
            for old, new in zip(shape[1:], size, strict=True)
        )
        thumbnail = torch.kron(*(_averaging(side, *_THUMBNAIL) for side in size))
        for name, values in (("rows", rows), ("columns", columns.T), ("thumbnail", thumbnail.T)):
            self.register_buffer(name, values.contiguous(), persistent=False)
        self.first_pooling = _Pooling(positions, _GRID, _MIDDLE_GRID)
        self.second_pooling = _Pooling([_MIDDLE_GRID[0] - _SECOND_PATCH + 1] * 2, _SECOND_GRID)
        cells = 2 * _SECOND_GRID[0] ** 2
        self.blocks = [2 * filters * _GRID[0] ** 2, cells * second, shape[0] * len(thumbnail), cells * self._unmirrored]
        """The widths of the features' parts: the first layer, the second, the thumbnail and the differences."""
        self.out_features = sum(self.blocks)

    def _features(self, x: Tensor) -> Tensor:
        both = (torch.cat([x, x.flip(3)]) if self._mirror else x).permute(0, 2, 3, 1).contiguous()
        first, middle = self.first_pooling(_responses(both, self.first), _first_gains(both))
        maps = (middle - self.mean) @ self.components
        (second,) = self.second_pooling(_responses(maps, self.second), _second_gains(maps))
        parts = [first, second, x.flatten(2) @ self.thumbnail]
        if self._mirror:
            upright, mirrored = second.unflatten(3, (2, -1)).chunk(2)
            differences = (upright - mirrored)[..., : self._unmirrored]
            parts = [torch.add(*first.chunk(2)), upright + mirrored, parts[2], differences]
        return torch.cat([part.flatten(1) for part in parts], 1)

    def _all_features(self, x: Tensor) -> Tensor:
        x = self.rows @ x @ self.columns if self._resized else x
        at_once = (_IMAGES_AT_ONCE if self._mirror else 2 * _IMAGES_AT_ONCE) if x.is_cpu else 256
        return torch.cat([self._features(part) for part in x.split(at_once)])

    def forward(self, x: Tensor) -> Tensor:
        note_use(self)
        if torch.is_grad_enabled() or torch.compiler.is_exporting() or len(x) > _MOST_REMEMBERED:
            return self._all_features(x)
        reader, images, features = _LATEST.get(x, (None, None, None))
        if reader is not self or not torch.equal(images, x):
            _, _, features = _LATEST[x] = self, x.clone(), self._all_features(x)
        return cast(Tensor, features.clone())
