"""The options of OpenVAE and its variants."""

from types import MappingProxyType
from typing import Literal

from pydantic import Field

import cl_bench

Sampler = Literal["posterior", "cone", "prior"]

# Draws from the prior decode well only if the posterior is pressed to fill it.
DEFAULT_BETA = {"posterior": 0.002, "cone": 0.04, "prior": 0.04}


class OpenVAEConfig(cl_bench.RecipeConfig):
    """The options of `openvae`, which `cl-bench describe openvae` lists.

    Examples:
        >>> OpenVAEConfig(latent_size=2).latent_size
        2
    """

    formerly = MappingProxyType({"space": "pixels", "residual": 0.0, "patches": "random"})

    space: Literal["features", "pixels"] | None = Field(
        default=None,
        description="Where replay is made. Default: frozen features, for images from 16 x 16 up on mlp or conv.",
    )
    patches: Literal["whitened", "random"] = Field(
        default="whitened", description="Those features. By default, random ones are used only on the backbone conv."
    )
    residual: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="The weight of the real residuals that are added to replay. Default: 1 on features, or else 0.",
    )
    sampler: Sampler = Field(
        default="posterior",
        description="Replay from each class's fitted posterior, the paper's bounded prior (cone), or the whole prior.",
    )
    rejection_prior: float = Field(
        default=0.01, gt=0, lt=1, description="The highest outlier probability that is replayed."
    )
    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    beta: float | None = Field(
        default=None, ge=0, le=100, description="The weight of the KL term. Default: 0.002 for posterior, or else 0.04."
    )
    class_weight: float = Field(default=0.03, gt=0, le=100, description="The weight of the classification loss.")
    alignment: float = Field(
        default=0.02,
        ge=0,
        le=100,
        description="The weight of holding replay to the z that made it. 0 is the paper's recipe.",
    )
    denoise: float = Field(
        default=0.5, ge=0, le=1, description="The share of the answer that is read from the input's reconstruction."
    )
    noise: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="The deviation of the noise on training inputs. Default: 0.25; whitened 0.6; blurred 0.",
    )
    blur: float | None = Field(
        default=None,
        ge=0,
        le=100,
        description="The most blur on training inputs, in pixels. Default: for colour from 64 x 64 up, side / 32.",
    )
    dropout: float = Field(default=0.0, ge=0, lt=1, description="The rate of dropout after every hidden layer.")
    passes: int = Field(
        default=50, ge=1, le=1000, description="The number of passes with dropout that every answer averages."
    )
    max_replay: float = Field(
        default=4, gt=0, le=100, description="The most replayed samples in a step for each real one."
    )
    latent_size: int = Field(default=60, ge=2, le=4096, description="The size of z.")

    @property
    def kl_weight(self) -> float:
        return DEFAULT_BETA[self.sampler] if self.beta is None else self.beta

    def perturbation(self, shape: tuple[int, ...], *, whitened: bool = False) -> tuple[float, float]:
        """The noise and the blur. As in the paper, photographs are blurred, and the rest gets noise."""
        if self.blur and len(shape) != 3:
            raise cl_bench.UsageError("strategy.blur needs images, and these are vectors or features. Leave it out.")
        photographs = len(shape) == 3 and shape[0] == 3 and min(shape[1:]) >= 64
        blur = (min(shape[1:]) / 32 if photographs else 0.0) if self.blur is None else self.blur
        return (0.0 if blur else 0.6 if whitened else 0.25) if self.noise is None else self.noise, blur


class _OfPixels(OpenVAEConfig):
    space: Literal["pixels"] = Field(default="pixels", description="This variant always replays pixels.")


class OpenPixelVAEConfig(_OfPixels):
    """The options of `openpixelvae`, which `cl-bench describe openpixelvae` lists.

    Examples:
        >>> OpenPixelVAEConfig(pixel_levels=4).pixel_levels
        4
    """

    denoise: float = Field(
        default=0.0, ge=0, le=1, description="The share of the answer that is read from the input's reconstruction."
    )
    pixel_conditions: int = Field(
        default=3, ge=1, le=1024, description="The number of channels that the decoder makes of z."
    )
    pixel_channels: int = Field(
        default=16, ge=1, le=1024, description="The number of channels in the three masked layers."
    )
    pixel_kernel: Literal[3, 5, 7, 9] = Field(default=3, description="The side of their kernels.")
    pixel_levels: int = Field(
        default=16, ge=2, le=256, description="The number of levels of brightness that a value can take."
    )

    @property
    def pixel_options(self) -> dict[str, int]:
        return {name.removeprefix("pixel_"): value for name, value in self if name.startswith("pixel_")}


class OpenIntroVAEConfig(_OfPixels):
    """The options of `openintrovae`, which `cl-bench describe openintrovae` lists.

    Examples:
        >>> OpenIntroVAEConfig(margin=2.5).margin
        2.5
    """

    margin: float | None = Field(
        default=None,
        ge=0,
        le=1e3,
        description="The margin (m in eq. A6), in nats for each dimension. Default: 1.25 times the real data's KL.",
    )
    encoder_weight: float = Field(
        default=1.0, ge=0, le=1e3, description="The weight of the term in eq. A6, as a share of beta."
    )
    decoder_weight: float = Field(
        default=1.0, ge=0, le=1e3, description="The weight of the term in eq. A7, as a share of beta."
    )


class SupervisedVAEConfig(_OfPixels):
    sampler: Literal["prior"] = Field(
        default="prior", description="Replay from the whole prior, labelled by the classifier."
    )
