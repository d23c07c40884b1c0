"""The registration of OpenVAE and its variants."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from .config import OpenIntroVAEConfig, OpenPixelVAEConfig, OpenVAEConfig, SupervisedVAEConfig

PAPER = {
    "strategy.beta": 0.1,
    "strategy.class_weight": 1.0,
    "strategy.rejection_prior": 0.01,
    "strategy.tail_size": 0.05,
    "strategy.latent_size": 60,
    "strategy.lr": 1e-3,
    "strategy.schedule": "constant",
}
PAPER_PIXELS = {
    "strategy.pixel_conditions": 60,
    "strategy.pixel_channels": 60,
    "strategy.pixel_kernel": 7,
    "strategy.pixel_levels": 256,
}


def make_model(kind: Any, config: OpenVAEConfig, context: cl_bench.Context) -> Any:
    design = {"backbone": context.train.backbone, "normalization": context.normalization}
    return kind(context.input_shape, context.labels, config, whitened=context.encoder == "patches", **design)


def build(config: OpenVAEConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from .model import OpenVAE
    from .plugin import OpenVAEPlugin

    return cl_bench.Learner(model=make_model(OpenVAE, config, context), plugins=[OpenVAEPlugin()])


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    shared: dict[str, Any] = {
        "build": build,
        "offers": ("classify", "embed", "reconstruct", "sample"),
        "scorers": ("evt", "reconstruction", "entropy"),
    }
    yield cl_bench.Strategy(
        name="openvae",
        needs=("labels", "boundaries"),
        summary="One VAE with a linear classifier, replaying only what its Weibull bounds accept (Mundt et al. 2022)",
        config=OpenVAEConfig,
        presets={"paper": PAPER},
        version=4,
        **shared,
    )
    yield cl_bench.Strategy(
        name="openpixelvae",
        needs=("labels", "boundaries"),
        summary="OpenVAE with an autoregressive decoder (Gulrajani et al. 2017)",
        config=OpenPixelVAEConfig,
        presets={"paper": PAPER | PAPER_PIXELS},
        version=4,
        **shared,
    )
    yield cl_bench.Strategy(
        name="openintrovae",
        needs=("labels", "boundaries"),
        summary="OpenVAE with introspective training (Huang et al. 2018)",
        config=OpenIntroVAEConfig,
        presets={"paper": PAPER},
        version=4,
        **shared,
    )
    yield cl_bench.Strategy(
        name="supervised-vae",
        needs=("labels", "boundaries"),
        summary="OpenVAE with unfiltered replay from the prior: the paper's ablation",
        config=SupervisedVAEConfig,
        presets={"paper": PAPER},
        version=3,
        **shared,
    )
