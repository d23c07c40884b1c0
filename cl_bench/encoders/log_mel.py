"""A sound as statistics of its log-mel spectrogram: how loud each band is, how it varies, and its course in time."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

RATE, WINDOW, HOP = 32_000, 1024, 320
BANDS, CEPSTRA, SEGMENTS, LAGS = 64, 20, 6, (1, 4, 16)
FEATURES = (3 + len(LAGS)) * BANDS + 3 * CEPSTRA + SEGMENTS * BANDS // 2 + 3
_SILENT = 1e-6  # the power of the loudest band
_FRAMES_AT_ONCE = 4096


class LogMel(nn.Module):
    """Neither loudness nor the silence around a sound counts. Silence itself gives zeros."""

    def __init__(self) -> None:
        import librosa

        super().__init__()
        turns = np.outer(np.arange(WINDOW), np.arange(WINDOW // 2 + 1)) / WINDOW
        waves = np.exp(2j * np.pi * turns) * np.hanning(WINDOW + 1)[:-1, None]
        mel = librosa.filters.mel(sr=RATE, n_fft=WINDOW, n_mels=BANDS, norm=None).T
        cosines = np.cos(np.pi * np.outer(np.arange(BANDS) + 0.5, np.arange(CEPSTRA)) / BANDS) * np.sqrt(2 / BANDS)
        parts = (torch.tensor(part, dtype=torch.float32) for part in (waves.real, waves.imag, mel, cosines))
        self._real, self._imaginary, self._mel, self._cepstral = parts

    def power(self, frames: Tensor) -> Tensor:
        """From (frames, `WINDOW`) to (frames, `BANDS`)."""
        return ((frames @ self._real).square() + (frames @ self._imaginary).square()) @ self._mel

    def statistics(self, power: Tensor, index: Tensor) -> Tensor:
        """`index` counts the frames. Those that lie 40 dB below the loudest have no weight."""
        peak, count = power.amax((0, 1)), index.amax(0) + 1
        power = power / peak.clamp(min=_SILENT)
        decibels, energy = 10 * (power + 1e-7).log10(), 10 * (power.sum(1) + 1e-10).log10()
        loud = ((energy - energy.amax(0) + 40) / 10).clamp(0, 1)
        weights = loud / loud.sum()

        def spread(values: Tensor, lags: tuple[int, ...]) -> list[Tensor]:
            deviation = (weights @ (values - weights @ values).square()).sqrt()
            return [
                deviation,
                *(weights @ (values - values[(index + lag * (count - 1)) % count]).abs() for lag in lags),
            ]

        mean, cepstra = weights @ decibels, decibels @ self._cepstral
        progress = SEGMENTS * (weights.cumsum(0) - weights / 2)
        segments = weights * (-2 * (progress - torch.arange(SEGMENTS)[:, None] - 0.5).square()).exp() + 1e-12 * weights
        course = (segments / segments.sum(1, keepdim=True) @ decibels - mean).reshape(-1, 2).mean(1)
        overall = torch.stack([mean.mean(), loud.sum().log(), loud.sum() / count])
        parts = [mean - mean.mean(), decibels.amax(0), *spread(decibels, LAGS), weights @ cepstra]
        return torch.where(peak > _SILENT, torch.cat([*parts, *spread(cepstra, (2,)), course, overall]), 0)

    def forward(self, wave: Tensor) -> Tensor:
        """From a mono wave at `RATE` to `FEATURES` numbers."""
        frames = functional.pad(wave, (WINDOW // 2, WINDOW // 2 - 1)).unfold(0, WINDOW, HOP)
        power = torch.cat([self.power(part.contiguous()) for part in frames.split(_FRAMES_AT_ONCE)])
        return self.statistics(power, torch.arange(len(power)))
