"""Temperature scaling (Guo et al. 2017), so that a confidence of 80% is right about four times in five."""

import torch
from torch import Tensor

TOP = 50  # the logits of a sample that are looked at
_MOST = 5000  # samples


def temperature(top: Tensor, correct: Tensor) -> float:
    """What to divide the logits by, for the highest probability to tell whether its class is `correct`.

    `top` has the highest logits of each sample, in falling order.
    The targets are Platt's (1999), which stay short of 0 and 1, or else data without an error would ask for certainty.
    """
    if not len(top) or top.shape[1] < 2:
        return 1.0
    step = -(-len(top) // _MOST)
    top, correct = top[::step].double(), correct[::step]
    gaps = (top[:, 1:] - top[:, :1]).clamp(min=-1e12)
    right, wrong = int(correct.sum()), int((~correct).sum())
    target = torch.where(correct, (right + 1) / (right + 2), 1 / (wrong + 2) if wrong > 2 else 0.0).double()

    def loss(value: float) -> float:
        odds_against = (gaps / value).logsumexp(1)
        return float(torch.nn.functional.binary_cross_entropy_with_logits(-odds_against, target))

    typical = float(gaps[:, 0].abs().median()) or 1.0
    return float(min((typical * torch.logspace(-3, 2, 101)).tolist(), key=loss))
