"""Exemplars and distillation, after which the new classes' weights are cut to the length of the old ones'."""

from typing import Any

import cl_bench

from .exemplars import Exemplars
from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("wa", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class WA(Exemplars):
    """Weight aligning (Zhao et al. 2020)."""

    def make_model(self) -> Any:
        return self.context.backbone(multi_head=False)

    def shares(self) -> tuple[float, float]:
        new = len(self._taught) - len(self.old)
        return (new / len(self._taught), len(self.old) / len(self._taught)) if new else (0.5, 0.5)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        weight, new = strategy.model.head.weight.detach(), sorted(set(self._taught) - set(self.old))
        if self.old and new:
            # After a few epochs the new weights may still be the shorter ones. Stretching them would add to their bias.
            weight[new] *= (weight[self.old].norm(dim=1).mean() / weight[new].norm(dim=1).mean()).clamp(max=1)
        super().after_training_exp(strategy, **kwargs)
