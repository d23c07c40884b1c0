"""The halves of a variational auto-encoder, and the losses that generative methods share."""

import functools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..plugin.learner import Normalization
from .backbones import MLP_WIDTH, ChannelsLast, dense, finish, mlp, require_image
from .wide import Wide

WIDTH = {"conv": 16, "conv-large": 96, "resnet18": 64, "resnet32": 32}


class _Crop(nn.Module):
    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.size = (height, width)

    def forward(self, x: Tensor) -> Tensor:
        return x[:, :, : self.size[0], : self.size[1]]


def _block(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU())


def _grid(shape: tuple[int, ...]) -> tuple[int, int]:
    return math.ceil(shape[1] / 8), math.ceil(shape[2] / 8)


def vae_encoder(
    name: str, shape: tuple[int, ...], *, normalization: Normalization | None = None
) -> tuple[nn.Sequential, int]:
    """An encoder that keeps where things are, as a sequence of blocks, and the number of features that it returns.

    An MLP or a wide residual network is the one that `name` says. Any other name gives three strided convolutions.

    Args:
        name: A value of `train.backbone`.
        shape: The shape of one input.
        normalization: The mean and standard deviation of each channel, as in `context.normalization`.

    Examples:
        >>> body, features = networks.vae_encoder("conv", (1, 8, 8))
        >>> body(torch.rand(2, 1, 8, 8)).shape == (2, features)
        True
    """
    body, features = _encoder(name, shape)
    return finish(
        body, name if name in MLP_WIDTH or name.startswith("wrn-") else f"strided {name}", normalization
    ), features


def _encoder(name: str, shape: tuple[int, ...]) -> tuple[nn.Sequential, int]:
    if name in MLP_WIDTH:
        return mlp(shape, MLP_WIDTH[name], batch_norm=True), MLP_WIDTH[name]
    require_image(name, shape)
    if name.startswith("wrn-"):
        wide = Wide(name, shape)
        return nn.Sequential(ChannelsLast(), *wide.encoder(), nn.Flatten()), math.prod(wide.top)
    width, (rows, columns) = WIDTH.get(name, WIDTH["conv"]), _grid(shape)
    pad = nn.ZeroPad2d((0, 8 * columns - shape[2], 0, 8 * rows - shape[1]))
    sizes = ((shape[0], width), (width, 2 * width), (2 * width, 4 * width))
    blocks = [_block(nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False)) for inputs, outputs in sizes]
    return nn.Sequential(nn.Sequential(pad, ChannelsLast()), *blocks, nn.Flatten()), 4 * width * rows * columns


def vae_decoder(name: str, features: int, shape: tuple[int, ...]) -> nn.Sequential:
    """A sequence of blocks from (n, features) to (n, *shape), with no activation at the end.

    Args:
        name: A value of `train.backbone`.
        features: The size of z.
        shape: The shape of one output.

    Examples:
        >>> networks.vae_decoder("conv", 5, (1, 8, 8))(torch.randn(2, 5)).shape
        torch.Size([2, 1, 8, 8])
    """
    if name in MLP_WIDTH:
        width = MLP_WIDTH[name]
        hidden = (dense(inputs, width, batch_norm=True) for inputs in (features, width))
        return nn.Sequential(*hidden, nn.Sequential(nn.Linear(width, math.prod(shape)), nn.Unflatten(1, shape)))
    require_image(name, shape)
    if name.startswith("wrn-"):
        wide = Wide(name, shape)
        first = dense(features, math.prod(wide.top), batch_norm=True).extend(
            nn.Sequential(nn.Unflatten(1, wide.top), ChannelsLast())
        )
        return nn.Sequential(first, *wide.decoder(), _Crop(*shape[1:]))
    width, grid = WIDTH.get(name, WIDTH["conv"]), _grid(shape)
    spread = nn.Linear(features, 4 * width * math.prod(grid))
    return nn.Sequential(
        nn.Sequential(spread, nn.ReLU(), nn.Unflatten(1, (4 * width, *grid)), ChannelsLast()),
        _block(nn.ConvTranspose2d(4 * width, 2 * width, 4, 2, 1, bias=False)),
        _block(nn.ConvTranspose2d(2 * width, width, 4, 2, 1, bias=False)),
        nn.Sequential(nn.Conv2d(width, 4 * shape[0], 3, padding=1), nn.PixelShuffle(2), _Crop(*shape[1:])),
    )


def gaussian_head(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Read the last axis as a mean and then a log-variance, which is capped so that its exponential stays finite.

    Args:
        outputs: (..., twice the size of z).

    Examples:
        >>> networks.gaussian_head(torch.tensor([1.0, 2, 3, 99]))
        (tensor([1., 2.]), tensor([ 3., 10.]))
    """
    mean, log_variance = outputs.chunk(2, -1)
    return mean, log_variance.clamp(max=10)


def reparameterise(mean: Tensor, log_variance: Tensor) -> Tensor:
    """A draw from a diagonal Gaussian, through which gradients flow.

    Args:
        mean: The mean of each dimension.
        log_variance: The logarithm of its variance.

    Examples:
        >>> networks.reparameterise(torch.tensor([3.0]), torch.tensor([-99.0]))
        tensor([3.])
    """
    return mean + torch.randn_like(mean) * (log_variance / 2).exp()


def kl_from_prior(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(mean, variance) || N(0, 1)) for each dimension.

    Args:
        mean: The mean of each dimension.
        log_variance: The logarithm of its variance.

    Examples:
        >>> networks.kl_from_prior(torch.tensor([0.0, 2]), torch.zeros(2))
        tensor([0., 2.])
    """
    return (mean.square() + log_variance.exp() - 1 - log_variance) / 2


def reconstruction_loss(drawn: Tensor, x: Tensor, *, logits: bool = False) -> Tensor:
    """Summed over each sample: binary cross-entropy in nats for pixels, and squared error for feature vectors.

    Written out, it is several times faster on a CPU than torch's own.

    Args:
        drawn: The reconstructions.
        x: The inputs.
        logits: Whether the drawn pixels come before their sigmoid.

    Examples:
        >>> networks.reconstruction_loss(torch.tensor([[1.0, 2]]), torch.zeros(1, 2))
        tensor([5.])
    """
    drawn = drawn.to(x.dtype)
    if x.ndim != 4:
        return (drawn - x).square().sum(1)
    p = drawn.detach().sigmoid() if logits else drawn
    safe = p.clamp(1e-6, 1 - 1e-6)
    loss = -(1 - safe).log().lerp(safe.log(), x)
    if logits:  # adds 0, with the exact gradient, even where the sigmoid saturates
        loss = loss.addcmul(drawn - drawn.detach(), p - x)
    return loss.sum((1, 2, 3))


def without_targets(x: Tensor, channels: int) -> Tensor:
    """With the last `channels` blank."""
    return functional.pad(x[:, :-channels], (0, 0, 0, 0, 0, channels)) if channels else x


def _blank_last(channels: int, _: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return without_targets(inputs[0], channels)


def blind(network: nn.Module, channels: int) -> None:
    """Keep the last channels of its images from a network, so that it reads in training what it will in the exam.

    An auto-encoder with such an encoder is a translator, and its samples are pairs.

    Args:
        network: An encoder.
        channels: How many, as in `context.target_channels`.

    Examples:
        >>> network = torch.nn.Flatten()
        >>> networks.blind(network, 2)
        >>> network(torch.ones(1, 3, 1, 1))
        tensor([[1., 0., 0.]])
    """
    if channels:
        network.register_forward_pre_hook(functools.partial(_blank_last, channels))
