"""A frozen vision transformer whose prompts each image mixes from components. Each experience adds some."""

from typing import Any

from pydantic import Field

import cl_bench

from .new_classes import AmongNewClasses, by_adam


@cl_bench.strategy(
    "coda-prompt", needs=("labels", "boundaries"), offers=("classify", "embed"), presets=by_adam(0.001, "cosine")
)
class CODAPrompt(AmongNewClasses):
    """Decomposed attention-based prompts (Smith et al. 2023). It needs a ViT as train.backbone."""

    class Options(cl_bench.RecipeConfig):
        components: int = Field(default=10, ge=1, le=1000, description="The components that an experience adds.")
        blocks: int = Field(default=5, ge=1, le=100, description="The first blocks, which get prompts.")
        length: int = Field(default=4, ge=1, le=100, description="The keys, and values, in a prompt.")
        orthogonality: float = Field(
            default=0.0, ge=0, le=1e3, description="The weight of keeping the components orthogonal, as they start."
        )

    def make_model(self) -> Any:
        from .models.prompts import Decomposed

        return Decomposed(self.context, self.config)

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        strategy.model.grow()

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        if self.config.orthogonality:
            strategy.loss += self.config.orthogonality * strategy.model.overlap()
