"""A classifier and a VAE that share nothing. Along a stream it is DGR."""

import math
from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import networks

from .generative import ABILITIES, GenerativeReplay


@cl_bench.strategy(
    "dual-vae",
    needs=("labels", "boundaries"),
    offers=(*ABILITIES, "reconstruct"),
    scorers=("openmax", "reconstruction", "entropy"),
    presets={"paper": {"strategy.lr": 1e-3, "strategy.generator_lr": 1e-3, "strategy.schedule": "constant"}},
)
class DualVAE(GenerativeReplay):
    """A classifier and a separate VAE: the dual model of Mundt et al. (2022)."""

    class Options(GenerativeReplay.Options):
        latent_size: int = Field(default=60, ge=1, le=4096, description="The size of the VAE's z.")
        beta: float = Field(default=0.1, ge=0, le=100, description="The weight of the KL term, as in OpenVAE.")
        noise: float = Field(
            default=0.25, ge=0, le=10, description="The standard deviation of the noise on both networks' inputs."
        )
        dropout: float = Field(default=0.0, ge=0, lt=1, description="The rate of dropout after every hidden layer.")
        passes: int = Field(
            default=50, ge=1, le=1000, description="The number of passes with dropout that every answer averages."
        )

    def make_model(self) -> Any:
        from .models.generators import VAE
        from .models.scholar import Dual

        config, context = self.config, self.context
        # The paper's beta weighs a mean over z against a mean over the pixels.
        kl_weight = config.beta * math.prod(context.input_shape) / config.latent_size
        vae = VAE(context.train.backbone, context.input_shape, config.latent_size, kl_weight, config.noise)
        return networks.task_aware(Dual, context.task_labels)(context.backbone(), vae, context.labels, config)
