"""The open-set scorers that need no fitting. Each score is higher for more unknown."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench
from cl_bench import networks
from cl_bench.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor


@cl_bench.scorer("msp")
def max_softmax(logits: Tensor) -> Tensor:
    """How far the largest softmax probability is from 1 (Hendrycks and Gimpel 2017).

    log(1 - max p) is summed from the other classes, as 1 - max p itself rounds to 0 for confident answers.
    """
    log_p = logits.double().log_softmax(1)
    return log_p.scatter(1, log_p.argmax(1, keepdim=True), -1e30).logsumexp(1)


@cl_bench.scorer("entropy")
def entropy(logits: Tensor) -> Any:
    """The entropy of the softmax."""
    return torch.special.entr(logits.double().log_softmax(1).exp()).sum(1)


@cl_bench.scorer("reconstruction", needs=("reconstruct",))
def reconstruction(model: Any, x: Tensor) -> Tensor:
    """The negative log-likelihood of an input under its own reconstruction."""
    return networks.reconstruction_loss(model.reconstruct(x), x)


@cl_bench.scorer("novelty", needs=("novelty",))
def novelty(model: Any, x: Tensor) -> Any:
    """The model's own measure of novelty, for those that have one."""
    return model.novelty(x)


class EnergyOptions(cl_bench.Config):
    temperature: float = Field(default=1.0, gt=0, le=1e6, description="What the logits are divided by.")


@cl_bench.scorer("energy", config=EnergyOptions)
def energy(logits: Tensor, config: Any) -> Any:
    """The free energy of the logits (Liu et al. 2020)."""
    return -config.temperature * (logits.double() / config.temperature).logsumexp(1)


@cl_bench.scorer("max-logit")
def max_logit(logits: Tensor) -> Tensor:
    """Minus the largest logit (Hendrycks et al. 2022)."""
    return -logits.amax(1)
