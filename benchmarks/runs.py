"""The reference runs. Each is named SCENARIO/LABEL, and has the preset `standard`."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Run:
    scenario: str
    strategy: str
    variant: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    scorers: tuple[str, ...] | None = None
    data: tuple[str, ...] = ()
    risk: int | None = None

    @property
    def label(self) -> str:
        return f"{self.strategy}-{self.variant}" if self.variant else self.strategy


MAIN = ("limix", "openvae", "ewc", "dgr", "vcl", "patch-lda", "replay", "finetune", "joint")
RIVALS = ("lgm", "curl", "batch-ensemble")
VARIANTS = ("openvae", "openpixelvae", "openintrovae")
MNIST, FASHION = "open-world-mnist", "open-world-fashion"

ALL_SCORERS = ("evt", "openmax", "mahalanobis", "msp", "entropy", "reconstruction")
PAPER_EVT = {"scorer.evt.reconstruction": "false", "scorer.evt.old_classes": "replay"}
TASKS = {"scenario.task_labels": "true"}
ONCE = {"scenario.experiences": "1"}
DROPOUT = {"strategy.dropout": "0.2"}
SMALL = {"scenario.image_size": "32"}
UNFILTERED = {"strategy.sampler": "prior"}

_RUNS = [
    *(Run(scenario, strategy) for scenario in ("msfirc", MNIST, FASHION) for strategy in MAIN),
    Run(MNIST, "openvae", scorers=ALL_SCORERS),
    *(Run("split-fsdd", strategy) for strategy in ("dgr", "patch-lda")),
    Run("split", "patch-lda", "resnet", {"scenario.encoder": "resnet18.a1_in1k"}, data=("flowers",)),
    # Baselines
    *(Run(MNIST, strategy) for strategy in ("er-ace", "gdumb", "si", "lwf", "agem", "vgr")),
    Run("split-mnist", "vcl", "tasks", TASKS),
    Run("permuted-mnist", "finetune", "slow", {"strategy.lr": "1e-4"}),
    *(Run("permuted-mnist", strategy) for strategy in ("ewc", "vcl", "limix")),
    # Ye and Bors (2021)
    *(Run("msfir", strategy) for strategy in ("limix", "limix-student", *RIVALS)),
    *(Run("msfirc", strategy, risk=2) for strategy in ("lgm", "curl", "mergan", "dgr")),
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
