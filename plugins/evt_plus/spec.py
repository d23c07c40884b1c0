"""The registration of `evt-plus`."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from .config import EVTPlusConfig


def build(config: EVTPlusConfig, context: cl_bench.Context) -> Any:
    from .plugin import EVTPlusScorer

    return EVTPlusScorer(config, past_data=context.past_data)


@cl_bench.hookimpl
def cl_bench_scorers() -> Iterator[cl_bench.Scorer[Any]]:
    yield cl_bench.Scorer(
        name="evt-plus",
        summary="Ours: evt with tails on the reconstruction errors too, and each class's fit kept from its real data",
        config=EVTPlusConfig,
        build=build,
        needs=("classify", "embed"),
    )
