"""The autoregressive decoder of PixelVAE (Gulrajani et al. 2017), and a sampler that computes nothing twice."""

from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..common.errors import IncompatibleError
from ..data.batching import eval_batch_size
from .backbones import ChannelsLast
from .vae import vae_decoder

LAYERS = 3


class _Causal(nn.Conv2d):
    """Sees the rows above, and its own row up to the centre. There, the first `hidden` channels are not shown."""

    mask: Tensor

    def __init__(self, inputs: int, outputs: int, reach: int, hidden: int = 0) -> None:
        super().__init__(inputs, outputs, (reach + 1, 2 * reach + 1), padding=reach)
        nn.init.kaiming_normal_(self.weight, nonlinearity="relu")
        mask = torch.ones_like(self.weight[:1])
        mask[:, :, -1, reach + 1 :] = mask[:, :hidden, -1, reach] = 0
        self.register_buffer("mask", mask, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.weight * self.mask, self.bias, padding=self.padding)


class PixelDecoder(nn.Module):
    """p(x | z) as a product over pixels and colours, each a choice among `levels` given all that come before it.

    A decoder of `backbone` turns z into `conditions` channels, which three masked layers read beside the image.

    Args:
        backbone: A value of `train.backbone`, for the decoder of z.
        features: The size of z.
        shape: The shape of one image.
        conditions: The number of channels that are made of z.
        channels: The number of channels in the masked layers.
        kernel: The side of their kernels.
        levels: The number of levels of brightness.

    Examples:
        >>> decoder = networks.PixelDecoder("mlp", 4, (1, 4, 4), levels=2).eval()
        >>> decoder.sample(torch.randn(3, 4)).unique()
        tensor([0., 1.])
    """

    def __init__(
        self,
        backbone: str,
        features: int,
        shape: tuple[int, ...],
        *,
        conditions: int = 3,
        channels: int = 16,
        kernel: int = 3,
        levels: int = 16,
    ) -> None:
        super().__init__()
        if len(shape) != 3:
            raise IncompatibleError("A pixel decoder needs images, and these are vectors. Choose another strategy.")
        self.shape, self.levels, self.reach = shape, levels, kernel // 2
        self.base = vae_decoder(backbone, features, (conditions, *shape[1:]))
        self.layout = ChannelsLast()
        self.layers = nn.ModuleList([_Causal(shape[0] + conditions, channels, self.reach, hidden=shape[0])])
        self.layers.extend(_Causal(channels, channels, self.reach) for _ in range(LAYERS - 1))
        self.heads = nn.ModuleList(nn.Linear(channels, levels) for _ in range(shape[0]))
        self.earlier_colours = nn.ModuleList(nn.Linear(colour, channels) for colour in range(1, shape[0]))

    def _level(self, x: Tensor) -> Tensor:
        return (x.clamp(0, 1) * (self.levels - 1)).round()

    def _head(self, colour: int, hidden: Tensor, x: Tensor) -> Tensor:
        """`hidden` and `x` have their channels last."""
        if colour:
            hidden = (hidden + self.earlier_colours[colour - 1](x[..., :colour])).relu()
        return cast(Tensor, self.heads[colour](hidden))

    def _logits(self, z: Tensor, x: Tensor) -> Iterator[Tensor]:
        x = self._level(x) / (self.levels - 1)
        hidden = self.layout(torch.cat([x, self.base(z)], 1))
        for layer in self.layers:  # each adds rows at the bottom, which nothing above them sees
            hidden = layer(hidden).relu_()
        hidden, x = hidden[:, :, : x.shape[2]].permute(0, 2, 3, 1), x.permute(0, 2, 3, 1)
        return (self._head(colour, hidden, x) for colour in range(self.shape[0]))

    def forward(self, z: Tensor, x: Tensor) -> Tensor:
        """The logits of every value, given the true ones before it: (n, *shape, levels)."""
        return torch.stack(list(self._logits(z, x)), 1)

    def loss(self, z: Tensor, x: Tensor) -> Tensor:
        """-log p(x | z) of each sample, in nats."""
        pairs = zip(self._logits(z, x), self._level(x).long().unbind(1), strict=True)
        parts = [functional.cross_entropy(a.flatten(0, 2), b.flatten(), reduction="none") for a, b in pairs]
        return torch.stack([part.view(len(x), -1).sum(1) for part in parts]).sum(0)

    def expected(self, z: Tensor, x: Tensor) -> Tensor:
        """The mean of every value, given the true ones before it: a reconstruction that takes one pass."""
        scale = torch.linspace(0, 1, self.levels, device=x.device)
        return torch.stack([logits.softmax(-1) @ scale for logits in self._logits(z, x)], 1)

    @torch.no_grad()
    def sample(self, z: Tensor, uniform: Tensor | None = None) -> Tensor:
        """Draw images. `uniform` (n, *shape) holds each value's random number, which the inverse CDF turns into it."""
        uniform = torch.rand(len(z), *self.shape, device=z.device) if uniform is None else uniform
        size = eval_batch_size(self.shape)
        return torch.cat([self._sample(*part) for part in zip(z.split(size), uniform.split(size), strict=True)])

    def _sample(self, z: Tensor, uniform: Tensor) -> Tensor:
        """Each layer keeps the rows of its input that it can still reach, and is worked out once for each pixel.

        With the samples last, a row of a layer's window is one block of memory, and costs one matrix product.
        """
        n, (colours, height, width), reach = len(z), self.shape, self.reach
        layers = cast(list[_Causal], list(self.layers))
        kernels = [(layer.weight * layer.mask).permute(2, 0, 3, 1).flatten(2).unbind() for layer in layers]
        biases = [cast(Tensor, layer.bias)[:, None] for layer in layers]
        kept = [list(z.new_zeros(reach + 1, width + 2 * reach, layer.in_channels, n)) for layer in layers]
        conditions, uniform = self.base(z).permute(2, 3, 1, 0), uniform.permute(2, 3, 1, 0).contiguous()
        drawn = torch.empty_like(uniform)
        for i in range(height):
            for rows in kept:  # the oldest row becomes the current one, and the mask hides what it still holds
                rows.append(rows.pop(0))
            kept[0][-1][reach : reach + width, colours:] = conditions[i]
            for j in range(width):
                for depth, rows in enumerate(kept):
                    hidden = biases[depth].repeat(1, n)
                    for kernel, row in zip(kernels[depth], rows, strict=True):
                        hidden.addmm_(kernel, row[j : j + 2 * reach + 1].view(-1, n))
                    hidden.relu_()
                    if depth + 1 < LAYERS:
                        kept[depth + 1][-1][j + reach] = hidden
                pixel = kept[0][-1][j + reach]
                for colour in range(colours):
                    cumulative = self._head(colour, hidden.T, pixel.T).softmax(1).cumsum(1)[:, :-1]
                    pixel[colour] = (cumulative < uniform[i, j, colour, :, None]).sum(1) / (self.levels - 1)
            drawn[i] = kept[0][-1][reach : reach + width, :colours]
        return drawn.permute(3, 2, 0, 1)
