"""The registration of `limix-plus`."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from ..limix.spec import make_mixture
from .config import LIMixPlusConfig


def build(config: LIMixPlusConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from .mixture import RoutedMixture
    from .plugin import LIMixPlusPlugin

    return cl_bench.Learner(model=make_mixture(RoutedMixture, config, context), plugins=[LIMixPlusPlugin()])


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    yield cl_bench.Strategy(
        name="limix-plus",
        summary="Ours: LIMix with a last layer for each task, and a router and a gate on its own layers",
        config=LIMixPlusConfig,
        build=build,
        version=3,  # versions 1 and 2 were released as limix
        needs=("boundaries",),
        offers=("classify", "embed", "reconstruct", "sample", "novelty"),
        scorers=("novelty", "msp"),
    )
