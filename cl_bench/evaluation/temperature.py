"""Temperature scaling (Guo et al. 2017), so that a confidence of 80% is right about four times in five."""

import torch
from torch import Tensor

TOP = 50  # the logits of a sample that are looked at
_MOST = 5000  # samples


def temperature(gaps: Tensor, correct: Tensor, weights: Tensor | None = None) -> float:
    """What to divide the logits by, for the highest probability to tell whether its class is `correct`.

    `gaps` has how far each of a sample's next highest logits lies below the highest, as a negative number.
    The loss is Brier's, which a few very sure samples cannot sway.
    The targets are Platt's (1999), which stay short of 0 and 1, or else data without an error would ask for certainty.
    """
    if not gaps.numel():
        return 1.0
    step = -(-len(gaps) // _MOST)
    gaps, correct = gaps[::step].double().clamp(min=-1e12), correct[::step]
    weights = torch.ones(len(gaps)) if weights is None else weights[::step]
    right, wrong = int(correct.sum()), int((~correct).sum())
    target = torch.where(correct, (right + 1) / (right + 2), 1 / (wrong + 2) if wrong > 2 else 0.0).double()

    def loss(value: float) -> float:
        confidence = 1 / (1 + (gaps / value).exp().sum(1))
        return float((weights * (confidence - target).square()).sum())

    leads = gaps[:, 0].abs()
    typical = float(leads[leads < 1e11].median().nan_to_num()) or 1.0
    return float(min((typical * torch.logspace(-3, 2, 101)).tolist(), key=loss))
