"""Exemplars and distillation in training, and the nearest mean of exemplars in the exam."""

from typing import Any

import cl_bench
from cl_bench.lazy import functional, torch

from .exemplars import Exemplars
from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("icarl", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class ICaRL(Exemplars):
    """Incremental classifier and representation learning (Rebuffi et al. 2017)."""

    def make_model(self) -> Any:
        from .models.prototypes import NearestExemplarMean

        return NearestExemplarMean(self.context.backbone(multi_head=False))

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        super().after_training_exp(strategy, **kwargs)
        parts = self.unit_features(strategy.model, self.memory.dataset())
        features, y, experience = (torch.cat(column) for column in zip(*parts, strict=True))
        groups, member = torch.stack([y, experience], 1).unique(dim=0, return_inverse=True)
        sums = features.new_zeros(len(groups), features.shape[1]).index_add_(0, member, features)
        strategy.model.means, strategy.model.labels = functional.normalize(sums), groups[:, 0].clone()
