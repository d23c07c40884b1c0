"""The networks of L2P, DualPrompt and CODA-Prompt."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

import cl_bench

from .transformer import FrozenViT, zero_head


def _uniform(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1))


class Prompted(FrozenViT):
    def __init__(self, context: cl_bench.Context, pool: int, length: int, chosen: int) -> None:
        super().__init__(context, "l2p")
        self.prompts, self.keys = _uniform(pool, length, self.vit.embed_dim), _uniform(pool, self.features)
        self.head = zero_head(self.vit.embed_dim, context.labels)
        self._chosen = min(chosen, pool)
        self.key_distance: Tensor | None = None
        """After a training pass: the mean over the images of the summed cosine distances to their chosen keys."""

    def forward(self, x: Tensor) -> Tensor:
        nearest = (functional.normalize(self.embed(x)) @ functional.normalize(self.keys).T).topk(self._chosen)
        if self.training:
            self.key_distance = (1 - nearest.values).sum(1).mean()
        vit, prompts = self.vit, self.prompts[nearest.indices].flatten(1, 2)
        tokens = vit.norm_pre(torch.cat([prompts, self.tokens(x)], 1))
        return cast(Tensor, self.head(vit.norm(vit.blocks(tokens))[:, : prompts.shape[1]].mean(1)))


class DualPrompted(FrozenViT):
    """A general prompt in the first blocks, and in the next ones the expert prompt of one experience."""

    def __init__(self, context: cl_bench.Context, config: Any) -> None:
        super().__init__(context, "dualprompt")
        self.general = _uniform(config.general_blocks, 2, config.general_length, self.vit.embed_dim)
        self.experts, self.keys = nn.ParameterList(), nn.ParameterList()
        self.head = zero_head(self.features, context.labels)
        self._shape = (config.expert_blocks, 2, config.expert_length, self.vit.embed_dim)
        self.key_distance: Tensor | None = None
        """After a training pass: the mean cosine distance of the images to the current experience's key."""

    def grow(self) -> None:
        """The new expert starts from the last."""
        start = self.experts[-1].detach().clone() if len(self.experts) else _uniform(*self._shape)
        for weights, new in ((self.experts, start), (self.keys, _uniform(self.features))):
            weights.requires_grad_(False).append(nn.Parameter(new.detach().to(self.general.device)))

    def forward(self, x: Tensor) -> Tensor:
        cosines = functional.normalize(self.embed(x)) @ functional.normalize(torch.stack(list(self.keys))).T
        if self.training:
            self.key_distance = (1 - cosines[:, -1]).mean()
            expert = self.experts[-1].expand(len(x), *self._shape)
        else:
            expert = torch.stack(list(self.experts))[cosines.argmax(1)]
        prefixes = (*self.general.expand(x.shape[0], *self.general.shape).unbind(1), *expert.unbind(1))
        return cast(Tensor, self.head(self.steered(x, dict(enumerate(prefixes)))))


class Decomposed(FrozenViT):
    """A block's prompt is a sum of components, each weighed by how well the image's attended features fit its key."""

    def __init__(self, context: cl_bench.Context, config: Any) -> None:
        super().__init__(context, "coda-prompt")
        self.prompts, self.keys, self.attention = nn.ParameterList(), nn.ParameterList(), nn.ParameterList()
        """Each has an entry (blocks, components, size) for each experience."""
        self.head = zero_head(self.features, context.labels)
        self._blocks, self._components = min(config.blocks, len(self.vit.blocks)), config.components
        self._prompt_size = 2 * config.length * self.vit.embed_dim

    def grow(self) -> None:
        """New components are of unit length, and orthogonal to the others for as long as there is room."""
        sizes = (self._prompt_size, self.features, self.features)
        for weights, size in zip((self.prompts, self.keys, self.attention), sizes, strict=True):
            new = torch.randn(self._blocks, self._components, size)
            rows = torch.cat([*(old.detach().cpu() for old in weights), new], 1)[:, -size:]
            if self._components <= size:
                new = torch.linalg.qr(rows.mT).Q.mT[:, -self._components :]
            new = functional.normalize(new, dim=2).contiguous().to(self.head.weight.device)
            weights.requires_grad_(False).append(nn.Parameter(new))

    def _pools(self) -> list[Tensor]:
        return [torch.cat(list(weights), 1) for weights in (self.prompts, self.keys, self.attention)]

    def overlap(self) -> Tensor:
        """How far the components of each kind are from orthonormal, summed over the blocks."""
        products = torch.cat([pool @ pool.mT for pool in self._pools()])
        return (products - torch.eye(products.shape[1], device=products.device)).square().mean((1, 2)).sum()

    def forward(self, x: Tensor) -> Tensor:
        prompts, keys, attention = self._pools()
        attended = functional.normalize(self.embed(x)[:, None, None] * attention, dim=3)
        weights = (attended * functional.normalize(keys, dim=2)).sum(3)
        prefixes = torch.einsum("nbc,bcs->bns", weights, prompts).unflatten(2, (2, -1, self.vit.embed_dim))
        return cast(Tensor, self.head(self.steered(x, dict(enumerate(prefixes.unbind())))))
