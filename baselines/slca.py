"""The backbone learns slowly. The last layer then learns from features drawn from a Gaussian for each class."""

import copy
import math
from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import networks
from cl_bench.lazy import functional, torch

from .closed_form import features_of
from .new_classes import AmongNewClasses

DRAWS, BATCH, RATE, TEMPERATURE = 256, 256, 0.01, 0.1  # of the alignment
DECAY = 0.1  # the most by which an old class's mean is shortened


@cl_bench.strategy("slca", needs=("labels", "boundaries"), offers=("classify", "embed"), version=2)
class SLCA(AmongNewClasses):
    """Slow learner with classifier alignment (Zhang et al. 2023), for a pretrained train.backbone."""

    class Options(cl_bench.RecipeConfig):
        slowness: float = Field(
            default=0.01, ge=0, le=1, description="The backbone's learning rate, as a share of the last layer's."
        )
        alignment_epochs: int = Field(
            default=5, ge=0, le=1000, description="The number of rounds of drawn features; 0 is the slow learner alone."
        )

    def learner(self) -> cl_bench.Learner:
        from .models.prototypes import ClassGaussians

        model: Any = self.context.backbone(multi_head=False)
        torch.nn.init.trunc_normal_(model.head.weight, std=0.02)
        torch.nn.init.zeros_(model.head.bias)
        self.unaligned = copy.deepcopy(model.head).requires_grad_(False).to(self.context.device)
        """The last layer as the backbone trained it, from which each experience goes on."""
        self.first_taught: list[int] = []
        """For each of the Gaussians, the experience that brought it."""
        self.gaussians = ClassGaussians(model.head.in_features).to(self.context.device)
        optimizer = self.context.optimizer(model.head.parameters())
        optimizer.add_param_group(
            {"params": model.body.parameters(), "lr": self.config.slowness * self.context.train.lr}
        )
        return cl_bench.Learner(
            model=model, plugins=[self, networks.Schedule(self.context.train.schedule)], optimizer=optimizer
        )

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().before_training_exp(strategy, **kwargs)
        if self.first_taught:
            strategy.model.head.load_state_dict(self.unaligned.state_dict())

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.unaligned.load_state_dict(strategy.model.head.state_dict())
        self.gaussians.update(*features_of(strategy))
        index = strategy.clock.train_exp_counter
        self.first_taught += [index] * (len(self.gaussians.labels) - len(self.first_taught))
        if index:
            self._align(strategy.model.head, torch.tensor(self.first_taught, device=strategy.device), index)

    def _align(self, head: Any, first_taught: Any, index: int) -> None:
        gaussians, epochs = self.gaussians, self.config.alignment_epochs
        factors = torch.linalg.cholesky(gaussians.shrunk(1e-3))
        means = gaussians.means * (1 - DECAY + DECAY * (first_taught[:, None] + 1) / (index + 1))
        members = (first_taught[:, None] == first_taught.unique()).float()
        targets = torch.arange(len(factors), device=factors.device).repeat_interleave(DRAWS)
        optimizer = torch.optim.SGD(head.parameters(), RATE, momentum=0.9, weight_decay=5e-4)
        for epoch in range(epochs):
            optimizer.param_groups[0]["lr"] = RATE * (1 + math.cos(math.pi * epoch / epochs)) / 2
            noise = torch.randn(len(factors), DRAWS, factors.shape[1], device=factors.device)
            features = (means[:, None] + noise @ factors.mT).flatten(0, 1)
            for batch in torch.randperm(len(targets)).split(BATCH):
                optimizer.zero_grad()
                logits = head(features[batch])[:, gaussians.labels]
                length = (logits.square() @ members + 1e-14).sqrt().mean(1, keepdim=True)  # of an experience's logits
                functional.cross_entropy(logits / length / TEMPERATURE, targets[batch]).backward()
                optimizer.step()
