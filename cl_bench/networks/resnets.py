"""The residual networks for small images."""

from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.resnet import BasicBlock

from .backbones import ChannelsLast
from .wide import initialised


def resnet18(shape: tuple[int, ...], width: int) -> tuple[nn.Sequential, int]:
    """ResNet-18 with the 3 x 3 stem that is usual for small images."""
    stem = nn.Sequential(nn.Conv2d(shape[0], width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU())
    stages = [nn.Sequential(BasicBlock(width, width), BasicBlock(width, width))]
    for inputs in (width, 2 * width, 4 * width):
        shortcut = nn.Sequential(nn.Conv2d(inputs, 2 * inputs, 1, 2, bias=False), nn.BatchNorm2d(2 * inputs))
        stages.append(nn.Sequential(BasicBlock(inputs, 2 * inputs, 2, shortcut), BasicBlock(2 * inputs, 2 * inputs)))
    return nn.Sequential(ChannelsLast(), stem, *stages, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 8 * width


class _PaddedShortcut(nn.Module):
    """Option A of He et al. (2016): every other pixel, and zeros for the new channels."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, x.shape[1]))


def resnet32(shape: tuple[int, ...], width: int) -> tuple[nn.Sequential, int]:
    """The ResNet-32 that He et al. (2016) made for CIFAR: three stages of five blocks."""
    stem = nn.Sequential(nn.Conv2d(shape[0], width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU())
    stages = []
    for size in (width, 2 * width, 4 * width):
        first = BasicBlock(size, size) if size == width else BasicBlock(size // 2, size, 2, _PaddedShortcut())
        stages.append(nn.Sequential(first, *(BasicBlock(size, size) for _ in range(4))))
    blocks = initialised([stem, *stages])
    return nn.Sequential(ChannelsLast(), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten()), 4 * width
