"""What a run has found so far, and the record that it makes of that in the end."""

import platform
from importlib import metadata
from typing import Any

import torch
from pydantic import AliasChoices, Field

from ..common.models import Model
from ..evaluation import openset
from ..evaluation.exam import ExamResult
from ..evaluation.metrics import mean, stages, stream_metrics
from ..planning import provenance
from ..results.record import (
    PROTOCOL,
    ArtifactInfo,
    ClassChange,
    Cost,
    Detection,
    Divergence,
    Environment,
    Metrics,
    OpenSet,
    PluginInfo,
    Record,
    Risk,
    RoundInfo,
    Row,
)
from . import matmul
from .devices import processor
from .job import Job, describe, describe_experiences

_LIBRARIES = ("cl-bench", "avalanche-lib", "torch", "torchvision", "numpy", "scipy", "pillow")
_RECONSTRUCTION = ("mse", "ssim", "psnr")


class History(Model):
    exams: list[ExamResult] = Field(default_factory=list, validation_alias=AliasChoices("exams", "marks"))
    risks: list[Risk | None] = Field(default_factory=list)
    cost: Cost = Field(default_factory=lambda: Cost(passes=0, train_flops=0))
    privileges: list[str] = Field(default_factory=list)
    """Those that the strategy was found to take, whatever it declared."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict)
    artifacts: list[ArtifactInfo] = Field(default_factory=list)
    old_classes: dict[str, ClassChange] = Field(default_factory=dict)
    temperature: float = 1.0
    """What `predict` divides the logits by."""

    found: list[int] = Field(default_factory=list)
    """In discovery: the stream's labels, in the order in which they were first given."""
    rounds: list[RoundInfo] = Field(default_factory=list)

    def order(self, classes: int) -> list[int]:
        """The stream's label for each of the model's."""
        return self.found + sorted(set(range(classes)) - set(self.found))

    def continued(self, experiences: int) -> "History":
        """The start of a longer stream's history. Nothing was asked about the new experiences back then."""
        exams = [
            past.model_copy(
                update={"rows": {name: row + [None] * (experiences - len(row)) for name, row in past.rows.items()}}
            )
            for past in self.exams
        ]
        return History(exams=exams, cost=self.cost)


def make_record(job: Job, history: History, device: torch.device, diverged: Divergence | None = None) -> Record:
    request, scenario = job.request, job.scenario
    if history.found:
        stream = job.stream.reordered(history.order(len(scenario.classes)))
        scenario = scenario.model_copy(update={"classes": stream.classes, "experiences": describe_experiences(stream)})
    return Record(
        format=2,
        protocol=PROTOCOL,
        config_hash=job.config_hash,
        label=request.label,
        parent=job.parent,
        old_classes=history.old_classes,
        examined_on="validation" if request.tuning else "test",
        strategy=job.strategy.model_copy(
            update={"privileges": list(dict.fromkeys(job.strategy.privileges + history.privileges))}
        ),
        backbone=job.backbone,
        policy=PluginInfo(**describe(job.policy)) if job.policy else None,
        rounds=history.rounds,
        scenario=scenario,
        seed=request.seed,
        preset=request.preset,
        train=job.train.model_dump(),
        overrides=history.overrides,
        diverged=diverged,
        cost=history.cost,
        details=history.details,
        artifacts=history.artifacts,
        environment=Environment(
            versions={"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES},
            harness=provenance.hash_harness(),
            device=torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
            processor=processor(),
            threads=torch.get_num_threads(),
            matmul=matmul.kernel() if device.type == "cpu" else None,
        ),
        **(_unfinished(job) if diverged else _results(job, history)),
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
    matrix: list[Row] | None = [] if job.labelled else None
    return {
        "accuracy_matrix": matrix,
        "metrics": Metrics(),
        "by_experience": {},
        "open_set": scorers,
        "diagnostics": {},
    }


def _results(job: Job, history: History) -> dict[str, Any]:
    last = history.exams[-1].rows
    classes = [len(experience.labels) for experience in job.scenario.experiences]
    accuracy = reconstruction = None
    if "accuracy" in last:
        accuracy = [exam.rows["accuracy"] for exam in history.exams]
        overall = history.exams[-1].model_dump(include={"pooled_accuracy", "balanced_accuracy"})
        metrics = stream_metrics(accuracy, classes).model_copy(update=overall)
        if job.stream.online:
            metrics.anytime_accuracy = metrics.average_incremental_accuracy
        if history.rounds:
            metrics.old_accuracy, metrics.new_accuracy = accuracy[-1][0], mean(accuracy[-1][1:], classes[1:])
            metrics.classes_found = history.rounds[-1].found / sum(classes[1:])
    else:
        reconstruction = {measure: [exam.rows[measure] for exam in history.exams] for measure in _RECONSTRUCTION}
        metrics = Metrics(**{measure: mean(last[measure]) for measure in _RECONSTRUCTION})
    diagnostics: dict[str, Any] = {}
    for measure in ("oracle_accuracy", "validation_accuracy"):
        if measure in last:
            diagnostics |= {measure: mean(last[measure], classes), f"{measure}_by_experience": last[measure]}
    if job.request.risk is not None:
        steps = [risk and risk.model_dump() for risk in history.risks]
        diagnostics["risk"] = {"experience": job.request.risk, "by_experience": steps}
    return {
        "accuracy_matrix": accuracy,
        "reconstruction": reconstruction,
        "metrics": metrics,
        "by_experience": {
            measure: stages(
                [exam.rows.get(measure, [None] * len(row)) for exam in history.exams],
                classes if measure == "accuracy" else None,
            )
            for measure, row in last.items()
            if measure in ("accuracy", "reconstruction_loss", "mse")
        },
        "open_set": {scorer.name: _open_set(scorer, history) for scorer in job.scorer_infos},
        "diagnostics": diagnostics,
    }


def _open_set(scorer: PluginInfo, history: History) -> OpenSet:
    exams = [exam.open_set[scorer.name] for exam in history.exams]
    near = openset.average(exam.near for exam in exams if exam.near.auroc is not None)
    fields = exams[-1].model_dump() | scorer.model_dump(exclude={"name"})
    return OpenSet.model_validate(fields | {"near": near, "by_experience": exams})
