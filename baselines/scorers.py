"""The plain open-set scorers. Each score is higher for more unknown."""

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
    return logits.double().log_softmax(1).sort(1).values[:, :-1].logsumexp(1).clamp(min=-1e30)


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


@cl_bench.scorer("mahalanobis", needs=("embed",))
class Mahalanobis(cl_bench.Method):
    """The Mahalanobis distance to the nearest class's mean embedding (Lee et al. 2018).

    A class keeps the mean from when its data was there. All add to one covariance.
    """

    class Options(cl_bench.Config):
        shrinkage: float = Field(
            default=0.01, gt=0, le=100, description="The share of the mean variance that is added to the diagonal."
        )

    _bare_in_format_1 = "gaussians"

    def setup(self) -> None:
        self.gaussians = networks.GaussianClassifier(0, shrinkage=self.config.shrinkage).to(self.context.device)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.context.past_data:
            self.setup()
        with networks.evaluating(strategy.model):
            self.gaussians.add_classes(strategy.experience.dataset, strategy.model.embed)

    def score(self, model: Any, x: Tensor) -> Tensor:
        return self.gaussians.distance(model.embed(x))
