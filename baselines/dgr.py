"""Generative replay from a VAE, a WGAN-GP or a PixelVAE."""

from typing import Any, Literal

from pydantic import Field

import cl_bench

from .generative import ABILITIES, GenerativeReplay

_PIXELS = {"conditions": 60, "channels": 60, "kernel": 7, "levels": 256}
PAPER = {f"strategy.pixel_{key}": value for key, value in _PIXELS.items()} | {"strategy.labels": "hard"}


@cl_bench.strategy("dgr", needs=("labels", "boundaries"), offers=ABILITIES, presets={"paper": PAPER})
class DGR(GenerativeReplay):
    """Deep generative replay (Shin et al. 2017)."""

    class Options(GenerativeReplay.Options):
        generator: Literal["vae", "wgan-gp", "pixelvae"] = Field(default="vae", description="The kind of generator.")
        latent_size: int = Field(default=32, ge=1, le=4096, description="The size of the generator's z.")
        critic_steps: int = Field(
            default=2,
            ge=1,
            le=100,
            description="The number of updates of the WGAN-GP's critic for each of its generator.",
        )
        pixel_conditions: int = Field(
            default=3, ge=1, le=1024, description="The number of channels that the PixelVAE makes of z."
        )
        pixel_channels: int = Field(
            default=16, ge=1, le=1024, description="The number of channels in its masked layers."
        )
        pixel_kernel: Literal[3, 5, 7, 9] = Field(default=3, description="The side of their kernels.")
        pixel_levels: int = Field(default=16, ge=2, le=256, description="The number of its levels of brightness.")

    def make_generator(self) -> Any:
        from .models.generators import VAE, WGAN, PixelVAE

        config = self.config
        design = (self.context.train.backbone, self.context.input_shape, config.latent_size)
        if config.generator == "pixelvae":
            return PixelVAE(*design, **{key: getattr(config, f"pixel_{key}") for key in _PIXELS})
        return VAE(*design) if config.generator == "vae" else WGAN(*design, config.critic_steps)
