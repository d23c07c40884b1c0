"""From a waveform to its spectrogram or its statistics as torch operations, for an exported model."""

import numpy as np
import torch
from torch import Tensor, nn

from . import log_mel
from .resampling import filter_matrix
from .spectrogram import FRAME, HOP, RANGE_DB, RATE, SHAPE, WINDOW

_REACH = 128  # samples at the lower rate, beyond which the resampler's filter is zero
_FINE = 256  # points of that filter for each sample


def _up_to(count: Tensor) -> Tensor:
    """`arange` for a count that is known only when the model runs."""
    size = count.item()
    torch._check(size >= 1)
    return torch.arange(size)


def _picked(wave: Tensor, places: Tensor, start: Tensor | int, end: Tensor | int) -> Tensor:
    """The samples at `places`, with zeros outside of `start` to `end`."""
    inside = (places >= start) & (places < end)
    return torch.where(inside, wave[places * inside], 0)


def _ceiling(count: Tensor, divisor: Tensor | int) -> Tensor:
    return (count + divisor - 1) // divisor


class Resampler(nn.Module):
    """It brings a mono wave to the rate `target`, and returns that with its length."""

    def __init__(self, target: int) -> None:
        import librosa

        super().__init__()
        self._target = target
        impulse = np.zeros(2 * _REACH + 1)
        impulse[_REACH] = 1
        response = librosa.resample(impulse, orig_sr=RATE, target_sr=RATE * _FINE)  # so it is librosa's own filter
        self._filter = torch.tensor(np.r_[response[_REACH * _FINE : 2 * _REACH * _FINE], 0, 0], dtype=torch.float32)
        self._divisors = torch.tensor([number for number in range(1, target + 1) if target % number == 0])

    def forward(self, wave: Tensor, length: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
        """The filter's phases repeat after `outputs` samples."""
        common, target = torch.where(rate % self._divisors == 0, self._divisors, 1).amax(0), self._target
        inputs, outputs, scale = rate // common, torch.tensor(target) // common, (target / rate.double()).clamp(max=1)
        margin, wanted = (_REACH / scale).long() + 1, _ceiling(length * target, rate)
        offsets = _up_to(inputs + 2 * margin) - margin
        away = (offsets[:, None] - _up_to(outputs) * inputs.double() / outputs).abs()
        place = (away * scale * _FINE).clamp(max=_REACH * _FINE)
        low, high = self._filter[place.long()], self._filter[place.long() + 1]
        kernel = torch.where(
            rate == target, (away == 0).float(), scale.float() * low.lerp(high, (place - place.floor()).float())
        )
        periods = _picked(wave, _up_to(_ceiling(wanted, outputs))[:, None] * inputs + offsets, 0, length)
        return (periods @ kernel).reshape(-1), wanted


class WaveformStatistics(nn.Module):
    """It follows `LogMel` for one mono wave and its rate."""

    def __init__(self) -> None:
        super().__init__()
        self._resampled, self._log_mel = Resampler(log_mel.RATE), log_mel.LogMel()

    def forward(self, wave: Tensor, rate: Tensor) -> Tensor:
        wave, length = self._resampled(wave, torch.ones_like(wave, dtype=torch.long).sum(), rate)
        index, offsets = _up_to(_ceiling(length, log_mel.HOP)), torch.arange(log_mel.WINDOW) - log_mel.WINDOW // 2
        frames = _picked(wave, index[:, None] * log_mel.HOP + offsets, 0, length)
        return self._log_mel.statistics(self._log_mel.power(frames), index)


class Waveform(nn.Module):
    """It follows `read_sound` for one mono wave and its rate, and returns uint8 (height, width, 3)."""

    def __init__(self, *, whole: bool) -> None:
        import librosa

        super().__init__()
        self._whole, self._resampled = whole, Resampler(RATE)
        turns = np.outer(np.arange(WINDOW), np.arange(WINDOW // 2, -1, -1)) / WINDOW  # the highest frequency first
        waves = np.exp(2j * np.pi * turns) * librosa.filters.get_window("hann", WINDOW)[:, None]
        self._cosines, self._sines = (torch.tensor(part, dtype=torch.float32) for part in (waves.real, waves.imag))

    def _loud_part(self, wave: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        """Where `trimmed` begins and ends."""
        count = _ceiling(length, FRAME)
        index = _up_to(count)
        frames = _picked(wave, index[:, None] * FRAME + torch.arange(FRAME), 0, length)
        decibels = 10 * ((frames - frames.mean(1, keepdim=True)).square().mean(1) + 1e-20).log10()
        ordered, place = decibels.sort().values, 0.1 * (count - 1)[None]
        floor = ordered[place.floor().long()].lerp(ordered[place.ceil().long()], place - place.floor())[0]
        peak = decibels.amax(0)
        highest = (peak - 20).maximum((floor + 3).minimum(peak))
        loud = (decibels >= (floor + 6).maximum(peak - 35).minimum(highest)) | (peak < floor + 6)
        first, last = torch.where(loud, index, count).amin(0), torch.where(loud, index, 0).amax(0)
        return (first - 2).clamp(min=0) * FRAME, ((last + 3) * FRAME).minimum(length)

    def forward(self, wave: Tensor, rate: Tensor) -> Tensor:
        length = torch.ones_like(wave, dtype=torch.long).sum()
        wave, length = self._resampled(wave, length if self._whole else length.minimum(rate), rate)
        start, end = self._loud_part(wave, length) if self._whole else (length * 0, length)
        size = (end - start).clamp(min=RATE)
        hop = (HOP * size // RATE).clamp(max=WINDOW // 2)
        count = 1 + (size - 1) // hop
        index = _up_to(count)
        frames = _picked(wave, start + index[:, None] * hop + torch.arange(WINDOW) - WINDOW // 2, start, end)
        power = (frames @ self._cosines).square() + (frames @ self._sines).square()
        decibels = 10 * (power.clamp(min=1e-12) / power.amax((0, 1)).clamp(min=0.01)).log10()
        level, bins = (1 + decibels / RANGE_DB).clamp(0, 1), torch.arange(WINDOW // 2 + 1)
        across = filter_matrix(index[:, None] + 0.5, count.float(), SHAPE[2], "bilinear")
        down = filter_matrix(bins[:, None] + 0.5, torch.tensor(float(len(bins))), SHAPE[1], "bilinear")
        return (255 * down.T @ level.T @ across).round().to(torch.uint8)[:, :, None].repeat(1, 1, 3)
