"""The checks for a strategy or a scorer."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..data.arrays import concatenate
from ..evaluation.answers import Answers
from ..planning.plan import Request, resolve
from ..plugin.registry import Registry
from ..plugin.specs import Scorer, Strategy
from ..storage import checkpoint
from ..storage.run_folder import CHECKPOINT
from ..training import state
from ..training.job import prepare
from ..training.stores import FolderStore
from ..training.strategy_runner import StrategyRunner
from ..training.trainer import Trainer
from . import bench
from .findings import Finding, attempt

CPU = torch.device("cpu")


class _StopError(Exception):
    pass


class _Interrupted(Trainer):
    def _learn(self, index: int, *arguments: Any) -> None:
        if index == len(self.job.stream.experiences) - 1:
            raise _StopError
        super()._learn(index, *arguments)


class _Trial:
    def __init__(self, request: Request, registry: Registry) -> None:
        self.job = prepare(resolve(request, registry))
        tests = [experience.test for experience in self.job.stream.experiences]
        self.x = torch.from_numpy(concatenate(tests).x)
        ids = [torch.full((len(test),), i * self.job.stream.task_labels) for i, test in enumerate(tests)]
        self.task = torch.cat(ids)

    def _training(self, name: str, kind: type[Trainer] = Trainer) -> Trainer:
        job = replace(self.job, request=replace(self.job.request, out=self.job.request.out / name))
        job.folder.mkdir(parents=True, exist_ok=True)
        return kind(job, CPU, FolderStore(job))

    def _differs(self, other: Trainer) -> bool:
        """In the marks or in what was saved."""
        saved = [checkpoint.load(run.job.folder / CHECKPOINT, "") for run in (self.first, other)]
        compared = [[content["trainee"]["model"], content["calibration"]] for content in saved]
        return self.first.history.exams != other.history.exams or not _equal(*compared)

    def runs(self) -> None:
        self.first = self._training("first")
        self.record = self.first.run()

    def repeats(self) -> str | None:
        second = self._training("second")
        second.run()
        if not self._differs(second):
            return None
        return (
            "Two runs with one seed differ. Draw random numbers from torch, numpy.random or random, which are seeded, "
            "not from an unseeded generator or the clock, and make all state inside build."
        )

    def resumes(self) -> str | None:
        try:
            self._training("resumed", _Interrupted).run()
        except _StopError:
            resumed = self._training("resumed")
            resumed.run()
        if not self._differs(resumed):
            return None
        return (
            "A resumed run differs from an unbroken one. Put all that is carried from one experience to the next in "
            "state_dict, and restore it in load_state_dict."
        )

    def keeps_the_budget(self) -> str | None:
        if not self.record.overspent:
            return None
        return f"It would not be ranked: {', and '.join(self.record.overspent)}. Keep to the values in context.train."

    def declares_samples(self) -> str | None:
        for tracker in (self.first.runner.tracker, self.first.runner.scorer_tracker):
            found = self.first.samples_found(tracker)
            if found and found + tracker.buffered > tracker.declared:
                return (
                    f"It keeps {found + tracker.buffered} training samples and declares {tracker.declared}. Count them "
                    "in stored_samples, or let them go. A slice keeps its source alive: copy it, or use a Buffer."
                )
        return None

    def keeps_still(self) -> str | None:
        runner = self.first.runner

        def snapshot() -> Any:
            saved = runner.state_dict()
            return copy.deepcopy([saved["model"], saved["plugins"], saved["scorers"]])

        before = snapshot()
        runner.answer(self.x, self.task)
        if _equal(before, snapshot()):
            return None
        return (
            "Its weights or state change during the exam. Update nothing in eval callbacks, in score or in eval mode."
        )

    def ignores_the_batch(self) -> str | None:
        runner = self.first.runner
        together = runner.answer(self.x, self.task)
        groups = [torch.tensor([0]), torch.tensor([len(self.x) - 1]), torch.arange(len(self.x)).flip(0)[::3]]
        if all(_close(together[group], runner.answer(self.x[group], self.task[group])) for group in groups):
            return None
        return (
            "Its answer to a sample depends on the rest of the batch. Use no statistics of the batch outside "
            "training and, if it samples, draw fixed noise that the whole batch shares."
        )


def examine(spec: Strategy[Any] | Scorer[Any], request: Request, registry: Registry) -> Iterator[Finding]:
    """A strategy that can do both is tried with labels and without."""
    if isinstance(spec, Scorer):
        yield from _examine(replace(request, scorers=[spec]), registry)
        return
    classifies = "labels" in spec.needs or "classify" in (spec.offers or ())
    both = classifies and "labels" not in spec.needs and "reconstruct" in (spec.offers or ())
    for labels in (True, False) if both else (classifies,):
        scenario = bench.scenario(labels=labels, task_labels="task_id" in spec.needs)
        for finding in _examine(replace(request, strategy=spec, scenario=scenario), registry):
            yield replace(finding, check=f"{finding.check}, without labels") if both and not labels else finding


def _examine(request: Request, registry: Registry) -> Iterator[Finding]:
    trial = _Trial(request, registry)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the kit's own few samples
        findings = [attempt("runs", trial.runs)]
        if findings[0].status == "ok":
            findings += _after_a_run(trial, trial.first.runner)
    yield from findings


def _after_a_run(trial: _Trial, runner: StrategyRunner) -> Iterator[Finding]:
    repeats = attempt("repeats under one seed", trial.repeats)
    yield repeats
    if runner.stateless:
        advice = f"Give {' and '.join(runner.stateless)} state_dict and load_state_dict, or stopped runs start again."
        yield Finding("resumes", "warning", advice)
    elif repeats.status != "ok":
        yield Finding("resumes", "warning", "This cannot be checked until it repeats under one seed.")
    else:
        yield attempt("resumes", trial.resumes)
    yield attempt("keeps to the budget", trial.keeps_the_budget)
    yield attempt("declares the samples that it keeps", trial.declares_samples)
    yield attempt("does not change in the exam", trial.keeps_still)
    yield attempt("answers the same in any batch", trial.ignores_the_batch)


def _equal(first: object, second: object) -> bool:
    ours, theirs = list(state.leaves(first)), list(state.leaves(second))
    return len(ours) == len(theirs) and all(
        torch.equal(a, b) if isinstance(a, Tensor) and isinstance(b, Tensor) else a == b
        for a, b in zip(ours, theirs, strict=True)
    )


def _close(first: Answers, second: Answers) -> bool:
    """Equal but for rounding, which depends on the size of the batch."""
    pairs = [(first.output, second.output), *((first.scores[name], second.scores[name]) for name in first.scores)]
    return all(torch.allclose(a, b, rtol=2e-3, atol=2e-3) for a, b in pairs)
