"""The floor and the ceiling."""

from typing import Any

from pydantic import Field

import cl_bench


@cl_bench.strategy("finetune", offers=("classify", "embed"))
class Finetune(cl_bench.Method):
    """The floor: train on each experience, and do nothing to remember."""

    class Options(cl_bench.RecipeConfig):
        width: float = Field(default=1.0, ge=0.1, le=16, description="The factor on the size of each hidden layer.")

    def make_model(self) -> Any:
        return self.context.backbone(width=self.config.width)


@cl_bench.strategy("joint", needs=("labels", "past_data"), offers=("classify", "embed"))
class Joint(Finetune):
    """The ceiling: train on all the data so far."""
