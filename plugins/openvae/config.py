"""The options of OpenVAE and its variants."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

import cl_bench

Variant = Literal["plain", "pixel", "intro"]
PATCHES_INSTEAD = dict.fromkeys(("space", "patches"), "Set scenario.encoder=patches, which every method then reads.")


class OpenVAEConfig(cl_bench.RecipeConfig):
    """The options of `openvae`, which `cl-bench describe openvae` lists.

    Examples:
        >>> OpenVAEConfig(latent_size=2).latent_size
        2
    """

    removed: ClassVar[Mapping[str, str]] = PATCHES_INSTEAD | dict.fromkeys(
        ("residual", "alignment", "denoise", "max_replay"), "It is an addition of ours, which openvae-plus has."
    )

    sampler: Literal["cone", "prior"] = Field(
        default="cone",
        description="Replay from the prior within the Weibull bounds (cone), or from all of it. openvae-plus also has "
        "posterior.",
    )
    rejection_prior: float = Field(
        default=0.01, gt=0, lt=1, description="The highest outlier probability that is replayed."
    )
    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    beta: float = Field(default=0.15, ge=0, le=100, description="The weight of the KL term.")
    class_weight: float = Field(default=0.01, gt=0, le=100, description="The weight of the classification loss.")
    noise: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="The deviation of the noise on training inputs. Default: 0.25; on patches 0.6; with blur 0.",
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
    latent_size: int = Field(default=60, ge=2, le=4096, description="The size of z.")

    @property
    def kind(self) -> Variant:
        return "plain"

    @property
    def kl_weight(self) -> float:
        return self.beta

    def perturbation(self, shape: tuple[int, ...], *, whitened: bool = False) -> tuple[float, float]:
        """The noise and the blur. As in the paper, photographs are blurred, and the rest gets noise."""
        if self.blur and len(shape) != 3:
            raise cl_bench.UsageError("strategy.blur needs images, and these are vectors or features. Leave it out.")
        photographs = len(shape) == 3 and shape[0] == 3 and min(shape[1:]) >= 64
        blur = (min(shape[1:]) / 32 if photographs else 0.0) if self.blur is None else self.blur
        return (0.0 if blur else 0.6 if whitened else 0.25) if self.noise is None else self.noise, blur


class PixelOptions(cl_bench.Config):
    pixel_conditions: int = Field(
        default=3, ge=1, le=1024, description="The number of channels that the pixel decoder makes of z."
    )
    pixel_channels: int = Field(
        default=16, ge=1, le=1024, description="The number of channels in its three masked layers."
    )
    pixel_kernel: Literal[3, 5, 7, 9] = Field(default=3, description="The side of their kernels.")
    pixel_levels: int = Field(
        default=16, ge=2, le=256, description="The number of levels of brightness that a value can take."
    )


class IntrospectionOptions(cl_bench.Config):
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


class OpenPixelVAEConfig(PixelOptions, OpenVAEConfig):
    """The options of `openpixelvae`, which `cl-bench describe openpixelvae` lists.

    Examples:
        >>> OpenPixelVAEConfig(pixel_levels=4).pixel_levels
        4
    """

    @property
    def kind(self) -> Variant:
        return "pixel"


class OpenIntroVAEConfig(IntrospectionOptions, OpenVAEConfig):
    """The options of `openintrovae`, which `cl-bench describe openintrovae` lists.

    Examples:
        >>> OpenIntroVAEConfig(margin=2.5).margin
        2.5
    """

    beta: float = Field(default=0.04, ge=0, le=100, description="The weight of the KL term.")
    class_weight: float = Field(default=0.03, gt=0, le=100, description="The weight of the classification loss.")

    @property
    def kind(self) -> Variant:
        return "intro"


class SupervisedVAEConfig(OpenVAEConfig):
    sampler: Literal["prior"] = Field(
        default="prior", description="Replay from the whole prior, labelled by the classifier."
    )
