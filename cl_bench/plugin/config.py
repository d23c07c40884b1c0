"""Typed options: the base class for every plugin's, and the `train.` values that a scenario sets for all strategies."""

import inspect
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

Preset = Literal["smoke", "standard", "paper"]
ScheduleKind = Literal["one-cycle", "cosine", "step", "constant"]
MAX_WIDENING = 32
PATCH_ENCODERS = ("patches", "random-patches")
"""The values of `scenario.encoder` that the harness fits to a stream itself, whatever the scenario."""
LOG_MEL = "log-mel"


class Config(BaseModel):
    """The options of a strategy, scenario or scorer. Give each field a default, bounds and a description.

    Examples:
        >>> from pydantic import Field
        >>> class Options(cl_bench.Config):
        ...     weight: float = Field(default=1.0, ge=0, description="The weight of the penalty.")
        >>> Options(weight="0.5").weight
        0.5
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )
    formerly: ClassVar[Mapping[str, object]] = {}
    """For an option that was added with another default: the value that stands for it in the records before."""
    removed: ClassVar[Mapping[str, str]] = {}
    """For an option that it no longer has: the sentence that says what to use instead."""


class FadingConfig(Config):
    """The option of a strategy whose sums can fade, as those of `networks.Fading` do.

    Examples:
        >>> cl_bench.FadingConfig(half_life="500").half_life
        500.0
    """

    half_life: Annotated[float, Field(ge=1, le=1e12)] | Literal["auto"] | None = Field(
        default=None,
        description="After so many more samples, one counts half. auto goes by the recent error. "
        "Default: auto on a drift stream, and else none.",
    )


class Recipe(Config):
    """How gradients become updates."""

    optimizer: Literal["adamw", "sgd"] = Field(default="adamw", description="The optimizer.")
    lr: float = Field(default=3e-3, gt=0, le=10, description="The peak learning rate.")
    momentum: float = Field(default=0.9, ge=0, lt=1, description="The momentum of SGD, or the first beta of AdamW.")
    weight_decay: float = Field(
        default=0.0, ge=0, le=1, description="The weight decay: decoupled in AdamW, and an L2 penalty in SGD."
    )
    schedule: ScheduleKind = Field(
        default="one-cycle", description="How the learning rate moves within each experience."
    )
    label_smoothing: float = Field(
        default=0.0, ge=0, lt=1, description="The share of each label that is spread over all the labels."
    )


class Train(Recipe):
    """The budget, the network and the recipe, which are equal for every strategy on a scenario.

    Its fields are the `train.` keys, which `cl-bench describe SCENARIO` lists.

    Examples:
        >>> train = cl_bench.Train(epochs=2, optimizer="sgd")
        >>> train.epochs, train.memory
        (2, 500)
    """

    epochs: int = Field(default=5, ge=1, le=100_000, description="The number of passes over an experience's real data.")
    batch_size: int = Field(
        default=128, ge=2, le=65_536, description="The number of real samples in a step. Replay comes on top."
    )
    backbone: str = Field(default="mlp", description="The network to build on. `cl-bench list backbones` shows them.")
    memory: int = Field(
        default=500, ge=1, le=10_000_000, description="The number of samples that a strategy may store."
    )
    memory_per_class: int | None = Field(
        default=None, ge=1, le=10_000_000, description="In place of memory, the samples for each class taught so far."
    )
    augment: Literal["none", "crop", "flip", "crop-flip"] = Field(
        default="none",
        description="Shift images at random by up to an eighth of a side, or mirror them.",
    )
    normalize: bool = Field(
        default=False,
        description="Standardise each channel inside the backbone, by the first experience's training data.",
    )
    precision: Literal["float32", "bfloat16"] = Field(
        default="float32",
        description="The number format for matrix products during training. Weights and exams stay in float32.",
    )

    @field_validator("backbone")
    @classmethod
    def _name_a_network(cls, value: str) -> str:
        kind, colon, argument = value.partition(":")
        name = kind.lower() + colon + argument
        wide = re.fullmatch(r"wrn-(14|26)-([0-9]*\.?[0-9]+)", name)
        if wide and 0 < (widening := float(wide[2])) <= MAX_WIDENING:
            return f"wrn-{wide[1]}-{max(widening, 1 / 16):g}"
        if re.fullmatch(r"wrn[-0-9.]*", name):
            raise ValueError(f"it should be wrn-14-K or wrn-26-K, with K up to {MAX_WIDENING}")
        return name


class RecipeConfig(Recipe):
    """The options of a strategy that lets its user override the scenario's recipe, as in `strategy.lr=0.01`.

    Whatever is not given follows `train.`. A subclass that declares one of these fields again overrides it by default.
    `context.train` holds the outcome, and a leaderboard shows each override in the strategy's row.

    Examples:
        >>> class Options(cl_bench.RecipeConfig):
        ...     lr: float = 1e-4
        >>> Options(weight_decay=0.1).overrides()
        {'lr': 0.0001, 'weight_decay': 0.1}
    """

    @classmethod
    def inherited(cls) -> list[str]:
        """The fields that follow the `train.` key of their name by default."""
        subclasses = cls.__mro__[: cls.__mro__.index(RecipeConfig)]
        own = {name for subclass in subclasses for name in inspect.get_annotations(subclass)}
        return [name for name in Recipe.model_fields if name not in own]

    def overrides(self) -> dict[str, Any]:
        """The values that take the place of the scenario's."""
        following = set(self.inherited()) - self.model_fields_set
        return {name: getattr(self, name) for name in Recipe.model_fields if name not in following}

    def following(self, train: Train) -> Self:
        """A copy whose recipe is the one that a run under `train` uses."""
        return self.model_copy(update=train.model_dump(include=set(Recipe.model_fields)) | self.overrides())


class Inputs(Config):
    """The options that every scenario has. The harness applies those that a scenario does not declare itself."""

    image_size: int | None = Field(
        default=None,
        ge=4,
        le=1024,
        description="The side that images are scaled to. Default: theirs, or the encoder's.",
    )
    encoder: str | None = Field(
        default=None, description="The fixed features that replace the images: patches, or a timm model's name."
    )
    encoder_precision: Literal["float32", "bfloat16"] = Field(
        default="float32",
        description="The number format in which the encoder reads the run's data. With bfloat16 it is up to 3 times "
        "faster, and the run has a table of its own.",
    )
