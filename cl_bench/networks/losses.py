"""The losses of classifiers."""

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
