"""Made-up images that have the edges and the scales of photographs, so that filters can be found without any data."""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor

SIDE = 32
_LEAVES = 100
_CORNERS = 14


def dead_leaves(count: int, channels: int) -> Tensor:
    """(count, channels, 32, 32) in about [0, 1]: overlapping ellipses of power-law sizes (after Lee et al. 2001)."""
    random, turn = np.random.RandomState(0), np.exp(2j * np.pi * np.arange(_CORNERS) / _CORNERS)
    size = (count, _LEAVES, 1)
    radii = 2 / np.sqrt(random.uniform(1 / SIDE**2, 1 / 3**2, size))
    ellipses = radii * (turn.real + 1j * random.uniform(0.3, 1, size) * turn.imag)
    centres = random.uniform(0, 2 * SIDE, size) + 1j * random.uniform(0, 2 * SIDE, size)
    outlines = (centres + ellipses * np.exp(1j * random.uniform(0, np.pi, size))).view(np.float64)
    colours = (random.uniform(30, 225, size) + random.normal(0, 25, (count, _LEAVES, 3))).clip(0, 255).astype(int)
    images = []
    for shapes, fills in zip(outlines.tolist(), colours.tolist(), strict=True):
        image = Image.new("RGB", (2 * SIDE, 2 * SIDE), "grey")
        draw = ImageDraw.Draw(image)
        for corners, fill in zip(shapes, fills, strict=True):
            draw.polygon(corners, tuple(fill))
        images.append(np.asarray(image.filter(ImageFilter.GaussianBlur(0.7)).reduce(2)))
    x = np.stack(images).transpose(0, 3, 1, 2) / 255 + random.normal(0, 0.01, (count, 3, SIDE, SIDE))
    return torch.tensor(x if channels == 3 else x.mean(1, keepdims=True), dtype=torch.float32).contiguous()
