"""Each experience's posterior is the next one's prior.

A coreset is set aside before training. The model that takes the exam is the posterior trained further on it, and that
training is undone before the next experience, so that no sample counts twice.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

import cl_bench
from cl_bench import data, networks
from cl_bench.lazy import functional, torch

if TYPE_CHECKING:
    from torch import Tensor, nn

# The KL's weight and the stiffness. A new head needs little from the shared layers, so they can be held harder.
SINGLE_HEAD, MULTI_HEAD = (0.2, 20.0), (1.0, 300.0)
CORESET_LR = 1e-3


def k_centre(x: Tensor, size: int) -> Tensor:
    """Greedily, the indices of `size` rows of which each is the furthest from those before it (Gonzalez 1985)."""
    x = x.flatten(1)
    lengths = x.square().sum(1)
    chosen = [0]
    nearest = torch.full_like(lengths, torch.inf)
    while len(chosen) < size:
        nearest = nearest.minimum(lengths - 2 * (x @ x[chosen[-1]]) + lengths[chosen[-1]])
        nearest[chosen[-1]] = -torch.inf
        chosen.append(int(nearest.argmax()))
    return torch.tensor(chosen)


class MeanField(cl_bench.RecipeConfig):
    min_samples: int = Field(
        default=10_000,
        ge=0,
        le=10**9,
        description="The KL term is scaled as if the experience had at least this many samples. 0 is exact.",
    )
    prior_std: float = Field(default=0.05, gt=0, le=100, description="The standard deviation of the first prior.")
    initial_std: float = Field(
        default=0.01, gt=0, le=10, description="The standard deviation that each posterior starts from."
    )
    test_samples: int = Field(
        default=4, ge=1, le=1000, description="The number of draws of the weights that a prediction averages."
    )


@cl_bench.strategy("vcl", needs=("labels", "boundaries"), offers=("classify", "embed"))
class VCL(cl_bench.Method):
    """Variational continual learning (Nguyen et al. 2018)."""

    class Options(MeanField):
        kl_weight: float | None = Field(
            default=None,
            ge=0,
            le=1e6,
            description="The weight of the KL term; 1 is exact. Default: 0.2, or 1 with several heads.",
        )
        stiffness: float | None = Field(
            default=None,
            gt=0,
            le=1e6,
            description="The factor on the precision of the means; 1 is exact. Default: 20, or 300 with several heads.",
        )
        multi_head: bool | None = Field(
            default=None, description="Give each task a head. Default: if there are task ids."
        )
        coreset: Literal["none", "random", "k-centre"] = Field(
            default="none", description="How the stored samples are chosen."
        )
        coreset_size: int = Field(
            default=40, ge=1, le=100_000, description="The number of samples kept from each experience."
        )
        coreset_weight: float = Field(
            default=1e4, gt=0, le=1e9, description="The number of samples that each stored one counts for; 1 is exact."
        )
        coreset_steps: int = Field(
            default=200, ge=1, le=1_000_000, description="The number of steps on the coreset before each exam."
        )

    def setup(self) -> None:
        self.coreset = data.Buffer(capacity=2**62)  # it grows with every experience
        self.without_coreset: dict[str, Tensor] = {}
        self._multi_head = self.context.task_labels if self.config.multi_head is None else self.config.multi_head

    def make_model(self) -> nn.Module:
        from .models.bayesian import BayesianNet

        if self._multi_head and not self.context.task_labels:
            raise cl_bench.UsageError("strategy.multi_head=true needs task ids. Add --set scenario.task_labels=true.")
        network = self.context.backbone(multi_head=self._multi_head)
        return networks.task_aware(BayesianNet, self._multi_head)(network, self.config)

    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        if self.without_coreset:
            strategy.model.load_state_dict(self.without_coreset)
        if self.config.coreset == "none":
            return
        x, y, task = next(data.batches(strategy.adapted_dataset, len(strategy.adapted_dataset), torch.device("cpu")))
        size, kept = min(self.config.coreset_size, len(y) // 2), torch.zeros(len(y), dtype=torch.bool)
        kept[k_centre(x, size) if self.config.coreset == "k-centre" else torch.randperm(len(x))[:size]] = True
        self.coreset.add(x[kept], y[kept], task[kept])
        strategy.adapted_dataset = data.tensor_dataset(x[~kept], y[~kept], task[~kept])

    def _add_kl(self, model: nn.Module, samples: float) -> Tensor:
        from .models.bayesian import total_kl

        weight, stiffness = MULTI_HEAD if self._multi_head else SINGLE_HEAD
        weight = weight if self.config.kl_weight is None else self.config.kl_weight
        return total_kl(model, weight / samples, self.config.stiffness or stiffness)

    def after_backward(self, strategy: Any, **kwargs: Any) -> None:
        samples = max(len(strategy.adapted_dataset), self.config.min_samples)
        strategy.loss = strategy.loss.detach() + self._add_kl(strategy.model, samples)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        from .models.bayesian import gaussians

        model = strategy.model
        for part in gaussians(model):
            part.become_prior()
        if len(self.coreset) < 2:
            return
        self.without_coreset = {name: value.clone() for name, value in model.state_dict().items()}
        optimizer = networks.adam(model.parameters(), CORESET_LR)
        for _ in range(self.config.coreset_steps):
            x, y, task = self.coreset.sample(strategy.train_mb_size, strategy.device)
            optimizer.zero_grad()
            functional.cross_entropy(model(x, task), y).backward()
            self._add_kl(model, self.config.coreset_weight * len(self.coreset))
            optimizer.step()
