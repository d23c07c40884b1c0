"""The objective: equations 1 and 2."""

from typing import Any

from torch import Tensor

from cl_bench.data import with_replay
from cl_bench.networks import kl_from_prior


def joint_loss(
    reconstruction: Tensor, classification: Tensor, mean: Tensor, log_variance: Tensor, beta: float, class_weight: float
) -> Tensor:
    """The negative of eq. 1, in units of the classification loss.

    As in the authors' code, each term is a mean: `reconstruction` over the values of the inputs, `classification` over
    the samples, and the KL over the dimensions of z. There, `class_weight` is 1.
    """
    return classification + (reconstruction + beta * kl_from_prior(mean, log_variance).mean()) / class_weight


def training_data(real: Any, x: Tensor, y: Tensor) -> Any:
    """Eq. 2, whose loss is that of eq. 1 on the new data and the replay.

    The text gives each a half. As in the authors' code, they are shuffled together, so each sample counts alike.
    """
    return with_replay(real, x, y)
