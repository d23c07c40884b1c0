"""OpenVAE's options and registration."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

import cl_bench

Sampler = Literal["posterior", "cone", "prior"]

# Draws from the prior decode well only if the posterior is pressed to fill it.
DEFAULT_BETA = {"posterior": 0.002, "cone": 0.04, "prior": 0.04}


class OpenVAEConfig(cl_bench.Config):
    sampler: Sampler = Field(
        default="posterior",
        description="Replay from each class's fitted posterior, the paper's bounded prior (cone), or the whole prior.",
    )
    rejection_prior: float = Field(
        default=0.01, gt=0, lt=1, description="The highest outlier probability that is replayed."
    )
    tail_size: float = Field(
        default=0.05, gt=0, le=1, description="The share of a class's distances that its tail is fitted on."
    )
    beta: float | None = Field(
        default=None, ge=0, le=100, description="Weight of the KL term. Default: 0.002 for posterior, else 0.04."
    )
    class_weight: float = Field(default=0.03, gt=0, le=100, description="Weight of the classification loss.")
    alignment: float = Field(
        default=0.02,
        ge=0,
        le=100,
        description="Weight of holding replay to the z that made it. 0 is the paper's recipe.",
    )
    denoise: float = Field(
        default=0.5, ge=0, le=1, description="The share of the answer that is read from the input's reconstruction."
    )
    noise: float = Field(default=0.25, ge=0, le=10, description="Standard deviation of the noise on training inputs.")
    max_replay: float = Field(
        default=4, gt=0, le=100, description="The most replayed samples in a step for each real one."
    )
    latent_size: int = Field(default=60, ge=2, le=4096, description="Dimensions of z.")
    lr: float = Field(default=3e-3, gt=0, le=10, description="Adam's peak learning rate.")
    one_cycle: bool = Field(default=True, description="Let the rate rise and fall within each experience.")

    @property
    def kl_weight(self) -> float:
        return DEFAULT_BETA[self.sampler] if self.beta is None else self.beta


class SupervisedVAEConfig(OpenVAEConfig):
    sampler: Literal["prior"] = Field(
        default="prior", description="Replay from the whole prior, labelled by the classifier."
    )


PAPER = {
    "strategy.beta": 0.1,
    "strategy.class_weight": 1.0,
    "strategy.alignment": 0.0,
    "strategy.denoise": 0.0,
    "strategy.lr": 1e-3,
    "strategy.one_cycle": False,
}


def build(config: OpenVAEConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from cl_bench.networks import Schedule, adam

    from .plugin import OpenVAE, OpenVAEPlugin

    model = OpenVAE(context.input_shape, context.labels, config, backbone=context.train.backbone)
    plugins = [OpenVAEPlugin(), Schedule(cycle=config.one_cycle)]
    return cl_bench.Learner(model=model, plugins=plugins, optimizer=adam(model.parameters(), config.lr))


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    shared: dict[str, Any] = {
        "build": build,
        "offers": ("classify", "embed", "reconstruct", "sample"),
        "scorers": ("evt", "reconstruction", "entropy"),
    }
    yield cl_bench.Strategy(
        name="openvae",
        summary="One VAE with a linear classifier, replaying only what its Weibull bounds accept (Mundt et al. 2022)",
        config=OpenVAEConfig,
        presets={"paper": PAPER | {"strategy.sampler": "cone"}},
        **shared,
    )
    yield cl_bench.Strategy(
        name="supervised-vae",
        summary="OpenVAE with unfiltered replay from the prior: the paper's ablation",
        config=SupervisedVAEConfig,
        presets={"paper": PAPER},
        **shared,
    )
