"""The options and the three hooks. This module is imported on every start, so it imports nothing heavy."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

if TYPE_CHECKING:
    from cl_bench.data import Sources, Stream


class DERConfig(cl_bench.Config):
    alpha: float = Field(default=0.3, ge=0, description="The weight of matching the stored logits.")
    beta: float = Field(default=0.5, ge=0, description="The weight of the stored labels. 0 is DER, and more is DER++.")


class EnergyConfig(cl_bench.Config):
    temperature: float = Field(default=1.0, gt=0, description="Divides the logits.")


class NoisyConfig(cl_bench.Config):
    noise: tuple[float, ...] = Field(default=(0.0, 0.2, 0.4), min_length=1, description="Each experience's deviation.")


def build_der(config: DERConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from .der import DERPlugin

    return cl_bench.Learner(
        model=context.backbone(), plugins=[DERPlugin(context.train.memory, config.alpha, config.beta)]
    )


def build_energy(config: EnergyConfig, context: cl_bench.Context) -> Any:
    from .energy import EnergyScorer

    return EnergyScorer(config.temperature)


def build_noisy(config: NoisyConfig, sources: "Sources") -> "Stream":
    from .noisy import noisy_digits

    return noisy_digits(sources, config.noise)


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[DERConfig]]:
    yield cl_bench.Strategy(
        name="der",
        summary="Dark Experience Replay (Buzzega et al. 2020)",
        config=DERConfig,
        build=build_der,
        offers=("classify", "embed"),
    )


@cl_bench.hookimpl
def cl_bench_scorers() -> Iterator[cl_bench.Scorer[EnergyConfig]]:
    yield cl_bench.Scorer(
        name="energy",
        summary="The free energy of the logits (Liu et al. 2020)",
        config=EnergyConfig,
        build=build_energy,
    )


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
