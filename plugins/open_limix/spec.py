"""The registration of `open-limix`."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from .config import OpenLIMixConfig


def build(config: OpenLIMixConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from .mixture import OpenMixture
    from .plugin import OpenLIMixPlugin

    model = OpenMixture(context.input_shape, context.labels, config, whitened=context.encoder == "patches")
    plugin = OpenLIMixPlugin(context.train.memory, online=context.online)
    return cl_bench.Learner(model=model, plugins=[plugin], step=lambda x, y, task: None)


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    yield cl_bench.Strategy(
        name="open-limix",
        summary="Ours: a mixture of OpenVAEs that grows where their Weibull bounds reject, and needs no boundaries",
        version=3,
        config=OpenLIMixConfig,
        build=build,
        offers=("classify", "embed", "novelty"),
        scorers=("novelty",),
        presets={"smoke": {"strategy.steps": 10, "strategy.rehearsals": 1}},
    )
