"""The options of LIMix and its student."""

from types import MappingProxyType
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

import cl_bench


class LIMixConfig(cl_bench.RecipeConfig):
    """The options of `limix`, which `cl-bench describe limix` lists.

    Examples:
        >>> LIMixConfig(max_components=3).max_components
        3
    """

    formerly = MappingProxyType({"warm_start": False, "vae_batch": None, "patches": "random"})
    _UNLABELLED_KL_WEIGHT: ClassVar[float] = 0.05

    threshold: float = Field(
        default=1.6, gt=0, le=1e9, description="A task that is further than this (V in eq. 5) gets a new component."
    )
    relative: bool = Field(default=True, description="Measure K and V in units of a component's loss on its own data.")
    concentration: float = Field(
        default=0.01, ge=0, le=1e9, description="The prior weight of a new component (a in eq. 7)."
    )
    group_size: int = Field(
        default=1000, ge=1, le=100_000, description="The number of samples of a new task that the gate looks at."
    )
    max_components: int | None = Field(
        default=None, ge=1, description="The most components. Once there are so many, the nearest is reused."
    )
    assignments: tuple[int, ...] = Field(
        default=(),
        description="Force the first experiences onto these components, such as 0,1,0. The gate does the rest.",
    )
    reuse: Literal["distil", "replay"] = Field(
        default="distil",
        description="distil gives each task a last layer, and distils old ones; replay is the paper's classifier.",
    )
    router: Literal["features", "elbo"] | None = Field(
        default=None,
        description="What picks a sample's component. Default: Gaussians on fixed features; without labels, the ELBO.",
    )
    patches: Literal["whitened", "random"] = Field(
        default="whitened", description="The router's features for labelled images from 16 x 16 up."
    )
    vote: float = Field(
        default=0.15,
        ge=0,
        le=100,
        description="On whitened patches, the weight of the router in the answer.",
    )
    shared_trunk: bool = Field(
        default=False, description="Share the first half of each network, frozen after the first task."
    )
    warm_start: bool = Field(default=True, description="Start a new component from the weights of the nearest one.")
    vae_batch: int | None = Field(
        default=16,
        ge=2,
        description="With labels, the most real samples of a step that the VAE learns from, and the most replayed.",
    )
    latent_size: int | None = Field(
        default=None, ge=1, le=4096, description="The size of z. Default: 32, or 64 without labels."
    )
    kl_weight: float | None = Field(
        default=None,
        ge=0,
        le=1e3,
        description="The weight of KL against the squared error. Default: 1; without labels 0.05, a student 0.3.",
    )

    @model_validator(mode="after")
    def _check_assignments(self) -> Self:
        for i, index in enumerate(self.assignments):
            if not 0 <= index <= max(self.assignments[:i], default=-1) + 1:
                raise ValueError("assignments start at 0, and a new component takes the next number, as in 0,1,0,2")
            if self.max_components is not None and index >= self.max_components:
                raise ValueError(f"assignments need more than max_components={self.max_components}")
        return self

    def vae(self, *, labelled: bool) -> tuple[int, float]:
        """The latent size and the KL's weight. With labels the VAE only gates and replays; without, it is examined."""
        size, weight = (32, 1.0) if labelled else (64, self._UNLABELLED_KL_WEIGHT)
        return self.latent_size or size, weight if self.kl_weight is None else self.kl_weight


class StudentConfig(LIMixConfig):
    _UNLABELLED_KL_WEIGHT: ClassVar[float] = 0.3  # it learns the past from draws of the prior

    max_replay: float = Field(
        default=1, gt=0, le=100, description="The most samples from the mixture in a step for each real one."
    )
