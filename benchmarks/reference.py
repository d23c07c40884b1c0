"""The runs behind docs/results.md. `python benchmarks/reference.py [NAME]...` repeats them, and stores the records."""

import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import cl_bench
from cl_bench.data.cache import data_dir

RECORDS = Path(__file__).parent / "records"

ALL_SCORERS = ("evt", "openmax", "mahalanobis", "msp", "entropy", "reconstruction")
PAPER_EVT = {"scorer.evt.reconstruction": "false", "scorer.evt.old_classes": "replay"}
TASKS = {"scenario.task_labels": "true"}


@dataclass(frozen=True)
class Run:
    strategy: str
    scenario: str
    options: dict[str, str] = field(default_factory=dict)
    scorers: tuple[str, ...] | None = None
    data: tuple[str, ...] = ()
    """Folders within the data folder."""
    seeds: int = 3


RUNS = {
    "limix": Run("limix", "msfirc"),
    "limix-paper-reuse": Run("limix", "msfirc", {"strategy.reuse": "replay", "strategy.router": "elbo"}, seeds=1),
    "limix-trunk": Run("limix", "msfirc", {"strategy.shared_trunk": "true"}, seeds=1),
    "finetune-msfirc": Run("finetune", "msfirc", seeds=1),
    "joint-msfirc": Run("joint", "msfirc", seeds=1),
    "openvae": Run("openvae", "open-world-mnist", scorers=ALL_SCORERS),
    "openvae-latent": Run("openvae", "open-world-mnist", {"scorer.evt.reconstruction": "false"}, ("evt",), seeds=1),
    "openvae-cone": Run("openvae", "open-world-mnist", {"strategy.sampler": "cone", **PAPER_EVT}, ("evt",)),
    "supervised-vae": Run("supervised-vae", "split-mnist"),
    "openvae-fashion": Run("openvae", "open-world-fashion"),
    "openvae-once": Run("openvae", "open-world-mnist", {"scenario.experiences": "1"}),
    "patch-lda": Run("patch-lda", "open-world-mnist"),
    "patch-lda-fashion": Run("patch-lda", "open-world-fashion"),
    "patch-lda-flowers": Run(
        "patch-lda", "split", {"scenario.encoder": "resnet18.a1_in1k"}, data=("flowers",), seeds=1
    ),
    **{name: Run(name, "split-mnist") for name in ("finetune", "joint", "ewc", "dgr", "replay", "er-ace", "gdumb")},
    **{name: Run(name, "split-mnist", seeds=1) for name in ("si", "lwf", "agem")},
    "vcl-tasks": Run("vcl", "split-mnist", TASKS),
    "vcl-tasks-exact": Run("vcl", "split-mnist", {**TASKS, "strategy.stiffness": "1"}, seeds=1),
    "finetune-permuted": Run("finetune", "permuted-mnist", {"strategy.lr": "1e-4"}),
    "ewc-permuted": Run("ewc", "permuted-mnist"),
    "vcl-permuted": Run("vcl", "permuted-mnist"),
}


def main(names: list[str]) -> None:
    for name, _, only in (name.partition(":") for name in names or RUNS):
        run = RUNS[name]
        for seed in [int(only)] if only else range(run.seeds):
            data = [data_dir() / folder for folder in run.data]
            record = cl_bench.run(
                run.strategy, run.scenario, seed=seed, options=run.options, scorers=run.scorers, data=data, threads=1
            )
            (RECORDS / name / f"seed{seed}").mkdir(parents=True, exist_ok=True)
            shutil.copy(record.path, RECORDS / name / f"seed{seed}")
            print(name, seed, record.metrics.final_accuracy or record.metrics.mse, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
