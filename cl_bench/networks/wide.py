"""The wide residual networks of Mundt et al. (2022), Tables A3 and A4, as lists of blocks."""

import itertools
import math

from torch import Tensor, nn

STEM = 48
HALVINGS = {14: 2, 26: 5}


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(*_layer(inputs, outputs, 3, stride), nn.ReLU(), *_layer(outputs, outputs))
        self.shortcut = nn.Sequential(*(_layer(inputs, outputs, 1, stride) if (inputs, stride) != (outputs, 1) else ()))
        self.activation = nn.ReLU()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.activation(self.body(x) + self.shortcut(x))
        return y


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(_Residual(inputs, outputs, stride), _Residual(outputs, outputs))


def initialised(blocks: list[nn.Sequential]) -> list[nn.Sequential]:
    for layer in nn.ModuleList(blocks).modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is None:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return blocks


class Wide:
    """The network that a name such as wrn-14-10 stands for: its depth, then its widening factor."""

    def __init__(self, name: str, shape: tuple[int, ...], width: float = 1.0) -> None:
        _, depth, factor = name.split("-")
        self.shape = shape
        self.halvings = HALVINGS[int(depth)]
        self.base = max(1, round(16 * float(factor) * width))
        self.stem = min(STEM, self.base)
        self.top = (4 * self.base, *(math.ceil(side / 2**self.halvings) for side in shape[1:]))
        """The shape of the encoder's output."""

    def encoder(self) -> list[nn.Sequential]:
        widths = [self.base, 2 * self.base, *[4 * self.base] * (self.halvings - 1)]
        blocks = [nn.Sequential(*_layer(self.shape[0], self.stem), nn.ReLU()), _block(self.stem, self.base)]
        return initialised(blocks + [_block(*pair, stride=2) for pair in itertools.pairwise(widths)])

    def decoder(self) -> list[nn.Sequential]:
        """From `top` to at least the sides of `shape`. A transposed convolution of stride 1 is a plain one."""
        widths = [4 * self.base, *[2 * self.base] * (self.halvings - 1), self.base]
        blocks = [_block(*pair).append(nn.Upsample(scale_factor=2)) for pair in itertools.pairwise(widths)]
        last = nn.Sequential(nn.Conv2d(self.stem, self.shape[0], 3, padding=1))
        return initialised([*blocks, _block(self.base, self.stem), last])
