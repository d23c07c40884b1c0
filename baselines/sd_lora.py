"""A frozen vision transformer that gains a low-rank direction with each experience, and learns all their sizes."""

from typing import Any

from pydantic import Field

import cl_bench

from .new_classes import AmongNewClasses


@cl_bench.strategy("sd-lora", needs=("labels", "boundaries"), offers=("classify", "embed"))
class SDLoRA(AmongNewClasses):
    """Scalable decoupled low-rank adaptation (Wu et al. 2025). It needs a ViT as train.backbone."""

    class Options(cl_bench.RecipeConfig):
        rank: int = Field(default=10, ge=1, le=1024, description="The rank of each direction.")

    def make_model(self) -> Any:
        from .models.adapters import Directed

        return Directed(self.context, self.config.rank)

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        strategy.model.grow()
