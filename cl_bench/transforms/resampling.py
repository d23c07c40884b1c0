"""Pillow's resize as torch operations, for an exported model, which gets pixels and not a file."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_GREY = (19_595, 38_470, 7_471)  # Pillow's weights of red, green and blue, in 65,536ths


def _resampling(size: Any, wanted: int, interpolation: str) -> Tensor:
    """Pillow's filter as a matrix (size, wanted), for a size that is known only when the model runs."""
    source = torch.arange(size, dtype=torch.float32)[:, None] + 0.5
    scale = (source[-1] + 0.5) / wanted
    away = ((source - (torch.arange(wanted) + 0.5) * scale) / scale.clamp(min=1)).abs()
    if interpolation == "bicubic":
        near, far = (1.5 * away - 2.5) * away**2 + 1, ((away - 5) * away + 8) * away * -0.5 + 2
        weights = torch.where(away < 1, near, far * (away < 2))
    else:
        weights = (1 - away).clamp(min=0)
    return weights / weights.sum(0)


def resample(pixels: Tensor, shape: Sequence[int], interpolation: str) -> Tensor:
    """From uint8 (1, height, width, 3) to what `images.fit` gives, as floats."""
    channels, height, width = shape
    x = pixels.permute(0, 3, 1, 2).float()
    for wanted in (width, height):  # Pillow rounds after each of its two passes
        x = (x @ _resampling(x.shape[3], wanted, interpolation) + 0.5).floor().clamp(0, 255).transpose(2, 3)
    if channels == 1:
        x = (((x * torch.tensor(_GREY).view(3, 1, 1)).sum(1, keepdim=True) + 32_768) / 65_536).floor()
    return x
