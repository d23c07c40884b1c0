"""The energy score: -T log sum exp(logits / T), over the classes that have been taught."""

from typing import Any

from pydantic import Field

import cl_bench


class Options(cl_bench.Config):
    temperature: float = Field(default=1.0, gt=0, description="What the logits are divided by.")


@cl_bench.scorer("energy", config=Options)
def energy(logits: Any, config: Options) -> Any:
    """The free energy of the logits (Liu et al. 2020)."""
    return -config.temperature * (logits / config.temperature).logsumexp(1)
