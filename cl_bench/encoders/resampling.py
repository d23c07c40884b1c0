"""Pillow's resize as torch operations, for an exported model, which gets pixels and not a file."""

from collections.abc import Sequence

import torch
from torch import Tensor

_GREY = (19_595, 38_470, 7_471)  # Pillow's weights of red, green and blue, in 65,536ths


def filter_matrix(source: Tensor, read: Tensor, wanted: int, interpolation: str) -> Tensor:
    """Pillow's filter as a matrix (size, wanted). `source` has the middle of each pixel, of which `read` are read."""
    scale, start = read / wanted, (source[-1] + 0.5 - read) / 2
    away = ((source - start - (torch.arange(wanted) + 0.5) * scale) / scale.clamp(min=1)).abs()
    if interpolation == "bicubic":
        near, far = (1.5 * away - 2.5) * away**2 + 1, ((away - 5) * away + 8) * away * -0.5 + 2
        weights = torch.where(away < 1, near, far * (away < 2))
    else:
        weights = (1 - away).clamp(min=0)
    return weights / weights.sum(0)


def resample(pixels: Tensor, shape: Sequence[int], interpolation: str, crop: tuple[float, bool] | None) -> Tensor:
    """From uint8 (1, height, width, 3) to what `images.fit` gives, as floats."""
    channels, height, width = shape
    x = pixels.permute(0, 3, 1, 2).float()
    # The image's size is known only when the model runs.
    across, down = (torch.arange(size, dtype=torch.float32)[:, None] + 0.5 for size in (x.shape[3], x.shape[2]))
    share, of_both = crop or (1, True)
    for source, wanted in ((across, width), (down, height)):  # Pillow rounds after each of its two passes
        read = share * ((source[-1] if of_both else torch.minimum(across[-1], down[-1])) + 0.5)
        x = (x @ filter_matrix(source, read, wanted, interpolation) + 0.5).floor().clamp(0, 255).transpose(2, 3)
    if channels == 1:
        x = (((x * torch.tensor(_GREY).view(3, 1, 1)).sum(1, keepdim=True) + 32_768) / 65_536).floor()
    return x
