"""A student VAE that keeps its teacher's discrete posterior."""

from typing import Any

from pydantic import Field

import cl_bench

from .generative import ABILITIES, GenerativeReplay, Replaying


@cl_bench.strategy("lgm", needs=("boundaries",), offers=(*ABILITIES, "reconstruct"), version=2)
class LGM(GenerativeReplay):
    """Lifelong generative modelling (Ramapuram et al. 2020)."""

    class Options(Replaying, GenerativeReplay.Options):
        categories: int = Field(
            default=1,
            ge=1,
            le=100,
            description="The number of values that the discrete latent gains with each experience.",
        )
        consistency: float = Field(
            default=10.0,
            ge=0,
            le=1e6,
            description="The weight of keeping the teacher's discrete posterior on its samples.",
        )
        information: float = Field(
            default=0.1,
            ge=0,
            le=1e3,
            description="A further weight on the Gaussian latent's KL, as a share of kl_weight.",
        )

    def make_generator(self) -> Any:
        from .models.lgm import CategoricalVAE

        context = self.context
        return CategoricalVAE(
            context.train.backbone, context.input_shape, self.config, labelled=bool(context.num_labels)
        )
