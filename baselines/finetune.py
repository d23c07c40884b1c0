"""Plain training. With the privilege of past data, this is `joint`."""

import cl_bench

from .options import PlainConfig


def build(config: PlainConfig, context: cl_bench.Context) -> cl_bench.Learner:
    return cl_bench.Learner(model=context.backbone(width=config.width))
