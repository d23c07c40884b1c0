"""Typed options: the base class for every plugin's, and the `train.` values that a scenario sets for all strategies."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Preset = Literal["smoke", "standard", "paper"]
BACKBONES = ("mlp", "conv", "conv-large", "resnet18")
MAX_WIDENING = 32


class Config(BaseModel):
    """The options of a strategy, scenario or scorer. Give each field a default, bounds and a description."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )


class Train(Config):
    """The budget and network, equal for every strategy on a scenario."""

    epochs: int = Field(default=5, ge=1, le=100_000, description="Passes over an experience's real data.")
    batch_size: int = Field(default=128, ge=2, le=65_536, description="Real samples in a step. Replay comes on top.")
    backbone: str = Field(
        default="mlp",
        description=f"The network to build on: {', '.join(BACKBONES)}, or wrn-14-K or wrn-26-K for a widening of K.",
    )
    memory: int = Field(default=500, ge=1, le=10_000_000, description="Samples that a rehearsal strategy may keep.")
    augment: Literal["none", "crop", "flip", "crop-flip"] = Field(
        default="none", description="Random shifts of up to an eighth of the side, and mirroring. true means crop-flip."
    )
    precision: Literal["float32", "bfloat16"] = Field(
        default="float32", description="Of the products in training. Weights and exams stay in float32."
    )

    @field_validator("backbone")
    @classmethod
    def _name_a_network(cls, value: str) -> str:
        name = value.lower()
        wide = re.fullmatch(r"wrn-?(14|26)(?:-([0-9]*\.?[0-9]+))?", name)
        if wide and 0 < (widening := float(wide[2] or 10)) <= MAX_WIDENING:
            return f"wrn-{wide[1]}-{max(widening, 1 / 16):g}"
        if name not in BACKBONES:
            raise ValueError(f"it should be {', '.join(BACKBONES)}, wrn-14-K or wrn-26-K, with K up to {MAX_WIDENING}")
        return name

    @field_validator("augment", mode="before")
    @classmethod
    def _accept_a_switch(cls, value: object) -> object:
        return {"true": "crop-flip", "false": "none"}.get(str(value).lower(), value)
