"""Typed options: the base class for every plugin's, and the `train.` values that a scenario sets for all strategies."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Preset = Literal["smoke", "standard", "paper"]
BackboneName = Literal["mlp", "conv", "conv-large", "resnet18"]


class Config(BaseModel):
    """The options of a strategy, scenario or scorer. Give each field a default, bounds and a description."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )


class Train(Config):
    """The budget and network, equal for every strategy on a scenario."""

    epochs: int = Field(default=5, ge=1, le=100_000, description="Passes over an experience's real data.")
    batch_size: int = Field(default=128, ge=2, le=65_536, description="Real samples in a step. Replay comes on top.")
    backbone: BackboneName = Field(default="mlp", description="The network that strategies build on.")
    memory: int = Field(default=500, ge=1, le=10_000_000, description="Samples that a rehearsal strategy may keep.")
    augment: Literal["none", "crop", "flip", "crop-flip"] = Field(
        default="none", description="Random shifts of up to an eighth of the side, and mirroring. true means crop-flip."
    )

    @field_validator("augment", mode="before")
    @classmethod
    def _accept_a_switch(cls, value: object) -> object:
        return {"true": "crop-flip", "false": "none"}.get(str(value).lower(), value)
