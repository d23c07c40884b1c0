"""Each batch is joined by one from a reservoir of the earlier experiences."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import data

from .feature_scorers import WITH_MEMORY
from .finetune import Plain


@cl_bench.strategy("replay", offers=("classify", "embed"), scorers=WITH_MEMORY)
class Replay(Plain):
    """Experience replay from a reservoir (Chaudhry et al. 2019)."""

    class Options(Plain.Options):
        replay_ratio: float = Field(
            default=1.0, gt=0, le=100, description="The number of stored samples in a step for each new one."
        )

    def setup(self) -> None:
        self.memory = data.Buffer(self.context.train.memory)

    def before_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        if len(self.memory):
            size = max(1, round(self.config.replay_ratio * len(strategy.mb_y)))
            data.join_replay(strategy, *self.memory.sample(size, strategy.device))

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.memory.add_dataset(strategy.experience.dataset, strategy.device)
