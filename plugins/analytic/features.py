"""The fixed features of each kind of input. They are fitted once, to the first experience, and come in blocks."""

import math
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cl_bench.networks import WhitenedPatches

from .rules import DEPTH, Rules

SPARE = 64  # inputs, for the category values that `learn` adds. Any more are folded onto these.
_WIDEST = 4096  # inputs of one kind. Any more are folded.
_FEWEST = 20  # rows, below which a table is taken to be as it was standardised


def fold(x: Tensor, width: int) -> Tensor:
    """(n, width): `x` with zeros added or, if it is wider, with its further columns added to the first ones."""
    layers = max(1, -(-x.shape[1] // width))
    x = functional.pad(x, (0, layers * width - x.shape[1]))
    if layers == 1:
        return x
    signs = np.where(np.random.RandomState(0).rand(layers, width) < 0.5, -1, 1)
    signs[0] = 1
    return cast(Tensor, (x.unflatten(1, (layers, width)) * torch.tensor(signs).to(x)).sum(1))


def radius(x: Tensor) -> Tensor:
    """The root of the rows' mean squared length, or 1 if they are all zero."""
    value: Tensor = x.square().sum(1).mean().sqrt()
    return value.where(value > 1e-12, 1)


class Features(nn.Module):
    blocks: list[int]
    """The widths of the parts that `forward` returns, each of which has rows of about unit length."""

    def fit(self, x: Tensor, y: Tensor) -> None:
        raise NotImplementedError

    def plain(self, x: Tensor) -> Tensor:
        """The input on one scale, before any random features."""
        raise NotImplementedError


class Waves(nn.Module):
    """Random Fourier features (Rahimi and Recht 2007), in `blocks` blocks of one width."""

    frequencies: Tensor
    phases: Tensor

    def __init__(self, inputs: int, width: int, blocks: int = 1) -> None:
        super().__init__()
        self._width = width
        self.register_buffer("frequencies", torch.randn(inputs, blocks * width))
        self.register_buffer("phases", 2 * math.pi * torch.rand(blocks * width))

    def forward(self, u: Tensor) -> Tensor:
        return torch.addmm(self.phases, u, self.frequencies).cos() / math.sqrt(self._width)


class ColumnFeatures(Features):
    """For the columns of a table: themselves, waves at several scales, and rules. The last `SPARE` come later."""

    centre: Tensor
    scale: Tensor
    mean: Tensor

    def __init__(self, columns: int, features: int) -> None:
        super().__init__()
        self._columns, width, inputs = columns, features // 7, columns + SPARE
        for name, value in (("centre", 0), ("scale", 1), ("mean", 0)):
            self.register_buffer(name, torch.full((inputs,), float(value)))
        self.waves = Waves(inputs, width, 5)
        self.single, self.triple, self.grown = Rules(width, 1), Rules(width, 3), Rules(3 * width // 2, DEPTH)
        self.blocks = [inputs, *[width] * 7, 3 * width // 2]
        self.smooth = inputs + 2 * width
        """How many of the features, the first, change slowly with the columns."""

    def plain(self, x: Tensor) -> Tensor:
        """Squashed by 2 asinh(u / 2), so that a wild cell is only a large one."""
        half = (x - self.centre) / self.scale / 2
        return 2 * half.sign() * (half.abs() + (half.square() + 1).sqrt()).log() - self.mean

    def fit(self, x: Tensor, y: Tensor) -> None:
        own, enough = slice(self._columns), len(x) >= _FEWEST
        if enough:
            low, middle, high = x[:, own].quantile(x.new_tensor([0.1, 0.5, 0.9]), 0)
            spread, robust = x[:, own].std(0), 0.8 * (high - low)
            spread = spread.where(robust <= 0, spread.minimum(robust))
            self.centre[own], self.scale[own] = middle, spread.where(spread > 0, 1)
            self.mean.copy_(self.plain(x).mean(0))
        u = self.plain(x)[:, own] if enough else torch.randn(500, self._columns).to(x.device)
        self.single.draw(u)
        self.triple.draw(u)
        relevance = self.grown.grow(u, y) if enough else u.new_zeros(self._columns)
        if not enough:
            self.grown.draw(u)
        relevant, middle, fine, white, white_fine = self.waves.frequencies.chunk(5, 1)
        relevance = functional.pad(relevance, (0, SPARE)) + 1e-6
        relevant *= 2.5 * relevance[:, None] / radius(u * relevance[own])
        middle *= 1.7 / radius(u)
        fine *= 3.5 / radius(u)
        whiten = _whitening(u)
        for block, frequency in ((white, 1.5), (white_fine, 3)):
            block[own] = whiten @ block[own]
            block *= frequency / radius(u @ whiten)

    def forward(self, x: Tensor) -> Tensor:
        u = self.plain(x)
        rules = (factor * part(u) for factor, part in ((1, self.single), (2, self.triple), (2, self.grown)))
        return torch.cat([u / math.sqrt(self._columns), self.waves(u), *(r / math.sqrt(r.shape[1]) for r in rules)], 1)


def _whitening(u: Tensor) -> Tensor:
    """(columns, columns), through the singular values, of which few rows have few."""
    _, singular, axes = torch.linalg.svd(u.double() / math.sqrt(len(u)), full_matrices=False)
    floor = 0.02 * singular.square().sum() / u.shape[1] + 1e-12
    gains = (singular.square() + floor).rsqrt() - floor.rsqrt()
    return cast(Tensor, (axes.T * gains @ axes + floor.rsqrt() * torch.eye(u.shape[1]).to(axes)).float())


class EmbeddingFeatures(Features):
    """For an encoder's features, which have one unit: themselves, and `waves` waves. Counts and series get none."""

    length: Tensor

    def __init__(self, inputs: int, waves: int) -> None:
        super().__init__()
        self._inputs = min(inputs, _WIDEST)
        self.register_buffer("length", torch.ones(()))
        self.waves = Waves(self._inputs, waves) if waves else None
        self.blocks = [self._inputs, waves] if waves else [self._inputs]

    def plain(self, x: Tensor) -> Tensor:
        return fold(x, self._inputs) / self.length

    def fit(self, x: Tensor, y: Tensor) -> None:
        self.length *= radius(self.plain(x))

    def forward(self, x: Tensor) -> Tensor:
        u = self.plain(x)
        return u if self.waves is None else torch.cat([u, self.waves(u)], 1)


class ImageFeatures(Features):
    mean: Tensor
    lengths: Tensor

    def __init__(self, shape: tuple[int, ...], features: int) -> None:
        super().__init__()
        self.patches = WhitenedPatches(
            shape,
            max(4, min(96, round(96 * (features / 7168) ** 0.75))),
            max(6, round((features - 1728) / 10.7), features // 14),
        )
        self.blocks = self.patches.blocks
        self.register_buffer("mean", torch.zeros(self.patches.out_features))
        self.register_buffer("lengths", torch.ones(self.patches.out_features))

    def plain(self, x: Tensor) -> Tensor:
        return cast(Tensor, (self.patches(x) - self.mean) / self.lengths)

    def fit(self, x: Tensor, y: Tensor) -> None:
        features = self.patches(x[:500])
        self.mean.copy_(features.mean(0))
        # A block that hardly varies at first, as the differences do for symmetric images, may do so later.
        lengths = torch.stack([radius(block) for block in (features - self.mean).split(self.blocks, 1)])
        sizes = torch.tensor(self.blocks, device=x.device)
        self.lengths.copy_(lengths.maximum(0.02 * sizes.sqrt()).repeat_interleave(sizes))

    def forward(self, x: Tensor) -> Tensor:
        return self.plain(x)
