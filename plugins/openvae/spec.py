"""The registration of OpenVAE and its variants."""

from collections.abc import Iterator
from typing import Any

import cl_bench

from .config import OpenIntroVAEConfig, OpenPixelVAEConfig, OpenVAEConfig, SupervisedVAEConfig

PAPER = {
    "strategy.space": "pixels",
    "strategy.beta": 0.1,
    "strategy.class_weight": 1.0,
    "strategy.alignment": 0.0,
    "strategy.denoise": 0.0,
    "strategy.lr": 1e-3,
    "strategy.schedule": "constant",
}
PAPER_PIXELS = {
    "strategy.pixel_conditions": 60,
    "strategy.pixel_channels": 60,
    "strategy.pixel_kernel": 7,
    "strategy.pixel_levels": 256,
}


def build(config: OpenVAEConfig, context: cl_bench.Context) -> cl_bench.Learner:
    from .model import OpenVAE
    from .plugin import OpenVAEPlugin

    backbone = context.train.backbone
    model = OpenVAE(context.input_shape, context.labels, config, backbone=backbone, normalization=context.normalization)
    return cl_bench.Learner(model=model, plugins=[OpenVAEPlugin()])


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    shared: dict[str, Any] = {
        "build": build,
        "version": 2,
        "offers": ("classify", "embed", "reconstruct", "sample"),
        "scorers": ("evt", "reconstruction", "entropy"),
    }
    yield cl_bench.Strategy(
        name="openvae",
        needs=("labels", "boundaries"),
        summary="One VAE with a linear classifier, replaying only what its Weibull bounds accept (Mundt et al. 2022)",
        config=OpenVAEConfig,
        presets={"paper": PAPER | {"strategy.sampler": "cone"}},
        **shared,
    )
    yield cl_bench.Strategy(
        name="openpixelvae",
        needs=("labels", "boundaries"),
        summary="OpenVAE with an autoregressive decoder (Gulrajani et al. 2017)",
        config=OpenPixelVAEConfig,
        presets={"paper": PAPER | PAPER_PIXELS | {"strategy.sampler": "cone"}},
        **shared,
    )
    yield cl_bench.Strategy(
        name="openintrovae",
        needs=("labels", "boundaries"),
        summary="OpenVAE with introspective training (Huang et al. 2018)",
        config=OpenIntroVAEConfig,
        presets={"paper": PAPER | {"strategy.sampler": "cone"}},
        **shared,
    )
    yield cl_bench.Strategy(
        name="supervised-vae",
        needs=("labels", "boundaries"),
        summary="OpenVAE with unfiltered replay from the prior: the paper's ablation",
        config=SupervisedVAEConfig,
        presets={"paper": PAPER},
        **shared,
    )
