"""One outlier score from several Weibull tails, each on another cue."""

import torch
from torch import Tensor


def outlier_score(values: Tensor, tails: Tensor) -> Tensor:
    """A score that rises with the outlier probability, but neither saturates at 1 nor ties at 0.

    `values` is (n, classes, cues) and `tails` (classes, cues, 3). The hazards of a class's cues add up, as those of
    independent tests do. The score is log(1 + hazard) for the class that fits best. Inside all of a class's tails
    the hazard is 0, and the score goes on below zero as the way left to the nearest one, in its scales.
    """
    location, shape, scale = tails.unbind(-1)
    excess = (values - location) / scale
    log_hazard = (shape * excess.clamp(min=0).log()).logsumexp(2)
    nearest = excess.amax(2)
    # Softplus, written out, as ONNX Runtime lacks it in float64.
    outside = log_hazard.clamp(min=0) + (-log_hazard.abs()).exp().log1p()
    return torch.where(nearest > 0, outside, nearest).amin(1)


def outlier_probability(score: Tensor) -> Tensor:
    return -torch.expm1(-torch.expm1(score.clamp(min=0)))
