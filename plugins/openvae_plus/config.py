"""The options of `openvae-plus`."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from ..openvae.config import PATCHES_INSTEAD, IntrospectionOptions, OpenVAEConfig, PixelOptions, Variant

# Draws from the prior decode well only if the posterior is pressed to fill it.
DEFAULT_BETA = {"posterior": 0.002, "cone": 0.04, "prior": 0.04}


class OpenVAEPlusConfig(IntrospectionOptions, PixelOptions, OpenVAEConfig):
    """The options of `openvae-plus`, which `cl-bench describe openvae-plus` lists.

    Examples:
        >>> OpenVAEPlusConfig(alignment=0).sampler
        'posterior'
    """

    removed: ClassVar[Mapping[str, str]] = PATCHES_INSTEAD

    sampler: Literal["posterior", "cone", "prior"] = Field(  # type: ignore[assignment]
        default="posterior",
        description="Replay from each class's fitted posterior, the paper's bounded prior (cone), or the whole prior.",
    )
    beta: float | None = Field(  # type: ignore[assignment]
        default=None, ge=0, le=100, description="The weight of the KL term. Default: 0.002 for posterior, or else 0.04."
    )
    class_weight: float = Field(default=0.03, gt=0, le=100, description="The weight of the classification loss.")
    rejection_prior: float = Field(
        default=0.01, gt=0, lt=1, description="The highest outlier probability that is replayed."
    )
    alignment: float = Field(
        default=0.02, ge=0, le=100, description="The weight of holding replay to the z that made it."
    )
    denoise: float = Field(
        default=0.5, ge=0, le=1, description="The share of the answer that is read from the input's reconstruction."
    )
    residual: float | None = Field(
        default=None,
        ge=0,
        le=10,
        description="The weight of the real residuals that are added to replay. Default: 1 on patches, or else 0.",
    )
    max_replay: float = Field(
        default=4, gt=0, le=100, description="The most replayed samples in a step for each real one."
    )
    variant: Variant = Field(
        default="plain", description="pixel has the decoder of openpixelvae, and intro the training of openintrovae."
    )

    @property
    def kind(self) -> Variant:
        return self.variant

    @property
    def kl_weight(self) -> float:
        return DEFAULT_BETA[self.sampler] if self.beta is None else self.beta
