"""Random crops and flips of a whole batch at once."""

import torch
from torch import Tensor
from torch.nn import functional


def augment(x: Tensor, kind: str) -> Tensor:
    """Shift each image by up to an eighth of its side, and mirror every other one, for a phase outside the loop.

    Args:
        x: Images (n, channels, height, width).
        kind: A value of `train.augment`.

    Examples:
        >>> data.augment(torch.rand(4, 3, 8, 8), "crop-flip").shape
        torch.Size([4, 3, 8, 8])
    """
    if kind == "none":
        return x
    n, channels, height, width = x.shape
    device = x.device  # drawn where they are used: a copy from the CPU would make a GPU wait
    rows, columns = (torch.arange(side, device=device).expand(n, -1) for side in (height, width))
    if "flip" in kind:
        columns = torch.where(torch.rand(n, 1, device=device) < 0.5, columns.flip(1), columns)
    if "crop" in kind:
        pad = max(1, min(height, width) // 8)
        x = functional.pad(x, (pad,) * 4)
        rows, columns = (index + torch.randint(2 * pad + 1, (n, 1), device=device) for index in (rows, columns))
    source = (rows[:, :, None] * x.shape[3] + columns[:, None, :]).view(n, 1, -1)
    return x.flatten(2).gather(2, source.expand(-1, channels, -1)).view(n, channels, height, width)
