"""A frozen vision transformer whose blocks a method can steer."""

from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

import cl_bench
from cl_bench.networks import encoder


def _transformers(body: nn.Module) -> list[Any]:
    return [part for part in body.modules() if type(part).__name__ == "VisionTransformer"]


class FrozenViT(nn.Module):
    """`user` is what an error message calls the method."""

    def __init__(self, context: cl_bench.Context, user: str) -> None:
        super().__init__()
        self.body, self.features = encoder(context.train.backbone, context.input_shape)
        if not any(type(vit.blocks[0]).__name__ == "Block" for vit in _transformers(self.body)):
            raise cl_bench.IncompatibleError(
                f"{user} needs one of timm's vision transformers, and train.backbone is {context.train.backbone}. "
                "Set it to one, such as timm:vit_small_patch14_dinov2.lvd142m, with a scenario.image_size to suit "
                "and no scenario.encoder."
            )
        self.body.requires_grad_(False)

    @property
    def vit(self) -> Any:
        return _transformers(self.body)[0]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.body.eval()
        return self

    def embed(self, x: Tensor) -> Tensor:
        """The features as they are without steering, which do not change."""
        return cast(Tensor, self.body(x))

    def tokens(self, x: Tensor) -> Tensor:
        vit = self.vit
        return cast(Tensor, vit._pos_embed(vit.patch_embed(self.body[0](x))))

    def steered(self, x: Tensor, prefixes: dict[int, Tensor] | None = None) -> Tensor:
        """The features. `prefixes` has, for some blocks, the keys and values (n, 2, length, width) to put in front."""
        vit = self.vit
        tokens = vit.norm_pre(self.tokens(x))
        for depth, block in enumerate(vit.blocks):
            normed = block.norm1(tokens)
            qkv = self.project(depth, block.attn.qkv(normed), normed)
            tokens = tokens + block.ls1(_attend(block.attn, qkv, (prefixes or {}).get(depth)))
            tokens = self.adapt(depth, tokens) + block.ls2(block.mlp(block.norm2(tokens)))
        return cast(Tensor, vit.forward_head(vit.norm(tokens), pre_logits=True))

    def project(self, depth: int, qkv: Tensor, normed: Tensor) -> Tensor:
        """The queries, keys and values of a block."""
        return qkv

    def adapt(self, depth: int, tokens: Tensor) -> Tensor:
        """What passes beside a block's MLP."""
        return tokens


def _attend(attention: Any, qkv: Tensor, prefix: Tensor | None) -> Tensor:
    def by_head(values: Tensor) -> Tensor:
        return torch.unflatten(values, -1, (attention.num_heads, -1)).transpose(1, 2)

    q, k, v = map(by_head, qkv.chunk(3, -1))
    q, k = attention.q_norm(q), attention.k_norm(k)
    if prefix is not None:
        k, v = (
            torch.cat([by_head(part.to(own.dtype)), own], 2) for part, own in ((prefix[:, 0], k), (prefix[:, 1], v))
        )
    mixed = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
    return cast(Tensor, attention.proj(getattr(attention, "norm", nn.Identity())(mixed)))


def zero_head(features: int, labels: int) -> nn.Linear:
    """No loss compares the classes of two experiences, so random first weights would stay as a bias between them."""
    head = nn.Linear(features, labels)
    for weights in head.parameters():
        nn.init.zeros_(weights)
    return head
