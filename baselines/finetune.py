"""The floor and the ceiling."""

from typing import Any

from pydantic import Field

import cl_bench
from cl_bench import networks

from .generative import Autoencoding


class Plain(cl_bench.Method):
    """The scenario's backbone, at any width."""

    class Options(cl_bench.RecipeConfig):
        width: float = Field(default=1.0, ge=0.1, le=16, description="The factor on the size of each hidden layer.")

    def make_model(self) -> Any:
        return self.context.backbone(width=self.config.width)


@cl_bench.strategy("finetune", needs=(), offers=("classify", "embed", "reconstruct"), version=2)
class Finetune(Plain):
    """The floor: train on each experience, and do nothing to remember."""

    def learner(self) -> cl_bench.Learner:
        """Without labels, it is one VAE like those of the generative methods."""
        context = self.context
        if context.num_labels is not None:
            return super().learner()
        from .models.ensemble import MemberVAE

        vae = MemberVAE(context.train.backbone, context.input_shape, *Autoencoding().vae(labelled=False))
        networks.blind(vae.encoder, context.target_channels)
        return cl_bench.Learner(model=vae, plugins=[self], criterion=lambda loss, _: loss.mean())


@cl_bench.strategy("joint", needs=("labels", "past_data"), offers=("classify", "embed"))
class Joint(Plain):
    """The ceiling: train on all the data so far."""
