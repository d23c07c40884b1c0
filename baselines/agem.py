"""Avalanche's projection of the gradient, on the shared buffer."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data

from .feature_scorers import WITH_MEMORY


@cl_bench.strategy("agem", scorers=WITH_MEMORY)
class AGEM(cl_bench.Method):
    """Averaged GEM (Chaudhry et al. 2019), by Avalanche's plugin."""

    class Options(cl_bench.RecipeConfig):
        reference_size: int = Field(
            default=256, ge=2, le=65_536, description="The number of stored samples behind each reference gradient."
        )

    extends = "avalanche.training.plugins:AGEMPlugin"
    saved = ("memory",)

    def __init__(self, config: Options, context: cl_bench.Context) -> None:
        super().__init__(config, context, patterns_per_experience=0, sample_size=config.reference_size)
        self.memory = data.Buffer(context.train.memory)

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.buffers = [self.memory] if len(self.memory) > 1 else []  # Avalanche asks only whether there are any

    def sample_from_memory(self) -> Any:
        return self.memory.sample(self.sample_size, self.context.device)

    def update_memory(self, dataset: Any, **kwargs: Any) -> None:
        self.memory.add_dataset(dataset, self.context.device)
