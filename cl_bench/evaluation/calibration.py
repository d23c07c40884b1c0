"""Temperature scaling (Guo et al. 2017), so that a confidence of 80% is right about four times in five."""

import torch
from torch import Tensor

_MOST = 5000, 50  # the samples, and the logits of each, that are looked at


def temperature(logits: Tensor, y: Tensor) -> float:
    """What to divide `logits` (n, classes) by, for the highest probability to tell whether its class is `y`.

    The targets are Platt's (1999), which stay short of 0 and 1, or else data without an error would ask for certainty.
    """
    if not len(y) or logits.shape[1] < 2:
        return 1.0
    rows = slice(None, None, -(-len(y) // _MOST[0]))
    correct = logits[rows].argmax(1) == y[rows]
    top = logits[rows].double().topk(min(_MOST[1], logits.shape[1])).values
    gaps = (top[:, 1:] - top[:, :1]).clamp(min=-1e12)
    right, wrong = int(correct.sum()), int((~correct).sum())
    target = torch.where(correct, (right + 1) / (right + 2), 1 / (wrong + 2) if wrong > 2 else 0.0).double()

    def loss(value: float) -> float:
        odds_against = (gaps / value).logsumexp(1)
        return float(torch.nn.functional.binary_cross_entropy_with_logits(-odds_against, target))

    typical = float(gaps[:, 0].abs().median()) or 1.0
    return min((typical * torch.logspace(-3, 2, 101)).tolist(), key=loss)
