"""LIMix's registration."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from .config import LIMixConfig, StudentConfig

PAPER = {
    "strategy.shared_trunk": True,
    "strategy.latent_size": 100,
    "strategy.kl_weight": 1.0,
    "strategy.lr": 2e-4,
    "strategy.momentum": 0.5,
    "strategy.weight_decay": 0.0,
    "strategy.label_smoothing": 0.0,
    "strategy.schedule": "constant",
}


def make_mixture(kind: Any, config: LIMixConfig, context: cl_bench.Context) -> Any:
    from cl_bench.networks import task_aware

    design = {"backbone": context.train.backbone, "normalization": context.normalization}
    return task_aware(kind, context.task_labels)(
        context.input_shape, context.num_labels, config, target_channels=context.target_channels, **design
    )


def build(config: LIMixConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from .mixture import Mixture
    from .plugin import LIMixPlugin

    return cl_bench.Learner(model=make_mixture(Mixture, config, context), plugins=[LIMixPlugin()])


def build_student(config: StudentConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from cl_bench.networks import Schedule

    from .mixture import Mixture
    from .student import StudentPlugin

    mixture = Mixture(
        context.input_shape, None, config, backbone=context.train.backbone, target_channels=context.target_channels
    )
    plugin = StudentPlugin(config, mixture.to(context.device), context)
    plugins = [plugin, Schedule(context.train.schedule)]
    return cl_bench.Learner(model=plugin.student, plugins=plugins, optimizer=plugin.optimizer, step=plugin.step)


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    yield cl_bench.Strategy(
        name="limix",
        summary="A growing mixture of VAEs and classifiers behind a Dirichlet-process gate (Ye and Bors 2021)",
        config=LIMixConfig,
        build=build,
        version=3,
        needs=("boundaries",),
        offers=("classify", "embed", "reconstruct", "sample", "novelty"),
        presets={"paper": PAPER},
        scorers=("novelty", "msp"),
    )
    yield cl_bench.Strategy(
        name="limix-student",
        summary="One compact VAE, distilled from unsupervised LIMix as the stream goes by (Ye and Bors 2021)",
        config=StudentConfig,
        build=build_student,
        version=3,
        needs=("boundaries",),
        offers=("reconstruct",),
        presets={"paper": PAPER},
    )
