"""The reference runs. Each is named SCENARIO/LABEL, and has the preset `standard`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import search


@dataclass(frozen=True)
class Run:
    scenario: str
    strategy: str
    variant: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    scorers: tuple[str, ...] | None = None
    data: tuple[str, ...] = ()
    risk: int | None = None
    tuned: bool = False
    """True if it has the options that won its strategy's search."""

    @property
    def all_options(self) -> dict[str, str]:
        unknowns = UNKNOWNS.get(self.scenario, {})
        return {**unknowns, **(search.winner(self.strategy) if self.tuned else {}), **self.options}

    @property
    def label(self) -> str:
        return f"{self.strategy}-{self.variant}" if self.variant else self.strategy


MAIN = ("limix", "openvae", "ewc", "dgr", "vcl", "patch-lda", "replay", "finetune", "joint")
RIVALS = ("lgm", "curl", "batch-ensemble")
VARIANTS = ("openvae", "openpixelvae", "openintrovae")
MNIST, FASHION = "open-world-mnist", "open-world-fashion"

TUNED = ("joint", "replay", "ewc", "dgr")
# The default unknowns without SVHN, as our copy of it cannot be rebuilt from the official files.
UNKNOWNS = {
    scenario: {"scenario.unknowns": f"{other},kmnist,cifar10,cifar100"}
    for scenario, other in ((MNIST, "fashion-mnist"), (FASHION, "mnist"))
}

ALL_SCORERS = ("evt", "openmax", "mahalanobis", "msp", "entropy", "reconstruction")
PAPER_EVT = {"scorer.evt.reconstruction": "false", "scorer.evt.old_classes": "replay"}
TASKS = {"scenario.task_labels": "true"}
ONCE = {"scenario.experiences": "1"}
DROPOUT = {"strategy.dropout": "0.2"}
SMALL = {"scenario.image_size": "32"}
UNFILTERED = {"strategy.sampler": "prior"}
LARGE = {"strategy.width": "3.5"}  # 1.7 million parameters, as LIMix ends with

_RUNS = [
    *(
        Run(scenario, strategy)
        for scenario in ("msfirc", MNIST, FASHION, "digits-domains", "open-world-digits")
        for strategy in MAIN
    ),
    Run(MNIST, "openvae", scorers=ALL_SCORERS),
    *(Run("split-fsdd", strategy) for strategy in ("dgr", "patch-lda")),
    Run("split", "patch-lda", "resnet", {"scenario.encoder": "resnet18.a1_in1k"}, data=("flowers",)),
    # Baselines
    *(Run(MNIST, strategy) for strategy in ("gdumb", "si", "agem", "vgr")),
    Run(MNIST, "er-ace", options={"strategy.lr": "5e-4"}),
    Run(MNIST, "lwf", options={"strategy.lr": "3e-4"}),
    Run("split-mnist", "vcl", "tasks", TASKS),
    Run("permuted-mnist", "finetune", "slow", {"strategy.lr": "1e-4"}),
    Run("permuted-mnist", "ewc", options={"strategy.lr": "4e-3"}),
    *(Run("permuted-mnist", strategy) for strategy in ("vcl", "limix")),
    # Ye and Bors (2021)
    *(Run("msfir", strategy) for strategy in ("limix", "limix-student", *RIVALS)),
    *(Run("msfirc", strategy, risk=2) for strategy in ("lgm", "curl", "mergan")),
    *(Run("msfirc", strategy, tuned=True) for strategy in TUNED),
    *(Run("msfirc", strategy, "large", LARGE, tuned=True) for strategy in ("joint", "replay")),
    Run("msfirc", "limix", "paper-router", {"strategy.router": "elbo", "strategy.reuse": "replay"}),
    Run("msfirc", "batch-ensemble"),
    Run("split-mnist", "limix", "tasks", TASKS),
    Run("split-mnist", "limix", "capped", TASKS | {"strategy.max_components": "1"}),
    Run("permuted-mnist", "limix", "capped", {"strategy.max_components": "8"}),
    # Mundt et al. (2022)
    Run(MNIST, "openvae", "cone", {"strategy.sampler": "cone", **PAPER_EVT}, ("evt",)),
    Run("split-mnist", "supervised-vae"),
    *(Run("split-fsdd", strategy) for strategy in VARIANTS),
    *(Run("split-flowers", strategy, options=SMALL) for strategy in VARIANTS),
    *(Run("split-mnist", strategy) for strategy in VARIANTS[1:]),
    *(Run("split-mnist", strategy, "unfiltered", UNFILTERED) for strategy in VARIANTS[1:]),
    *(Run("split-fsdd", strategy, "unfiltered", UNFILTERED) for strategy in VARIANTS),
    *(Run("split-flowers", strategy, "unfiltered", SMALL | UNFILTERED) for strategy in VARIANTS),
    Run(MNIST, "openvae", "once", ONCE),
    *(Run(FASHION, strategy, "once", ONCE) for strategy in ("openvae", "dual-vae")),
    *(Run(FASHION, strategy, "dropout", ONCE | DROPOUT) for strategy in ("openvae", "dual-vae")),
]
RUNS = {f"{run.scenario}/{run.label}": run for run in _RUNS}
