"""A trained model with its preprocessing and its scorer as one torch function of one sample, for export."""

from typing import Any

import torch
from torch import Tensor, nn

from ..data.conversion import expansion
from ..data.encoders import load_encoder
from ..data.preprocessing import Preprocessing
from ..data.scaling import SOFTNESS, WIDEST
from ..data.series import SeriesFeatures
from .answering import BLANK_SCORE, TrainedModel

_GREY = (19_595, 38_470, 7_471)  # Pillow's weights of red, green and blue, in 65,536ths


def _resampling(size: Any, wanted: int, interpolation: str) -> Tensor:
    """Pillow's filter as a matrix (size, wanted), for a size that is known only when the model runs."""
    source = torch.arange(size, dtype=torch.float32)[:, None] + 0.5
    scale = (source[-1] + 0.5) / wanted
    away = ((source - (torch.arange(wanted) + 0.5) * scale) / scale.clamp(min=1)).abs()
    if interpolation == "bicubic":
        near, far = (1.5 * away - 2.5) * away**2 + 1, ((away - 5) * away + 8) * away * -0.5 + 2
        weights = torch.where(away < 1, near, far * (away < 2))
    else:
        weights = (1 - away).clamp(min=0)
    return weights / weights.sum(0)


def fitted(pixels: Tensor, made: Preprocessing) -> Tensor:
    """From uint8 (1, height, width, 3) to what `images.fit` gives, as floats."""
    channels, height, width = made.shape
    x = pixels.permute(0, 3, 1, 2).float()
    for wanted in (width, height):  # Pillow rounds after each of its two passes
        x = (x @ _resampling(x.shape[3], wanted, made.interpolation) + 0.5).floor().clamp(0, 255).transpose(2, 3)
    if channels == 1:
        x = (((x * torch.tensor(_GREY).view(3, 1, 1)).sum(1, keepdim=True) + 32_768) / 65_536).floor()
    return x


class Served(nn.Module):
    """It holds its parts in a closure, so that only the tensors that an answer needs are exported."""

    def __init__(self, model: TrainedModel, scorer: str | None) -> None:
        super().__init__()
        made, network = model.preprocessing, model.network
        taught, temperature = torch.tensor(model.taught), model.temperature
        judge = model.scorers[scorer] if scorer else None
        prepare = (
            _pictures(made)
            if made.medium in ("image", "audio")
            else _series(made)
            if made.medium == "series"
            else _vectors(made)
        )
        centre, factors = (
            (torch.zeros(()), torch.ones(())) if made.scale is None else map(torch.tensor, (made.centre, made.factors))
        )

        def answer(raw: Tensor) -> tuple[Tensor, Tensor]:
            x, empty = prepare(raw)
            x = (x - centre) / factors
            if made.compressed:
                excess = (x.abs() - WIDEST).clamp(min=0)
                x = torch.where(excess > 0, x.sign() * (WIDEST + SOFTNESS * (excess / SOFTNESS).log1p()), x)
            usable = (x.abs() <= made.bound).flatten(1).all(1)
            x = torch.where(usable.view(-1, *[1] * (x.ndim - 1)), x, 0.0)
            score = torch.zeros(1) if judge is None else judge.score(network, x).float()
            rejected = ~usable | empty if model.rejects_blanks else ~usable
            return network(x)[:, taught].float() / temperature, torch.where(rejected, BLANK_SCORE, score)

        self.answer = answer

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        logits, score = self.answer(x[None])
        return logits[0], score[0]


def _pictures(made: Preprocessing) -> Any:
    encoder = None if made.encoder is None else load_encoder(made.encoder, made.shape[-1])

    def prepare(raw: Tensor) -> tuple[Tensor, Tensor]:
        x = fitted(raw, made)
        empty = (x.amax((2, 3)) == x.amin((2, 3))).all(1)
        return x / 255 if encoder is None else encoder.features(x, made.normalization), empty

    return prepare


def _series(made: Preprocessing) -> Any:
    features, (mean, deviation) = SeriesFeatures(*made.shape), map(torch.tensor, made.normalization or ())
    return lambda raw: (features((raw - mean) / deviation), torch.tensor([False]))


def _vectors(made: Preprocessing) -> Any:
    source, fill, code = map(torch.from_numpy, expansion(made))
    offset, plain = torch.tensor(made.offset or 0, dtype=torch.float64), code.isnan()

    def prepare(raw: Tensor) -> tuple[Tensor, Tensor]:
        values = raw.double()[:, source]
        values = torch.where(values.isnan(), fill, values)
        return (torch.where(plain, values, (values == code).double()) - offset).float(), torch.tensor([False])

    return prepare
