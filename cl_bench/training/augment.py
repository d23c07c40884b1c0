"""The augmentation of a step, for real samples and replay alike."""

import torch
from torch import Tensor

from ..data.augmentation import augment


def _signatures(x: Tensor) -> Tensor:
    """A whole number for each row, which is exactly the same in any batch."""
    bits = x.detach().float().flatten(1).contiguous().view(torch.int32).long()
    return (bits * torch.arange(1, bits.shape[1] + 1, device=x.device).square()).sum(1)


def were_replaced(before: Tensor, after: Tensor) -> bool:
    """True if other images stand in place of some of `before`. Leaving some out or adding replay replaces none."""
    if before.ndim != 4 or after.shape[1:] != before.shape[1:] or len(after) < len(before):
        return False
    if torch.equal(before, after[: len(before)]):
        return False
    return not torch.isin(_signatures(before), _signatures(after)).all()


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
