"""Small trained layers beside those of a frozen ViT: SD-LoRA's directions, and the first-session adapter."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

import cl_bench

from .transformer import FrozenViT, zero_head

BOTTLENECK, SCALE, DROPOUT = 64, 0.1, 0.1  # of AdaptFormer (Chen et al. 2022), as RanPAC has it


class Directed(FrozenViT):
    """Queries and values get a low-rank direction from each experience, each with a magnitude for all blocks."""

    def __init__(self, context: cl_bench.Context, rank: int) -> None:
        super().__init__(context, "sd-lora")
        self.down, self.up = nn.ParameterList(), nn.ParameterList()
        """Each has an entry (blocks, 2, rank, width) for each experience."""
        self.magnitudes = nn.ParameterList()
        self.head = zero_head(self.features, context.labels)
        self._shape = (len(self.vit.blocks), 2, rank, self.vit.embed_dim)

    def grow(self) -> None:
        """The old directions are frozen at unit length, and every magnitude starts at 1 again."""
        device, bound = self.head.weight.device, self._shape[-1] ** -0.5
        for weights, new in (
            (self.down, torch.empty(self._shape).uniform_(-bound, bound)),
            (self.up, torch.zeros(self._shape)),
        ):
            for last in list(weights.requires_grad_(False))[-1:]:
                last /= last.norm(dim=(2, 3), keepdim=True).clamp(min=1e-12)
            weights.append(nn.Parameter(new.to(device)))
        self.magnitudes.append(nn.Parameter(torch.ones(1, device=device)))
        for magnitude in self.magnitudes:
            nn.init.ones_(magnitude)

    def project(self, depth: int, qkv: Tensor, normed: Tensor) -> Tensor:
        down = torch.cat([one[depth] for one in self.down], 1)
        up = torch.cat([size * one[depth] for size, one in zip(self.magnitudes, self.up, strict=True)], 1)
        q, k, v = qkv.chunk(3, -1)
        return torch.cat([q + normed @ down[0].T @ up[0], k, v + normed @ down[1].T @ up[1]], -1)

    def embed(self, x: Tensor) -> Tensor:
        return self.steered(x)

    def forward(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.head(self.steered(x)))


def _adapter(width: int) -> nn.Sequential:
    down, up = nn.Linear(width, BOTTLENECK), nn.Linear(BOTTLENECK, width)
    for weights in (down.bias, *up.parameters()):
        nn.init.zeros_(weights)
    return nn.Sequential(down, nn.ReLU(), nn.Dropout(DROPOUT), up)


class Adapted(FrozenViT):
    """Adapters that a cosine classifier trains, and on their features the closed-form model that `make` builds."""

    def __init__(self, context: cl_bench.Context, make: Callable[[cl_bench.Context], nn.Module]) -> None:
        super().__init__(context, "strategy.adapter")
        self.adapters = nn.ModuleList(_adapter(self.vit.embed_dim) for _ in self.vit.blocks)
        self.head, self.sharpness = nn.Linear(self.features, context.labels, bias=False), nn.Parameter(torch.ones(1))
        on_features = context.train.model_copy(update={"backbone": "mlp"})
        self.solved: Any = make(replace(context, input_shape=(self.features,), train=on_features))

    def adapt(self, depth: int, tokens: Tensor) -> Tensor:
        return cast(Tensor, tokens + SCALE * self.adapters[depth](tokens))

    def embed(self, x: Tensor) -> Tensor:
        return self.steered(x)

    def fit(self, features: Tensor, y: Tensor) -> None:
        self.solved.fit(features, y)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return self.sharpness * functional.normalize(self.embed(x)) @ functional.normalize(self.head.weight).T
        return cast(Tensor, self.solved(self.embed(x)))


class AdaptedWithNovelty(Adapted):
    def novelty(self, x: Tensor) -> Tensor:
        return cast(Tensor, self.solved.novelty(self.embed(x)))
