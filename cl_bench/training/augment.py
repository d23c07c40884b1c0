"""Random crops and flips of a whole batch at once, for real samples and replay alike."""

import torch
from torch import Tensor
from torch.nn import functional


def augment(x: Tensor, kind: str) -> Tensor:
    """Shift each image of (n, channels, height, width) by up to an eighth of its side, and mirror every other one."""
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


def _signatures(x: Tensor) -> Tensor:
    """A whole number for each row, which is exactly the same in any batch."""
    bits = x.detach().float().flatten(1).contiguous().view(torch.int32).long()
    return (bits * torch.arange(1, bits.shape[1] + 1, device=x.device).square()).sum(1)


class StepAugmenter:
    """Augments each image of one training step once, whenever it joins."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._done: list[Tensor] = []

    def all(self, x: Tensor) -> Tensor:
        if x.ndim != 4:  # a buffer of features
            return x
        self._done.append(augment(x, self._kind))
        return self._done[-1]

    def new(self, x: Tensor) -> Tensor:
        """Leaves alone the rows that this step has augmented already."""
        if not self._done or x.ndim != 4:
            return self.all(x)
        done = torch.isin(_signatures(x), torch.cat([_signatures(part) for part in self._done]))
        self._done.append(x.where(done[:, None, None, None], augment(x, self._kind)))
        return self._done[-1]
