"""The losses of classifiers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

MASKED = -500.0
"""A logit below this stands for a label that is ruled out."""


class CrossEntropy(nn.CrossEntropyLoss):
    """Smooths over the labels that are in play.

    torch also smooths over masked labels, whose share of the gradient then drives all the other logits down for ever.
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        if not self.label_smoothing:
            return functional.cross_entropy(input, target, reduction=self.reduction)
        log_p, allowed = input.float().log_softmax(1), input > MASKED
        uniform = -(log_p.where(allowed, 0).sum(1) / allowed.sum(1).clamp(min=1))
        uniform = uniform if self.reduction == "none" else getattr(uniform, self.reduction)()
        return functional.cross_entropy(input.float(), target, reduction=self.reduction).lerp(
            uniform, self.label_smoothing
        )


def distillation(logits: Tensor, teacher: Tensor, temperature: float = 2.0) -> Tensor:
    """The mean KL from a teacher's softened answers, scaled to the gradient of a cross-entropy (Hinton et al. 2015).

    Args:
        logits: The student's, (n, labels).
        teacher: The teacher's logits for the same inputs.
        temperature: What both are divided by.

    Examples:
        >>> float(networks.distillation(torch.ones(2, 3), torch.zeros(2, 3))) < 1e-6
        True
    """
    student, target = (functional.log_softmax(values / temperature, 1) for values in (logits, teacher))
    return functional.kl_div(student, target, reduction="batchmean", log_target=True) * temperature**2


def centred_residuals(x: Tensor, drawn: Tensor, y: Tensor) -> Tensor:
    """What an auto-encoder leaves out of a batch, less each class's mean of that, which would give the class away.

    Added to replay, they keep a classifier from learning that whatever has detail is new.

    Args:
        x: Real samples.
        drawn: Their reconstructions.
        y: Their labels.

    Examples:
        >>> networks.centred_residuals(torch.tensor([1.0, 3, 7]), torch.zeros(3), torch.tensor([0, 0, 1]))
        tensor([-1.,  1.,  0.])
    """
    left = x - drawn
    alike = (y[:, None] == y).to(left.dtype)
    means: Tensor = torch.tensordot(alike / alike.sum(1, keepdim=True), left, 1)
    return left - means
