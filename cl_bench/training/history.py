"""What a run has found so far, and the record that it makes of that in the end."""

import platform
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import torch
from pydantic import Field

from ..common.models import Model
from ..evaluation import openset
from ..evaluation.exam import ExamResult
from ..evaluation.metrics import mean, stages
from ..plugin import provenance
from ..protocols.tasks import Task
from ..storage.record import (
    FORMAT,
    PROTOCOL,
    ArtifactInfo,
    CalibrationInfo,
    ClassChange,
    Cost,
    Detection,
    Divergence,
    Environment,
    OpenSet,
    OpenSetExam,
    PluginInfo,
    Probe,
    Record,
    Risk,
)
from . import matmul
from .devices import processor
from .job import Job, describe

_LIBRARIES = ("cl-bench", "avalanche-lib", "torch", "torchvision", "numpy", "scipy", "pillow")


class History(Model):
    exams: list[ExamResult] = Field(default_factory=list)
    risks: list[Risk | None] = Field(default_factory=list)
    probes: list[Probe] = Field(default_factory=list)
    cost: Cost = Field(default_factory=lambda: Cost(passes=0, train_flops=0))
    privileges: list[str] = Field(default_factory=list)
    """Those that the strategy was found to take, whatever it declared."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict)
    artifacts: list[ArtifactInfo] = Field(default_factory=list)
    old_classes: dict[str, ClassChange] = Field(default_factory=dict)
    refitted: int = 0
    kept_validation: int = 0
    small_classes: list[str] = Field(default_factory=list)
    calibration: CalibrationInfo | None = None
    saved_accuracy: float | None = None
    relies_on: dict[str, float] = Field(default_factory=dict)

    def continued(self, experiences: int) -> "History":
        """The start of a longer stream's history. Nothing was asked about the new experiences back then."""
        exams = [
            past.model_copy(
                update={"rows": {name: row + [None] * (experiences - len(row)) for name, row in past.rows.items()}}
            )
            for past in self.exams
        ]
        return History(exams=exams, cost=self.cost)


def make_record(
    job: Job, history: History, task: Task, device: torch.device, diverged: Divergence | None = None
) -> Record:
    request = job.request
    labels = [experience.labels for experience in job.scenario.experiences]
    return Record(
        format=FORMAT,
        protocol=PROTOCOL,
        config_hash=job.config_hash,
        label=request.label,
        parent=job.parent,
        old_classes=history.old_classes,
        incoming=job.earlier.incoming if job.earlier else None,
        calibration=history.calibration,
        relies_on=history.relies_on,
        saved_accuracy=history.saved_accuracy,
        refitted=history.refitted,
        kept_validation=history.kept_validation,
        small_classes=history.small_classes,
        changes=job.changes,
        examined_on="validation" if request.tuning else "test",
        strategy=job.strategy.model_copy(
            update={"privileges": list(dict.fromkeys(job.strategy.privileges + history.privileges))}
        ),
        backbone=job.backbone,
        policy=PluginInfo(**describe(job.policy)) if job.policy else None,
        scenario=job.scenario,
        seed=request.seed,
        preset=request.preset,
        train=job.train.model_dump(),
        overrides=history.overrides,
        diverged=diverged,
        probes=history.probes,
        probe_every=request.probe_every,
        cost=history.cost,
        details=history.details,
        artifacts=history.artifacts,
        environment=Environment(
            versions={"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES},
            harness=provenance.hash_harness(),
            device=torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            processor=processor(),
            threads=torch.get_num_threads(),
            matmul=matmul.kernel() if device.type == "cpu" else None,
            plugin_files=[file.name for file in job.registry.files],
        ),
        **task.results([] if diverged else history.exams, labels),
        **(_unfinished(job) if diverged else _results(job, history, labels)),
    )


def _unfinished(job: Job) -> dict[str, Any]:
    scorers = {
        scorer.name: OpenSet(
            **scorer.model_dump(exclude={"name"}),
            threshold=None,
            false_rejects=None,
            near=Detection(),
            by_source={},
            by_experience=[],
        )
        for scorer in job.scorer_infos
    }
    return {"by_experience": {}, "open_set": scorers, "diagnostics": {}}


def _results(job: Job, history: History, labels: list[list[int]]) -> dict[str, Any]:
    results = summarise(history.exams, job.scorer_infos, labels)
    if job.request.risk is not None:
        steps = [risk and risk.model_dump() for risk in history.risks]
        results["diagnostics"]["risk"] = {"experience": job.request.risk, "by_experience": steps}
    return results


def summarise(exams: Sequence[ExamResult], scorers: Sequence[PluginInfo], labels: list[list[int]]) -> dict[str, Any]:
    """The fields of a record that follow from its exams, whatever the task."""
    last, classes = exams[-1].rows, [len(own) for own in labels]
    diagnostics: dict[str, Any] = {}
    for measure in ("oracle_accuracy", "validation_accuracy"):
        if measure in last:
            diagnostics |= {measure: mean(last[measure], classes), f"{measure}_by_experience": last[measure]}
    along = {
        measure: stages([exam.rows.get(measure, [None] * len(row)) for exam in exams])
        for measure, row in last.items()
        if measure in ("accuracy", "reconstruction_loss", "mse")
    }
    for t, stage in enumerate(along.get("accuracy", ())):
        stage.all = exams[t].accuracy(labels[: t + 1])
    return {
        "by_experience": along,
        "open_set": {one.name: _open_set(one, [exam.open_set[one.name] for exam in exams]) for one in scorers},
        "diagnostics": diagnostics,
    }


def _open_set(scorer: PluginInfo, exams: list[OpenSetExam]) -> OpenSet:
    near = openset.average(exam.near for exam in exams if exam.near.auroc is not None)
    fields = exams[-1].model_dump() | scorer.model_dump(exclude={"name"})
    return OpenSet.model_validate(fields | {"near": near, "by_experience": exams})
