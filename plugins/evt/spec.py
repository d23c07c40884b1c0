"""The options and registration of the two scorers that fit Weibull tails."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

import cl_bench


class EVTConfig(cl_bench.Config):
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


class OpenMaxConfig(cl_bench.Config):
    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    top_classes: int = Field(default=3, ge=1, le=1000, description="How many of the highest activations are revised.")


def build_evt(config: EVTConfig, context: cl_bench.Context) -> Any:
    from .plugin import EVTScorer

    return EVTScorer(config, past_data=context.past_data)


def build_openmax(config: OpenMaxConfig, context: cl_bench.Context) -> Any:
    from .openmax import OpenMaxScorer

    return OpenMaxScorer(config)


@cl_bench.hookimpl
def cl_bench_scorers() -> Iterator[cl_bench.Scorer[Any]]:
    yield cl_bench.Scorer(
        name="evt",
        summary="Weibull tails on the distance to each class's mean embedding (Mundt et al. 2022)",
        config=EVTConfig,
        build=build_evt,
        needs=("classify", "embed"),
    )
    yield cl_bench.Scorer(
        name="openmax",
        summary="The probability of an added unknown class, from Weibull tails on the logits (Bendale and Boult 2016)",
        config=OpenMaxConfig,
        build=build_openmax,
    )
