"""The options of `evt-plus`."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from pydantic import Field

from ..evt.config import EVTConfig


class EVTPlusConfig(EVTConfig):
    """The options of `evt-plus`, which `cl-bench describe evt-plus` lists.

    Examples:
        >>> EVTPlusConfig(reconstruction=False).old_classes
        'keep'
    """

    removed: ClassVar[Mapping[str, str]] = {}

    refit: bool = Field(default=True, description="Fit all classes again on the samples that the strategy stores.")
    old_classes: Literal["keep", "replay"] = Field(
        default="keep", description="Keep the fit from a class's real data, or fit it again on replay, as evt does."
    )
    reconstruction: bool = Field(
        default=True, description="Also fit tails to the reconstruction errors, if the model reconstructs."
    )
