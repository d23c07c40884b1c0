"""The registration of the baselines. Each is built by `build` in the module of its name."""

import importlib
from collections.abc import Iterator
from typing import Any

import cl_bench

from . import options

_BACKBONE = ("classify", "embed")
_PAPER_PIXELS = {
    f"strategy.pixel_{key}": value
    for key, value in {"conditions": 60, "channels": 60, "kernel": 7, "levels": 256}.items()
}


def _strategy(
    name: str, summary: str, config: type[cl_bench.Config], *, module: str = "", **rest: Any
) -> cl_bench.Strategy[Any]:
    def build(config: cl_bench.Config, context: cl_bench.Context) -> Any:
        return importlib.import_module(f".{module or name.replace('-', '_')}", __package__).build(config, context)

    return cl_bench.Strategy(name=name, summary=summary, config=config, build=build, **{"offers": _BACKBONE, **rest})


@cl_bench.hookimpl
def cl_bench_strategies() -> Iterator[cl_bench.Strategy[Any]]:
    yield _strategy("finetune", "The floor: train on each experience, and do nothing to remember", options.PlainConfig)
    yield _strategy(
        "joint",
        "The ceiling: train on all the data so far",
        options.PlainConfig,
        module="finetune",
        needs=("labels", "past_data"),
    )
    yield _strategy("ewc", "Elastic weight consolidation (Kirkpatrick et al. 2017)", options.EWCConfig)
    generative: dict[str, Any] = {"offers": (*_BACKBONE, "sample")}
    paper: dict[str, Any] = {"presets": {"paper": _PAPER_PIXELS}}
    yield _strategy("dgr", "Deep generative replay (Shin et al. 2017)", options.DGRConfig, **generative, **paper)
    yield _strategy(
        "vgr", "Variational generative replay (Farquhar and Gal 2018)", options.VGRConfig, **generative, **paper
    )
    yield _strategy(
        "dual-vae",
        "A classifier and a separate VAE: the dual model of Mundt et al. (2022)",
        options.DualVAEConfig,
        offers=(*_BACKBONE, "sample", "reconstruct"),
        scorers=("openmax", "reconstruction", "entropy"),
        presets={"paper": {"strategy.lr": 1e-3, "strategy.generator_lr": 1e-3, "strategy.one_cycle": False}},
    )
    either: dict[str, Any] = {"needs": (), "offers": (*_BACKBONE, "sample", "reconstruct")}
    yield _strategy("lgm", "Lifelong generative modelling (Ramapuram et al. 2020)", options.LGMConfig, **either)
    yield _strategy(
        "curl", "Continual unsupervised representation learning (Rao et al. 2019)", options.CURLConfig, **either
    )
    yield _strategy("mergan", "Memory replay GANs (Wu et al. 2018)", options.MeRGANConfig, **generative)
    yield _strategy(
        "batch-ensemble",
        "Shared slow weights, and rank-one factors for each experience (Wen et al. 2020)",
        options.BatchEnsembleConfig,
        needs=(),
        offers=(*_BACKBONE, "reconstruct"),
    )
    yield _strategy("vcl", "Variational continual learning (Nguyen et al. 2018)", options.VCLConfig)
    yield _strategy(
        "patch-lda",
        "A closed-form floor: streaming LDA on random patch features",
        options.PatchLDAConfig,
        offers=(*_BACKBONE, "novelty"),
        scorers=("novelty",),
    )
    yield _strategy("replay", "Experience replay from a reservoir (Chaudhry et al. 2019)", options.RehearsalConfig)
    yield _strategy("er-ace", "Replay with asymmetric cross-entropy (Caccia et al. 2022)", options.RehearsalConfig)
    yield _strategy("si", "Synaptic intelligence (Zenke et al. 2017), by Avalanche's plugin", options.SIConfig)
    yield _strategy("lwf", "Learning without forgetting (Li and Hoiem 2016), by Avalanche's plugin", options.LwFConfig)
    yield _strategy("agem", "Averaged GEM (Chaudhry et al. 2019), by Avalanche's plugin", options.AGEMConfig)
    yield _strategy(
        "gdumb", "Train anew on a balanced memory (Prabhu et al. 2020), by Avalanche's plugin", options.GDumbConfig
    )
