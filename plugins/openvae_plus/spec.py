"""The registration of `openvae-plus`."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from ..openvae.spec import make_model
from .config import OpenVAEPlusConfig


def build(config: OpenVAEPlusConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from .model import OpenVAEPlus
    from .plugin import OpenVAEPlusPlugin

    return cl_bench.Learner(model=make_model(OpenVAEPlus, config, context), plugins=[OpenVAEPlusPlugin()])


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    yield cl_bench.Strategy(
        name="openvae-plus",
        summary="Ours: OpenVAE that replays from each class's fitted posterior, and holds replay to its latents",
        config=OpenVAEPlusConfig,
        build=build,
        version=2,  # which was released as openvae
        needs=("labels", "boundaries"),
        offers=("classify", "embed", "reconstruct", "sample"),
        scorers=("evt-plus", "reconstruction", "entropy"),
    )
