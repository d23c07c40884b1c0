"""A frozen vision transformer with a prompt that all experiences share, and an expert prompt for each."""

from typing import Any

from pydantic import Field

import cl_bench

from .new_classes import AmongNewClasses, by_adam


@cl_bench.strategy("dualprompt", needs=("labels", "boundaries"), offers=("classify", "embed"), presets=by_adam(0.001))
class DualPrompt(AmongNewClasses):
    """Complementary prompts (Wang et al. 2022). It needs a ViT as train.backbone."""

    class Options(cl_bench.RecipeConfig):
        general_blocks: int = Field(default=2, ge=1, le=100, description="The first blocks, with the general prompt.")
        expert_blocks: int = Field(default=3, ge=1, le=100, description="The blocks after them, with an expert's.")
        general_length: int = Field(default=5, ge=1, le=100, description="The keys, and values, in a general prompt.")
        expert_length: int = Field(default=5, ge=1, le=100, description="Those in an expert prompt.")
        pull: float = Field(
            default=0.1, ge=0, le=1e3, description="The weight of pulling an expert's key to its images."
        )

    def make_model(self) -> Any:
        from .models.prompts import DualPrompted

        return DualPrompted(self.context, self.config)

    def before_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        strategy.model.grow()

    def before_backward(self, strategy: Any, **kwargs: Any) -> None:
        strategy.loss += self.config.pull * strategy.model.key_distance
        strategy.model.key_distance = None
