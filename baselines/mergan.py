"""A conditional WGAN-GP with an auxiliary classifier, which replays itself."""

from typing import Any, Literal

from pydantic import Field

import cl_bench

from .generative import ABILITIES, GenerativeReplay


@cl_bench.strategy("mergan", needs=("labels", "boundaries"), offers=ABILITIES)
class MeRGAN(GenerativeReplay):
    """Memory replay GANs (Wu et al. 2018)."""

    class Options(GenerativeReplay.Options):
        labels: Literal["soft", "hard", "condition"] = Field(  # type: ignore[assignment]
            default="soft", description="Replay is labelled by the previous solver, or by the generator's condition."
        )
        replay: Literal["align", "joint"] = Field(
            default="align", description="Use the paper's replay alignment, or its joint retraining with replay."
        )
        alignment: float = Field(default=0.3, ge=0, le=1e6, description="The weight of the squared error in align.")
        latent_size: int = Field(default=32, ge=1, le=4096, description="The size of the generator's z.")
        critic_steps: int = Field(
            default=1, ge=1, le=100, description="The number of updates of the critic for each of the generator."
        )

    def make_generator(self) -> Any:
        from .models.mergan import ConditionalWGAN

        return ConditionalWGAN(self.context.train.backbone, self.context.input_shape, self.config)
