"""The options of the two published scorers that fit Weibull tails."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

import cl_bench


class EVTConfig(cl_bench.Config):
    """The options of `evt`, which `cl-bench describe evt` lists.

    Examples:
        >>> EVTConfig(tail_size=0.1).tail_size
        0.1
    """

    removed: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("old_classes", "reconstruction", "refit"), "It is an option of the scorer evt-plus, which has our additions."
    )

    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )


class OpenMaxConfig(cl_bench.Config):
    refit: bool = Field(default=True, description="Fit all classes again on the samples that the strategy stores.")
    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    top_classes: int = Field(default=3, ge=1, le=1000, description="How many of the highest activations are revised.")
