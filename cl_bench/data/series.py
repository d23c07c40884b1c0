"""Time series as features: fixed random convolutions at several dilations, pooled (after Dempster et al. 2020)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .arrays import Array

KERNELS = 24  # for each dilation, and more for many channels
WIDTH = 9
SEGMENTS = 4


class SeriesFeatures(nn.Module):
    """From standardised (n, time, channels) to (n, features). The same shape always gets the same kernels."""

    segments: Tensor
    kernels: Tensor
    biases: Tensor

    def __init__(self, steps: int, channels: int) -> None:
        super().__init__()
        random = np.random.RandomState(0)  # the legacy generator never changes its stream
        self.dilations = sorted({int(d) for d in np.geomspace(1, max(1, (steps - 1) / (WIDTH - 1) / 2), 4)})
        count = len(self.dilations), min(8 * KERNELS, max(KERNELS, 4 * channels))
        weights = random.randn(*count, channels, WIDTH)
        weights -= weights.mean(3, keepdims=True)
        # Every kernel reads one channel, in turn, and half of them also read others.
        reads = (random.rand(*count, channels) < 2 / channels) & (random.rand(*count, 1) < 0.5)
        reads |= np.arange(count[0] * count[1]).reshape(*count, 1) % channels == np.arange(channels)
        weights *= reads[..., None]
        weights /= np.sqrt(np.square(weights).sum((2, 3), keepdims=True))
        parts = min(SEGMENTS, steps)
        members = np.arange(steps)[:, None] * parts // steps == np.arange(parts)
        buffers = {"kernels": weights, "biases": random.uniform(-0.5, 0.5, count), "segments": members / members.sum(0)}
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        x = x.transpose(1, 2)
        level = x.mean(2, keepdim=True)
        parts = [(x @ self.segments).flatten(1), (x - level).square().mean(2).sqrt()]
        for kernels, biases, dilation in zip(self.kernels, self.biases, self.dilations, strict=True):
            response = functional.conv1d(x - level, kernels, biases, padding=dilation * (WIDTH // 2), dilation=dilation)
            parts += [response.amax(2), response.relu().mean(2)]
        return torch.cat(parts, 1)


@torch.no_grad()
def series_features(x: Array) -> Array:
    features = SeriesFeatures(*x.shape[1:])
    parts = torch.from_numpy(x).split(max(1, 2**16 // x.shape[1]))
    return torch.cat([features(part) for part in parts]).numpy()
