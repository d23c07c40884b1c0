"""The base of the closed-form methods that may first adapt a ViT to the first experience."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

import cl_bench

from .closed_form import ClosedForm
from .new_classes import AmongNewClasses

if TYPE_CHECKING:
    from torch import nn


class FirstSession(ClosedForm, AmongNewClasses):
    scores_novelty: ClassVar[bool] = False

    class Options(cl_bench.Config):
        adapter: bool = Field(
            default=False,
            description="Train adapters in a ViT train.backbone on the first experience, by the scenario's recipe.",
        )

    def classifier(self, context: cl_bench.Context) -> nn.Module:
        """The closed-form model."""
        raise NotImplementedError

    def learner(self) -> cl_bench.Learner:
        return cl_bench.Learner(model=self.make_model(), plugins=[self]) if self.config.adapter else super().learner()

    def make_model(self) -> Any:
        if not self.config.adapter:
            return self.classifier(self.context)
        from .models.adapters import Adapted, AdaptedWithNovelty

        if self.context.online:
            raise cl_bench.IncompatibleError("strategy.adapter needs a first experience, and this stream has none.")
        return (AdaptedWithNovelty if self.scores_novelty else Adapted)(self.context, self.classifier)

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self.config.adapter and strategy.clock.train_exp_counter == 0:
            AmongNewClasses.before_training_exp(self, strategy)
        else:
            super().before_training_exp(strategy)

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        strategy.model.requires_grad_(False)
        super().after_training_exp(strategy)
