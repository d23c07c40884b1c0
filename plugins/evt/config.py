"""The options of the two scorers that fit Weibull tails."""

from types import MappingProxyType
from typing import Literal

from pydantic import Field

import cl_bench


class _Refitting(cl_bench.Config):
    formerly = MappingProxyType({"refit": False})

    refit: bool = Field(default=True, description="Fit all classes again on the samples that the strategy stores.")


class EVTConfig(_Refitting):
    """The options of `evt`, which `cl-bench describe evt` lists.

    Examples:
        >>> EVTConfig(tail_size=0.1).tail_size
        0.1
    """

    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    old_classes: Literal["keep", "replay"] = Field(
        default="keep",
        description="Keep the fit from a class's real data, or fit it again on replay, as the paper does.",
    )
    reconstruction: bool = Field(
        default=True,
        description="Also fit tails to the reconstruction errors, if the model reconstructs. The paper does not.",
    )


class OpenMaxConfig(_Refitting):
    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    top_classes: int = Field(default=3, ge=1, le=1000, description="How many of the highest activations are revised.")
