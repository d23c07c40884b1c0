"""A frozen vision transformer, which each image steers with the prompts whose keys are nearest to it."""

from typing import Any

from pydantic import Field

import cl_bench

from .new_classes import AmongNewClasses, by_adam


@cl_bench.strategy("l2p", needs=("labels", "boundaries"), offers=("classify", "embed"), presets=by_adam(0.001875))
class L2P(AmongNewClasses):
    """Learning to prompt (Wang et al. 2022). It needs a ViT as train.backbone."""

    class Options(cl_bench.RecipeConfig):
        pool: int = Field(default=10, ge=1, le=1000, description="The number of prompts.")
        length: int = Field(default=5, ge=1, le=100, description="The number of tokens in a prompt.")
        chosen: int = Field(default=5, ge=1, le=1000, description="The number of prompts that an image gets.")
        pull: float = Field(
            default=0.1, ge=0, le=1e3, description="The weight of pulling the chosen keys to the image."
        )

    def make_model(self) -> Any:
        from .models.prompts import Prompted

        return Prompted(self.context, self.config.pool, self.config.length, self.config.chosen)

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.loss += self.config.pull * strategy.model.key_distance
        strategy.model.key_distance = None
