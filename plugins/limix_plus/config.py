"""The options of `limix-plus`."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from ..limix.config import LIMixConfig


class LIMixPlusConfig(LIMixConfig):
    """The options of `limix-plus`, which `cl-bench describe limix-plus` lists.

    Examples:
        >>> LIMixPlusConfig(warm_start=False).router
        'layers'
    """

    removed: ClassVar[Mapping[str, str]] = {
        "patches": "Set scenario.encoder=patches, or strategy.router=patches.",
        "relative": "The gate asks the router, and strategy.threshold is in standard deviations.",
    }

    threshold: float | None = Field(
        default=None,
        gt=0,
        le=1e9,
        description="A task whose classes have moved by more standard deviations gets a new component. Default: 1. "
        "With router=elbo, it is the V of limix.",
    )
    reuse: Literal["distil", "replay"] = Field(
        default="distil",
        description="distil gives each task a last layer, and distils the old ones. replay is the paper's way.",
    )
    router: Literal["layers", "patches", "random-patches", "elbo"] = Field(
        default="layers",
        description="What picks a sample's component: Gaussians on the first component's layers, or on fixed patch "
        "features, which are a privilege; or the ELBO, as in limix.",
    )
    vote: float | None = Field(
        default=None,
        ge=0,
        le=1e6,
        description="The weight of the router's own classifier in the answer. Default: 0, or 0.15 on patches.",
    )
    warm_start: bool = Field(default=True, description="Start a new component from the weights of the nearest one.")
    vae_batch: int | None = Field(
        default=16,
        ge=2,
        description="With labels, the most real samples of a step that the VAE learns from, and the most replayed.",
    )
