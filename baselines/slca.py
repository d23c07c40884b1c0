"""The backbone learns slowly. The last layer then learns from features drawn from a Gaussian for each class."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import networks
from cl_bench.lazy import functional, torch

from .closed_form import features_of
from .new_classes import AmongNewClasses

DRAWS, BATCH, RATE, TEMPERATURE = 256, 256, 0.01, 0.1  # of the alignment


@cl_bench.strategy("slca", needs=("labels", "boundaries"), offers=("classify", "embed"))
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
        for weights in model.head.parameters():  # its loss never evens out their differences between experiences
            torch.nn.init.zeros_(weights)
        self.gaussians = ClassGaussians(model.head.in_features).to(self.context.device)
        optimizer = self.context.optimizer(model.head.parameters())
        optimizer.add_param_group(
            {"params": model.body.parameters(), "lr": self.config.slowness * self.context.train.lr}
        )
        return cl_bench.Learner(
            model=model, plugins=[self, networks.Schedule(self.context.train.schedule)], optimizer=optimizer
        )

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        gaussians, head = self.gaussians, strategy.model.head
        gaussians.update(*features_of(strategy))
        factors = torch.linalg.cholesky(gaussians.shrunk(1e-3))
        targets = torch.arange(len(factors), device=factors.device).repeat_interleave(DRAWS)
        if self.config.alignment_epochs:  # the loss ignores the scale of the logits, but small ones get huge steps
            with torch.no_grad():
                scale = gaussians.means.norm() / 2 / head(gaussians.means)[:, gaussians.labels].norm().clamp(min=1e-9)
                for weights in head.parameters():
                    weights *= scale.clamp(min=1)
        optimizer = torch.optim.SGD(head.parameters(), RATE, momentum=0.9, weight_decay=5e-4)
        for _ in range(self.config.alignment_epochs):
            noise = torch.randn(len(factors), DRAWS, factors.shape[1], device=factors.device)
            features = (gaussians.means[:, None] + noise @ factors.mT).flatten(0, 1)
            for batch in torch.randperm(len(targets)).split(BATCH):
                optimizer.zero_grad()
                logits = functional.normalize(head(features[batch])[:, gaussians.labels]) / TEMPERATURE
                functional.cross_entropy(logits, targets[batch]).backward()
                optimizer.step()
