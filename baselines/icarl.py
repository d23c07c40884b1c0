"""Exemplars and distillation in training, and the nearest mean of exemplars in the exam."""

from typing import Any, Literal

from pydantic import Field

import cl_bench
from cl_bench.lazy import functional, torch

from .exemplars import Distilled
from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("icarl", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class ICaRL(Distilled):
    """Incremental classifier and representation learning (Rebuffi et al. 2017)."""

    class Options(Distilled.Options):
        loss: Literal["softmax", "sigmoid"] = Field(
            default="softmax", description="Softmax distillation, as in PyCIL, or the paper's sigmoid for each class."
        )

    def make_model(self) -> Any:
        from .models.prototypes import NearestExemplarMean

        return NearestExemplarMean(self.context.backbone(multi_head=False))

    def shares(self) -> tuple[float, float]:
        return 1.0, 1.0

    def targets(self, x: Any) -> Any:
        return self._teacher.head(self._teacher.embed(x))[:, self.old]

    def after_forward(self, strategy: Any, **kwargs: Any) -> None:
        if self.config.loss == "softmax":
            super().after_forward(strategy, **kwargs)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self.config.loss == "softmax":
            super().before_backward(strategy, **kwargs)
            return
        targets = functional.one_hot(strategy.mb_y, self.context.labels).float()
        if self._teacher is not None:
            targets[:, self.old] = self.targets(strategy.mb_x).float().sigmoid()
        strategy.loss = functional.binary_cross_entropy_with_logits(strategy.mb_output, targets)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().after_training_exp(strategy, **kwargs)
        parts = self.unit_features(strategy.model, self.memory.dataset())
        features, y, experience = (torch.cat(column) for column in zip(*parts, strict=True))
        groups, member = torch.stack([y, experience], 1).unique(dim=0, return_inverse=True)
        sums = features.new_zeros(len(groups), features.shape[1]).index_add_(0, member, features)
        strategy.model.means, strategy.model.labels = functional.normalize(sums), groups[:, 0].clone()
