"""The entry point: two decorated names and a hook. It is imported on every start, so it imports nothing heavy."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import Field

import cl_bench

from .der import DER
from .energy import energy

if TYPE_CHECKING:
    from cl_bench.data import Sources, Stream

__all__ = ["DER", "energy"]


class NoisyConfig(cl_bench.Config):
    noise: tuple[float, ...] = Field(default=(0.0, 0.2, 0.4), min_length=1, description="Each experience's deviation.")


def build_noisy(config: NoisyConfig, sources: "Sources") -> "Stream":
    from .noisy import noisy_digits

    return noisy_digits(sources, config.noise)


@cl_bench.hookimpl
def cl_bench_scenarios() -> Iterator[cl_bench.Scenario[NoisyConfig]]:
    yield cl_bench.Scenario(
        name="noisy-digits",
        summary="The embedded digits under more and more noise",
        config=NoisyConfig,
        build=build_noisy,
        presets={"smoke": {"train.epochs": 1}, "standard": {"train.epochs": 10}, "paper": {"train.epochs": 50}},
        scorers=("energy",),
    )
