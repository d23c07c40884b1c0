"""One decoder, and a latent mixture that grows."""

from typing import Any

from pydantic import Field

import cl_bench

from .generative import ABILITIES, GenerativeReplay, Replaying


@cl_bench.strategy("curl", needs=("boundaries",), offers=(*ABILITIES, "reconstruct"), version=2)
class CURL(GenerativeReplay):
    """Continual unsupervised representation learning (Rao et al. 2019)."""

    class Options(Replaying, GenerativeReplay.Options):
        surprise: float = Field(
            default=3.0,
            gt=0,
            le=1e6,
            description="A sample is poorly explained if its loss is above this many times the recent mean.",
        )
        max_components: int = Field(default=25, ge=1, le=1000, description="The most clusters in the latent mixture.")
        min_share: float = Field(
            default=0.2,
            ge=0,
            le=1,
            description="A cluster is decoded if it has this share of the best one's probability; 0 is exact.",
        )

    def make_generator(self) -> Any:
        from .models.curl import MixtureVAE

        context = self.context
        return MixtureVAE(context.train.backbone, context.input_shape, self.config, labelled=bool(context.num_labels))
