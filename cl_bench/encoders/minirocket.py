"""MiniRocket's features (Dempster et al. 2021): how often each of many fixed convolutions lies above a bias."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 9
KERNELS = 84  # each has the weight 2 at three of its places, and -1 at the others
BIASES = 48  # for each kernel, over all the dilations
_MOST_DILATIONS, _MOST_CHANNELS = 16, 9
_GOLDEN = (math.sqrt(5) + 1) / 2
_SOFTNESS = 1e-3  # so that rounding, which differs between processors, cannot tip a value over a bias


class MiniRocket(nn.Module):
    """From standardised (n, time, channels) to (n, features). The same shape always gets the same kernels."""

    kernels: Tensor
    mixes: Tensor

    def __init__(self, steps: int, channels: int) -> None:
        super().__init__()
        random, places = np.random.RandomState(0), np.array(list(itertools.combinations(range(WIDTH), 3)))
        kernels = np.full((KERNELS, 1, WIDTH), -1.0)
        np.put_along_axis(kernels[:, 0], places, 2, 1)
        spaced = np.geomspace(1, max(1, (steps - 1) / (WIDTH - 1)), _MOST_DILATIONS).astype(int)
        dilations, counts = np.unique(spaced, return_counts=True)
        self.dilations: list[int] = dilations.tolist()
        self.counts: list[int] = (counts * BIASES // _MOST_DILATIONS).tolist()
        # Each kernel reads the sum of a few channels.
        size = (len(dilations), KERNELS)
        read = np.floor(2 ** random.uniform(0, np.log2(min(channels, _MOST_CHANNELS) + 1), (*size, 1)))
        mixes = random.rand(*size, channels).argsort(2).argsort(2) < read
        self.register_buffer("kernels", torch.tensor(kernels, dtype=torch.float32))
        self.register_buffer("mixes", torch.tensor(mixes, dtype=torch.float32))

    def _responses(self, x: Tensor, index: int) -> list[Tensor]:
        """(n, kernels, time), for each half of the kernels. One half reads no padding, where the series allows."""
        dilation, mixed = self.dilations[index], self.mixes[index] @ x.transpose(1, 2)
        reach = dilation * (WIDTH // 2)
        responses = functional.conv1d(mixed, self.kernels, padding=reach, dilation=dilation, groups=KERNELS)
        padded, inner = responses[:, index % 2 :: 2], responses[:, 1 - index % 2 :: 2]
        return [padded, inner[:, :, reach:-reach] if x.shape[1] > 2 * reach else inner]

    def biases_for(self, x: Tensor) -> Tensor:
        """(kernels, biases): evenly spread quantiles of each kernel's response to one of the series in `x`."""
        random, parts = np.random.RandomState(0), []
        levels = torch.tensor(np.arange(1, KERNELS * BIASES + 1).reshape(KERNELS, BIASES) * _GOLDEN % 1)
        for index, own in enumerate(levels.split(self.counts, 1)):
            halves = self._responses(x[random.randint(len(x), size=KERNELS // 2)], index)
            ranked = [half.diagonal().T.sort().values for half in halves]
            pairs = zip(ranked, own.chunk(2), strict=True)
            parts.append(torch.cat([values.gather(1, (level * values.shape[1]).long()) for values, level in pairs]))
        return torch.cat(parts, 1)

    def forward(self, x: Tensor, biases: Tensor) -> Tensor:
        parts = []
        for index, own in enumerate(biases.split(self.counts, 1)):
            for responses, half in zip(self._responses(x, index), own.chunk(2), strict=True):
                above = (responses[:, :, None] / _SOFTNESS - half[..., None] / _SOFTNESS).clamp_(0, 1)
                parts.append(above.mean(3).flatten(1))
        return torch.cat(parts, 1)
