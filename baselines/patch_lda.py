"""Streaming LDA (Hayes and Kanan 2020) on fixed random patch features: no gradients, and no stored samples."""

from typing import Any

from pydantic import Field

import cl_bench


@cl_bench.strategy("patch-lda", offers=("classify", "embed", "novelty"), scorers=("novelty",))
class PatchLDA(cl_bench.Method):
    """A closed-form floor: streaming LDA on random patch features."""

    class Options(cl_bench.Config):
        filters: int = Field(default=96, ge=1, le=512, description="The number of random 5 x 5 filters.")
        grid: int = Field(default=5, ge=1, le=8, description="The side of the grid that their responses are pooled to.")
        shrinkage: float | None = Field(
            default=None,
            gt=0,
            le=100,
            description="The share of the mean variance added to the diagonal. Default: 0.001, more for few samples.",
        )

    def learner(self) -> cl_bench.Learner:
        from .models.lda import PatchGaussians

        model = PatchGaussians(self.context.input_shape, self.context.labels, self.config)
        return cl_bench.Learner(model=model, plugins=[self], step=model.step)

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        strategy.train_epochs = 1  # the sums are then complete
