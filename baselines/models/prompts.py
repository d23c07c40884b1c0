"""The network of L2P."""

from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

import cl_bench
from cl_bench.networks import encoder


class Prompted(nn.Module):
    def __init__(self, context: cl_bench.Context, pool: int, length: int, chosen: int) -> None:
        super().__init__()
        self.body, features = encoder(context.train.backbone, context.input_shape)
        found: list[Any] = [part for part in self.body.modules() if type(part).__name__ == "VisionTransformer"]
        if not found:
            raise cl_bench.IncompatibleError(
                f"l2p needs one of timm's vision transformers, and train.backbone is {context.train.backbone}. "
                "Set it to one, such as timm:vit_small_patch14_dinov2.lvd142m, with a scenario.image_size to suit."
            )
        self._transformer: tuple[Any] = (found[0],)  # in a tuple, so that its weights are not listed twice
        self.body.requires_grad_(False)
        self.prompts = nn.Parameter(torch.empty(pool, length, found[0].embed_dim).uniform_(-1, 1))
        self.keys = nn.Parameter(torch.empty(pool, features).uniform_(-1, 1))
        self.head = nn.Linear(found[0].embed_dim, context.labels)
        # No loss compares the classes of two experiences, so random first weights would stay as a bias between them.
        for weights in self.head.parameters():
            nn.init.zeros_(weights)
        self._chosen = min(chosen, pool)
        self.key_distance: Tensor | None = None
        """After a training pass: the mean over the images of the summed cosine distances to their chosen keys."""

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.body.eval()
        return self

    def embed(self, x: Tensor) -> Tensor:
        """The features without prompts, which do not change."""
        return cast(Tensor, self.body(x))

    def forward(self, x: Tensor) -> Tensor:
        (vit,) = self._transformer
        nearest = (functional.normalize(self.embed(x)) @ functional.normalize(self.keys).T).topk(self._chosen)
        if self.training:
            self.key_distance = (1 - nearest.values).sum(1).mean()
        prompts = self.prompts[nearest.indices].flatten(1, 2)
        tokens = torch.cat([prompts, vit._pos_embed(vit.patch_embed(self.body[0](x)))], 1)
        return cast(Tensor, self.head(vit.norm(vit.blocks(vit.norm_pre(tokens)))[:, : prompts.shape[1]].mean(1)))
