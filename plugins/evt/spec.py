"""The registration of the two scorers that fit Weibull tails."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from .config import EVTConfig, OpenMaxConfig


def build_evt(config: EVTConfig, context: cl_bench.Context) -> Any:
    from .plugin import EVTScorer

    return EVTScorer(config)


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
        version=3,
        needs=("classify", "embed"),
    )
    yield cl_bench.Scorer(
        name="openmax",
        summary="The probability of an added unknown class, from Weibull tails on the logits (Bendale and Boult 2016)",
        config=OpenMaxConfig,
        build=build_openmax,
    )
