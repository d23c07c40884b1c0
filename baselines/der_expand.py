"""Each experience adds a backbone beside the frozen ones, and one last layer reads them all."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench.lazy import functional, torch

from .exemplars import Exemplars, align
from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("der-expand", needs=("labels", "boundaries"), offers=("classify", "embed"), scorers=WITH_MEMORY)
class DERExpand(Exemplars):
    """Dynamically expandable representation (Yan et al. 2021), without pruning."""

    class Options(cl_bench.RecipeConfig):
        auxiliary: float = Field(
            default=1.0, ge=0, le=1e3, description="The weight of telling the new classes from each other and the old."
        )

    def make_model(self) -> Any:
        from .models.growing import Expanding

        return Expanding(self.context.backbone(multi_head=False))

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        super().before_train_dataset_adaptation(strategy, **kwargs)
        if self.old:
            strategy.model.expand(auxiliary_outputs=len(self.new) + 1)
            self._auxiliary_label = torch.zeros_like(self._mask, dtype=torch.long)  # 0 stands for all old classes
            self._auxiliary_label[self.new] = torch.arange(1, len(self.new) + 1, device=strategy.device)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self.old:
            logits = strategy.model.auxiliary(strategy.model.take_features()[-1][: len(strategy.mb_y)])
            loss = functional.cross_entropy(logits, self._auxiliary_label[strategy.mb_y])
            strategy.loss += self.config.auxiliary * loss

    def features(self, model: Any, x: Any) -> Any:
        return torch.cat(model.all_features(x), 1)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        align(strategy.model.head, self.old, self.new)
        strategy.model.auxiliary = None
        super().after_training_exp(strategy, **kwargs)
