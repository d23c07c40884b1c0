"""The network that `train.backbone` names, and the parts of the plain ones."""

import math
from typing import Any, cast

import torch
from torch import Tensor, nn

from ..common.errors import IncompatibleError
from ..plugin.learner import Normalization
from ..plugin.registry import active_registry
from ..plugin.specs import Backbone

MLP_WIDTH = {"mlp": 400, "mlp-2x100": 100}
CONV_WIDTH = {"conv": 24, "conv-large": 128}


class ChannelsLast(nn.Module):
    """Pooling and batch norm are several times faster on a CPU with the channels adjacent in memory."""

    def forward(self, x: Tensor) -> Tensor:
        # `contiguous(memory_format=...)` would skip grey images, and is not allowed under `vmap`.
        return x.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format).permute(0, 3, 1, 2)


class Normalize(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, normalization: Normalization) -> None:
        super().__init__()
        for name, values in zip(("mean", "deviation"), normalization, strict=True):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        shape = (-1, *[1] * (x.ndim - 2))
        return (x - self.mean.view(shape)) / self.deviation.view(shape)


def finish(body: nn.Sequential, name: str, normalization: Normalization | None) -> nn.Sequential:
    """Put the normalisation into the first block, and mark the network, so that a run can tell what a model holds."""
    if normalization is not None:
        body[0] = nn.Sequential(Normalize(normalization), body[0])
    cast(Any, body).backbone_name = name
    return body


def dense(inputs: int, outputs: int, *, batch_norm: bool) -> nn.Sequential:
    norm = [nn.BatchNorm1d(outputs)] if batch_norm else []
    return nn.Sequential(nn.Linear(inputs, outputs, bias=not batch_norm), *norm, nn.ReLU())


def mlp(shape: tuple[int, ...], width: int, *, batch_norm: bool = False) -> nn.Sequential:
    first, second = (dense(inputs, width, batch_norm=batch_norm) for inputs in (math.prod(shape), width))
    return nn.Sequential(nn.Flatten(), first, second)


def require_image(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 3:
        raise IncompatibleError(f"train.backbone={name} needs images, and these are vectors. Set train.backbone=mlp.")


def conv(shape: tuple[int, ...], width: int) -> tuple[nn.Sequential, int]:
    channels, side = shape[0], min(shape[1:])
    blocks: list[nn.Module] = [ChannelsLast()]
    for outputs, shrink in ((width, True), (2 * width, True), (4 * width, True), (4 * width, False)):
        # Pooling comes before the norm, which then has a quarter of the values to visit.
        pool = [nn.MaxPool2d(2, ceil_mode=True)] if shrink and side > 2 else []
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        blocks.append(nn.Sequential(convolution, *pool, nn.BatchNorm2d(outputs), nn.ReLU()))
        channels, side = outputs, math.ceil(side / 2) if pool else side
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(2), nn.Flatten()), 4 * channels


def encoder(
    name: str, shape: tuple[int, ...], width: float = 1.0, *, normalization: Normalization | None = None
) -> tuple[nn.Sequential, int]:
    """A backbone without its last layer, as a sequence of blocks, and the number of features that it returns.

    Args:
        name: A value of `train.backbone`.
        shape: The shape of one input.
        width: The factor on the size of each hidden layer.
        normalization: The mean and standard deviation of each channel, as in `context.normalization`.

    Examples:
        >>> body, features = networks.encoder("resnet32", (3, 32, 32))
        >>> features
        64
    """
    spec = active_registry().network(Backbone, name).spec
    body, features = spec.build(name, tuple(shape), width)
    body = body if isinstance(body, nn.Sequential) else nn.Sequential(body)
    cast(Any, body).pretrained = spec.pretrained
    return finish(body, name, None if spec.pretrained else normalization), features
