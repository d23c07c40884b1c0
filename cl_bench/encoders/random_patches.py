"""Features that need no training, and so cannot be forgotten."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .usage import note_use

_PIXELS_AT_ONCE = 2**15  # keeps the filter responses in the CPU's cache


class PatchFeatures(nn.Module):
    """Random zero-mean 5 x 5 filters, ReLU, average pooling to a grid, square root. Vectors pass through.

    Args:
        shape: The shape of one input.
        filters: The number of filters.
        grid: The side of the grid.
        pad: Whether to add a black border, against which the filters can see how bright a flat area is.

    Examples:
        >>> networks.PatchFeatures((1, 8, 8), filters=6, grid=2)(torch.rand(3, 1, 8, 8)).shape
        torch.Size([3, 24])
    """

    filters: Tensor

    def __init__(self, shape: tuple[int, ...], filters: int = 96, grid: int = 5, *, pad: bool = False) -> None:
        super().__init__()
        if len(shape) == 1:
            self.out_features = shape[0]
            return
        side = min(5, *shape[1:])
        weights = torch.randn(filters, shape[0] * side * side)
        weights = functional.normalize(weights - weights.mean(1, keepdim=True))
        self.register_buffer("filters", weights.view(filters, shape[0], side, side))
        self.padding = side // 2 if pad else 0
        self.grid = min(grid, min(shape[1:]) - side + 1)
        self.out_features = filters * self.grid**2

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return x
        note_use(self)
        at_once = max(1, _PIXELS_AT_ONCE // x[0, 0].numel()) if x.is_cpu else len(x)
        # Pooling is several times faster on a CPU with the channels adjacent in memory.
        x = x.permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format).permute(0, 3, 1, 2)
        responses = (functional.conv2d(part, self.filters, padding=self.padding) for part in x.split(at_once))
        pooled = [functional.adaptive_avg_pool2d(response.relu_(), self.grid) for response in responses]
        return torch.cat(pooled).flatten(1).sqrt()
