"""Random sharpness and contrast, so that neither tells a solver whether an image is real or replayed."""

from torch import Tensor
from torch.nn import functional

SHARPNESS = (0.0, 2.5)  # the factor on what a blur takes away
CONTRAST = (0.7, 1.4)


def blur(x: Tensor) -> Tensor:
    for _ in range(2):
        x = functional.avg_pool2d(functional.pad(x, (1,) * 4, mode="replicate"), 3, 1)
    return x


def jitter(x: Tensor) -> Tensor:
    """Each image of (n, channels, height, width) gets its own two factors."""
    x = x.float()
    sharpness, contrast = (x.new_empty(len(x), 1, 1, 1).uniform_(*limits) for limits in (SHARPNESS, CONTRAST))
    blurred = blur(x)
    x = blurred + sharpness * (x - blurred)
    mean = x.mean((1, 2, 3), keepdim=True)
    return (mean + contrast * (x - mean)).clamp(0, 1)
