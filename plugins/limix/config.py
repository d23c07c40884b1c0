"""The options of LIMix and its student."""

from collections.abc import Mapping
from typing import ClassVar, Self

from pydantic import Field, model_validator

import cl_bench

_OURS = "It is an addition of ours, which the strategy limix-plus has."


class LIMixConfig(cl_bench.RecipeConfig):
    """The options of `limix`, which `cl-bench describe limix` lists.

    Examples:
        >>> LIMixConfig(max_components=3).max_components
        3
    """

    removed: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("reuse", "router", "vote", "warm_start", "vae_batch"), _OURS),
        "patches": "Set scenario.encoder=patches, or run limix-plus with strategy.router=patches.",
        "relative": "strategy.threshold is in the ELBO's own unit. Leave that out to have it derived from the data.",
    }
    _UNLABELLED_KL_WEIGHT: ClassVar[float] = 0.05

    threshold: float | None = Field(
        default=None,
        gt=0,
        le=1e9,
        description="A task whose K is above this (V in eq. 5) gets a new component. Default: it is derived.",
    )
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
    shared_trunk: bool = Field(
        default=False, description="Share the first half of each network, frozen after the first task."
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
        """The latent size and the KL's weight. With labels the VAE routes and replays; without, it is examined."""
        size, weight = (32, 1.0) if labelled else (64, self._UNLABELLED_KL_WEIGHT)
        return self.latent_size or size, weight if self.kl_weight is None else self.kl_weight


class StudentConfig(LIMixConfig):
    _UNLABELLED_KL_WEIGHT: ClassVar[float] = 0.3  # it learns the past from draws of the prior

    shared_trunk: bool = Field(
        default=True, description="The student and the components share the first half of each network (eq. 13)."
    )
    max_replay: float = Field(
        default=1, gt=0, le=100, description="The most samples from the mixture in a step for each real one."
    )
