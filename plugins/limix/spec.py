"""LIMix's options and registration."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

import cl_bench


class LIMixConfig(cl_bench.Config):
    threshold: float = Field(
        default=1.6, gt=0, le=1e9, description="V in eq. 5: a task further than this gets a new component."
    )
    relative: bool = Field(default=True, description="Measure K and V in units of a component's loss on its own data.")
    concentration: float = Field(
        default=0.01, ge=0, le=1e9, description="a in eq. 7: the prior weight of a new component."
    )
    group_size: int = Field(default=1000, ge=1, le=100_000, description="Samples of a new task that the gate looks at.")
    reuse: Literal["distil", "replay"] = Field(
        default="distil",
        description="distil: a last layer for each task, old answers distilled. replay: the paper's single classifier.",
    )
    router: Literal["features", "elbo"] = Field(
        default="features",
        description="What picks the component for a sample: Gaussians on fixed features, or the best ELBO.",
    )
    shared_trunk: bool = Field(
        default=False, description="Share the first half of each network, frozen after the first task."
    )
    latent_size: int = Field(default=32, ge=1, le=4096, description="Dimensions of z.")
    lr: float = Field(default=6e-3, gt=0, le=10, description="Adam's peak learning rate.")
    beta1: float = Field(default=0.9, ge=0, lt=1, description="Adam's first momentum.")
    weight_decay: float = Field(default=0.05, ge=0, le=1, description="Decoupled weight decay.")
    label_smoothing: float = Field(
        default=0.1, ge=0, lt=1, description="The share of each label spread over all of them."
    )
    one_cycle: bool = Field(default=True, description="Let the rate rise and fall within each experience.")


PAPER = {
    "strategy.reuse": "replay",
    "strategy.router": "elbo",
    "strategy.shared_trunk": True,
    "strategy.latent_size": 100,
    "strategy.lr": 2e-4,
    "strategy.beta1": 0.5,
    "strategy.weight_decay": 0.0,
    "strategy.label_smoothing": 0.0,
    "strategy.one_cycle": False,
}


def build(config: LIMixConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from torch import nn

    from cl_bench.networks import Schedule, adam

    from .mixture import Mixture, TaskMixture
    from .plugin import LIMixPlugin

    kind = TaskMixture if context.task_labels else Mixture
    model = kind(context.input_shape, context.labels, config, backbone=context.train.backbone)
    return cl_bench.Learner(
        model=model,
        plugins=[LIMixPlugin(), Schedule(cycle=config.one_cycle)],
        criterion=nn.CrossEntropyLoss(label_smoothing=config.label_smoothing),
        optimizer=adam(model.parameters(), config.lr, betas=(config.beta1, 0.999), weight_decay=config.weight_decay),
    )


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[LIMixConfig]]:
    yield cl_bench.Strategy(
        name="limix",
        summary="A growing mixture of VAEs and classifiers behind a Dirichlet-process gate (Ye and Bors 2021)",
        config=LIMixConfig,
        build=build,
        offers=("classify", "embed", "reconstruct", "sample", "novelty"),
        presets={"paper": PAPER},
        scorers=("novelty", "msp"),
    )
