"""The reference runs. Each is named SCENARIO/LABEL."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import search

from cl_bench.planning.configfile import ConfigFile
from cl_bench.planning.plan import Request
from cl_bench.sweep.grid import pairs


@dataclass(frozen=True)
class Run:
    scenario: str
    strategy: str
    variant: str = ""
    options: Mapping[str, object] = field(default_factory=dict)
    scorers: tuple[str, ...] | None = None
    data: tuple[str, ...] = ()
    risk: int | None = None
    policy: str | None = None
    preset: str = "standard"
    tuned: bool = False
    """True if it has the options that won its strategy's search."""

    @property
    def search(self) -> str:
        return f"{self.scenario.removeprefix('split-')}-{self.strategy}"

    @property
    def all_options(self) -> dict[str, object]:
        unknowns = UNKNOWNS.get(self.scenario, {})
        return {**unknowns, **(search.winner(self.search) if self.tuned else {}), **self.options}

    @property
    def seeds(self) -> range:
        """Three for the README's table, for CIFAR-100 from scratch and for what takes only seconds; one elsewhere."""
        if self.label == "foster-small":  # whose seeds lie far apart
            return range(10)
        beside_a_peer = self.variant.endswith(("small", "vit-tiny", "few")) and self.strategy != "ncm"
        return range(3 if beside_a_peer or self.label in REPEATED.get(self.scenario, ()) else 1)

    @property
    def label(self) -> str:
        return f"{self.strategy}-{self.variant}" if self.variant else self.strategy


def of_paper(name: str) -> list[Run]:
    """What the sweep file of a paper runs."""
    file = ConfigFile.read(Path(__file__).parent / "papers" / f"{name}.toml")
    return [
        Run(
            str(one.scenario),
            str(one.strategy),
            str(one.label).removeprefix(f"{one.strategy}-"),
            one.options,
            preset="paper",
        )
        for one in pairs(Request(strategy="", scenario=""), (), (), file)
    ]


PAPERS, OURS = ("limix", "openvae"), ("limix-plus", "openvae-plus")
BASELINES = ("ewc", "dgr", "vcl", "replay", "ncm", "joint")
MAIN = (*PAPERS, *OURS, *BASELINES, "patch-lda", "finetune")
HEADLINE = (*PAPERS, *OURS, *BASELINES)
"""The README's rows, each of which is run on pixels and on patches."""
VARIANTS = ("openvae", "openpixelvae", "openintrovae")
MNIST, FASHION = "open-world-mnist", "open-world-fashion"

TUNED = ("joint", "replay", "ewc", "dgr", "vcl", "openvae")
RIVALS = ("lgm-jitter", "curl-jitter", "mergan")
# The default unknowns without SVHN, as our copy of it cannot be rebuilt from the official files.
UNKNOWNS = {
    scenario: {"scenario.unknowns": f"{other},kmnist,cifar10,cifar100"}
    for scenario, other in ((MNIST, "fashion-mnist"), (FASHION, "mnist"))
}
WITH_SVHN = {name: {key: f"{sets},svhn" for key, sets in options.items()} for name, options in UNKNOWNS.items()}

ALL_SCORERS = ("evt-plus", "openmax", "mahalanobis", "msp", "entropy", "reconstruction")
BOTH_EVTS = ("evt", "evt-plus", "reconstruction", "entropy")
TASKS = {"scenario.task_labels": "true"}
ONCE = {"scenario.experiences": "1"}
DROPOUT = {"strategy.dropout": "0.2"}
UNFILTERED = {"strategy.sampler": "prior"}
PATCHES = {"scenario.encoder": "patches"}
JITTER = {"strategy.jitter": "true"}
UNTRAINED = {"strategy.lr": "1e-12"}
ROUTER_ALONE = {"strategy.vote": "1e6"}
FORCED_REUSE = {"strategy.assignments": "0,1,2,3,0,4"}
LIMIX_ABLATIONS = {
    "cold": {"strategy.warm_start": "false"},
    "elbo": {"strategy.router": "elbo"},
    "whole-batch-patches": PATCHES | {"strategy.vae_batch": "none"},
    "distil-patches": PATCHES | FORCED_REUSE,
    "replay-patches": PATCHES | FORCED_REUSE | {"strategy.reuse": "replay"},
}
OPENVAE_ABLATIONS = {
    "cone": {"strategy.sampler": "cone"},
    "unaligned": {"strategy.alignment": "0"},
    "no-denoising": {"strategy.denoise": "0"},
    "no-residuals-patches": PATCHES | {"strategy.residual": "0"},
}
LARGE = {"strategy.width": "3.5"}  # 1.7 million parameters, as LIMix ends with


def _train(**values: object) -> dict[str, str]:
    return {f"train.{key}": str(value) for key, value in values.items()}


_ONLINE = _train(epochs=1, batch_size=10, optimizer="sgd", momentum=0, schedule="constant")
SEQ_MNIST = _ONLINE | _train(backbone="mlp-2x100", lr=0.03)  # Buzzega et al. (2020)
MIR_MNIST = (
    _ONLINE | _train(lr=0.05, normalize=True) | {"scenario.train_size": "5263"}
)  # 1,000 an experience, beside the validation data
SCRATCH = ("finetune", "replay", "derpp", "icarl", "wa", "joint")
REPEATED = {
    "msfirc": (
        *PAPERS,
        *OURS,
        "ewc",
        "dgr",
        "vcl",
        "replay",
        "joint",
        "joint-large",
        "analytic",
        "patch-lda",
        "curl-jitter",
        "finetune",
    ),
    MNIST: (*HEADLINE, "analytic", "patch-lda"),
    **dict.fromkeys(("split-mnist", "split-fashion"), ("openvae-paper", "supervised-vae-paper")),
    "split-cifar100": (*SCRATCH, "analytic"),
    "digits-domains": MAIN,
    "open-world-digits": MAIN,
}
FEW_SHOT = {"scenario.base_classes": "60", "scenario.experiences": "9", "scenario.shots": "5"}
ON_FEW_SHOTS = ("analytic", "icarl", "replay", "finetune")
LONG_TAILED = {"scenario.imbalance": "100"}
ON_A_LONG_TAIL = ("analytic", "icarl", "bic", "der-expand", "foster", "replay")
POLICIES = ("cluster", "random", "most-novel", "all")
ONLINE = ("er-ace", "replay", "derpp", "ncm", "finetune")
DINO = {"scenario.encoder": "vit_small_patch14_dinov2.lvd142m", "scenario.image_size": "112"}
VIT_B = {"scenario.encoder": "unnormalized:vit_base_patch16_224.augreg_in21k", "scenario.encoder_precision": "bfloat16"}
SHRUNK = {"scorer.rmds.shrinkage": "2"}
HALF = {
    "scenario.holdout_classes": ",".join(map(str, range(1, 100, 2))),
    "scenario.unknowns": "",
    "scenario.experiences": "1",
}
FIVE_LEARNERS = ("replay", "derpp", "icarl", "wa", "bic")
EIGHT_SCORERS = ("msp", "energy", "entropy", "mahalanobis", "rmds", "knn", "vim", "evt")
FAR_SETS = {"scenario.unknowns": "cifar10,mnist"}
PACS_LARGE = {"strategy.width": "3.2"}
RETURNING = {"scenario.order": "photo,sketch,photo,sketch"}
ON_DRIFT = ("analytic", "ncm", "replay", "finetune", "open-limix", "last-label")
ON_LONG_STREAMS = HEADLINE
FLOWERS = ("daisy", "dandelion", "roses", "sunflowers", "tulips")
# The two small settings in which the peers were run too.
PEER_MLP = _train(optimizer="sgd", lr=0.03, weight_decay=2e-4, schedule="step") | {"scenario.train_size": "10000"}
WITH_MEMORY = {
    "replay": {"strategy.replay_ratio": "0.263"},
    "icarl": {},
    "wa": {"strategy.stretch": "true"},
    "derpp": {},
    "bic": {},
    "der-expand": {},
}
WITH_MEMORY["foster"] = {"strategy.boosting": "0.5"}
PEER_VIT = _train(backbone="timm:vit_tiny_patch16_224.augreg_in21k_ft_in1k", epochs=2, batch_size=16) | {
    "train.schedule": "constant",
    "scenario.image_size": "64",
    "scenario.train_size": "1000",
    "scenario.test_size": "500",
}
_SGD, _ADAPTER = _train(optimizer="sgd", lr=0.003), {"strategy.adapter": "true"}
TWENTY_A_CLASS = {
    "scenario.encoder": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "scenario.image_size": "64",
    "scenario.train_size": "2200",
    "scenario.test_size": "1000",
}
ON_A_VIT = {name: _train(lr=0.001) for name in ("l2p", "dualprompt", "coda-prompt")}
ON_A_VIT |= {"sd-lora": _SGD, "slca": _SGD}
ON_A_VIT |= {"ranpac": _SGD | _ADAPTER | {"strategy.projections": "1000"}, "ncm": _SGD | _ADAPTER}

_RUNS = [
    *(
        Run(scenario, strategy)
        for scenario in ("msfirc", MNIST, FASHION, "digits-domains", "open-world-digits")
        for strategy in MAIN
    ),
    Run(MNIST, "openvae", scorers=BOTH_EVTS),
    Run(MNIST, "openvae-plus", scorers=ALL_SCORERS),
    *(Run(scenario, strategy, "patches", PATCHES) for scenario in ("msfirc", MNIST) for strategy in HEADLINE),
    *(Run("split-cifar10", name, "patches", PATCHES) for name in ("limix", *OURS, "dgr", "replay", "ncm", "joint")),
    *(
        Run(name, "open-limix", "patches", PATCHES)
        for name in (MNIST, "online-mnist", "online-cifar10", "blurry-mnist")
    ),
    *(Run(scenario, "open-limix") for scenario in ("open-world-digits", "blurry-mnist")),
    Run("split-fsdd", "patch-lda"),
    *(Run("split-fsdd", name, "patches", PATCHES) for name in ("openvae-plus", "dgr")),
    # What our additions bring, and what is left of a method that does not learn
    *(Run("msfirc", "limix-plus", name, options) for name, options in LIMIX_ABLATIONS.items()),
    *(Run(MNIST, "openvae-plus", name, options) for name, options in OPENVAE_ABLATIONS.items()),
    *(Run(MNIST, name, "untrained", UNTRAINED) for name in ("limix", *OURS)),
    *(Run("msfirc", name, "untrained-patches", PATCHES | UNTRAINED) for name in ("limix", "limix-plus")),
    Run(MNIST, "openvae-plus", "untrained-patches", PATCHES | UNTRAINED),
    Run("msfirc", "limix-plus", "router-alone", ROUTER_ALONE),
    Run("msfirc", "limix-plus", "router-alone-patches", PATCHES | ROUTER_ALONE),
    Run("msfirc", "limix-plus", "patch-router-alone", UNTRAINED | ROUTER_ALONE | {"strategy.router": "patches"}),
    *(
        Run(f"online-{data}", "open-limix", f"{name}-patches", PATCHES | options)
        for data in ("mnist", "cifar10")
        for name, options in (("untrained", {"strategy.rate": "1e-12"}), ("router-alone", ROUTER_ALONE))
    ),
    # Baselines
    *(Run(MNIST, strategy) for strategy in ("gdumb", "si", "agem", "vgr")),
    Run(MNIST, "er-ace", options={"strategy.lr": "5e-4"}),
    Run(MNIST, "lwf", options={"strategy.lr": "3e-4"}),
    Run("split-mnist", "vcl", "tasks", TASKS),
    Run(MNIST, "vcl", "coreset", {"strategy.coreset": "random"}),
    *(Run(MNIST, strategy) for strategy in ("batch-ensemble", "curl")),
    Run("permuted-mnist", "finetune", "slow", {"strategy.lr": "1e-4"}),
    Run("permuted-mnist", "ewc", options={"strategy.lr": "4e-3"}),
    *(Run("permuted-mnist", strategy) for strategy in ("vcl", "limix")),
    # Today's tables
    *(Run("split-mnist", strategy, "seq", SEQ_MNIST) for strategy in ("derpp", "replay", "icarl")),
    Run("split-mnist", "mir", "online", MIR_MNIST),
    *(Run("split-cifar100", name, tuned=name in search.REHEARSAL) for name in SCRATCH),
    *(Run("split-cifar100", name, "few-shot", FEW_SHOT) for name in ON_FEW_SHOTS),
    *(Run("split-cifar100", name, "long-tailed", LONG_TAILED) for name in ON_A_LONG_TAIL),
    Run("split-cifar100", "ncm", "cosine-vit-b", VIT_B | {"strategy.distance": "cosine"}),
    *(Run("split-cifar100", name, "dinov2", DINO) for name in ("ncm", "fecam", "ranpac", "openvae-plus")),
    *(Run("split-cifar100", strategy, "vit-b", VIT_B) for strategy in ("ncm", "fecam", "ranpac", "analytic")),
    *(Run("open-world-cifar100", name, "patches", PATCHES | FAR_SETS, EIGHT_SCORERS) for name in FIVE_LEARNERS),
    Run("open-world-cifar100", "ncm", "half", DINO | HALF | SHRUNK),
    *(
        Run("open-world", strategy, name, ONCE | {"scenario.holdout_classes": name}, data=("flowers",))
        for strategy in ("analytic", "ncm")
        for name in FLOWERS
    ),
    *(Run("split-cifar10", name, "vit-tiny", PEER_VIT | own) for name, own in ON_A_VIT.items()),
    Run("split-cifar100", "fecam", "few", TWENTY_A_CLASS),
    *(Run("split-fashion", name, "small", PEER_MLP | own) for name, own in WITH_MEMORY.items()),
    Run(
        "split-fashion", "foster", "boosted-small", PEER_MLP | WITH_MEMORY["foster"] | {"strategy.compressed": "false"}
    ),
    Run("split-mnist", "icarl", "sigmoid", SEQ_MNIST | _train(lr=0.1) | {"strategy.loss": "sigmoid"}),
    *(Run("open-world-clinc150", strategy) for strategy in ("ncm", "ranpac", "replay", "finetune")),
    # The default for own data
    *(Run("split", name, "flowers", ONCE, data=("flowers",)) for name in ("analytic", "ncm", "openvae-plus")),
    Run("split", "analytic", "headlines", ONCE, data=(f"{os.environ.get('CL_BENCH_DATA', '.')}/headlines-zh",)),
    Run("open-world", "analytic", "clinc150", ONCE, data=("clinc150", "clinc150-out-of-scope")),
    *(Run(scenario, "analytic") for scenario in (MNIST, "split-fashion", "split-cifar10", "split-cifar100")),
    Run("open-world-digits", "analytic"),
    # Discovery and online streams
    *(Run(f"discover-{data}", "ncm", name, policy=name) for data in ("digits", "clinc150") for name in POLICIES),
    *(Run("discover-cifar100", "ncm", name, DINO, policy=name) for name in POLICIES),
    *(Run(f"discover-{data}", name) for data in ("digits", "clinc150") for name in OURS),
    Run("discover-cifar100", "openvae-plus", "dinov2", DINO),
    *(Run("blurry-mnist", strategy) for strategy in ONLINE),
    # Streams from the real world
    *(Run("pacs", name) for name in HEADLINE),
    *(Run("pacs", name, "dinov2", DINO) for name in HEADLINE),
    *(Run("pacs", name, "large", PACS_LARGE) for name in ("joint", "replay")),
    *(Run("pacs", name, "large-dinov2", DINO | {"strategy.width": "4.7"}) for name in ("joint", "replay")),
    *(Run("pacs", name, "returning", RETURNING) for name in ("limix-plus", "open-limix")),
    *(Run("pacs", name, "returning-dinov2", RETURNING | DINO) for name in ("limix-plus", "open-limix")),
    *(Run("open-world-esc10", name) for name in (*HEADLINE, "analytic")),
    *(Run(f"drift-{data}", name) for data in ("electricity", "weather") for name in ON_DRIFT),
    *(
        Run(f"drift-{data}", "analytic", "unfaded", {"strategy.half_life": "none"})
        for data in ("electricity", "weather")
    ),
    *(
        Run("split-cifar100", name, f"{steps}-steps", PATCHES | {"scenario.experiences": str(steps)})
        for steps in (50, 100)
        for name in ON_LONG_STREAMS
    ),
    Run("split-cifar100", "joint", "once-patches", PATCHES | ONCE),
    # Ye and Bors (2021)
    *(Run("msfir", strategy) for strategy in ("limix", "limix-plus", "limix-student", "batch-ensemble", "lgm", "curl")),
    *(Run("translate-edges", strategy) for strategy in ("limix", "lgm", "finetune")),
    *(Run("msfirc", strategy, "jitter", JITTER, risk=2, tuned=True) for strategy in ("lgm", "curl")),
    Run("msfirc", "mergan", risk=2, tuned=True),
    *(Run("msfirc", name, tuned=True) for name in TUNED),
    *(Run("msfirc", strategy, "large", LARGE, tuned=True) for strategy in ("joint", "replay")),
    *(Run("msfirc", strategy) for strategy in ("batch-ensemble", "analytic")),
    Run("msfirc", "dgr", "jitter", JITTER, tuned=True),
    Run("split-mnist", "limix", "tasks", TASKS),
    *of_paper("limix"),
    # Mundt et al. (2022)
    *of_paper("openvae"),
    *(Run("split-mnist", strategy) for strategy in ("supervised-vae", *VARIANTS[1:])),
    *(Run("split-mnist", strategy, "unfiltered", UNFILTERED) for strategy in VARIANTS[1:]),
    *(Run(name, "openvae", "once", ONCE | WITH_SVHN[name], BOTH_EVTS) for name in (MNIST, FASHION)),
    Run(FASHION, "dual-vae", "once", ONCE | WITH_SVHN[FASHION]),
    *(Run(FASHION, name, "dropout", ONCE | WITH_SVHN[FASHION] | DROPOUT) for name in ("openvae", "dual-vae")),
]
RUNS = {f"{run.scenario}/{run.label}": run for run in _RUNS}


def on_patches(scenario: str) -> list[str]:
    return [run.label for run in RUNS.values() if run.scenario == scenario and run.variant == "patches"]
