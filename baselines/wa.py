"""Exemplars and distillation, after which the new classes' weights get the length of the old ones'."""

from typing import Any

from pydantic import Field

import cl_bench

from .exemplars import Distilled, align
from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("wa", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class WA(Distilled):
    """Weight aligning (Zhao et al. 2020)."""

    class Options(Distilled.Options):
        stretch: bool = Field(
            default=False,
            description="Align the new weights even if they are the shorter ones, as the paper does. After a few "
            "epochs they may still be, and stretching them then adds to their bias.",
        )

    def make_model(self) -> Any:
        return self.context.backbone(multi_head=False)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        align(strategy.model.head, self.old, self.new, stretch=self.config.stretch)
        super().after_training_exp(strategy, **kwargs)
