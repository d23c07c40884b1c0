"""The loop over a stream: learn, take the exam, save."""

import dataclasses
import time
import traceback
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from ..common.console import say
from ..common.errors import DivergedError, UsageError, one_line
from ..common.files import write_text
from ..common.randomness import derive, isolated
from ..data.preprocessing import Preprocessing
from ..data.streams import Stream
from ..evaluation import openset
from ..evaluation.answers import Answers, Choice
from ..evaluation.exam import Exam
from ..evaluation.metrics import mean
from ..evaluation.reconstruction import reconstruction_losses
from ..interface.learner import Context, Reconstructs
from ..methods.curves import logging_to
from ..networks import classifier, evaluating
from ..planning.plan import under_recipe
from ..results import curves
from ..results import record as records
from ..results.artifacts import save_arrays, save_artifact
from . import checkpoint, held_out
from .agent import Agent
from .checkpoint import save_validation
from .devices import peak_rss
from .folder import CHECKPOINT, begin, log, note_failure
from .history import History, make_record
from .job import Job
from .kept import SampleFinder
from .ledger import Ledger
from .lessons import Discovered, Lessons
from .normalization import normalization
from .progress import Meter
from .recipe import departures, has_own_weights
from .risk_tracker import RiskTracker
from .tracing import Tracer


class Training:
    def __init__(self, job: Job, device: torch.device) -> None:
        self.job = job
        self.folder = job.folder
        self.seed = job.request.seed
        stream = job.stream
        self.context = Context(
            input_shape=stream.input_shape,
            num_labels=len(stream.classes) + stream.spare_labels if job.labelled else None,
            train=under_recipe(job.method, job.train)[1],
            device=device,
            task_labels=stream.task_labels,
            past_data="past_data" in job.strategy.privileges,
            normalization=normalization(job),
            online=stream.online,
            target_channels=stream.target_channels,
            make_classifier=classifier,
        )
        self.agent = Agent(job.method, job.scorers, self.context, self.seed, job.registry)
        self.history = History()
        self.overrides = departures(
            self.agent.learner, self.agent.template, job.train, labelled=job.labelled, online=stream.online
        )
        self.finder = SampleFinder([experience.train.x for experience in stream.experiences])
        risk = job.request.risk
        self._risk_tracker = None if risk is None else RiskTracker(self.agent, stream, risk - 1, self.seed)
        self._lessons = (Discovered if job.policy else Lessons)(job, self.agent)
        self._tracer = Tracer(self.folder)

    def run(self) -> records.Record:
        begin(self.folder, self.job.request)
        self._resume()
        curves.rewind(self.folder, len(self.agent.learned))
        self.history.overrides = self.overrides
        self.history.privileges = ["pretrained"] * has_own_weights(self.agent.model, self.job.train)
        if "backbone" in self.overrides:
            self._say_backbone_unused()
        experiences = self.job.stream.experiences
        todo = range(len(self.agent.learned), len(experiences))
        sizes = [sum(len(experiences[i].train) for i in self._lessons.open_to(index)) for index in todo]
        meter, stage = Meter(sizes), "exam" if self.context.online else "experience"
        for n, index in enumerate(todo):
            title = f"{stage} {index + 1} of {len(experiences)} ({experiences[index].name})"
            try:
                with meter.showing(title):
                    self._learn(index, meter, range(sum(sizes[:n]), sum(sizes[: n + 1])))
                    self._save(self._examine(index))
            except Exception as error:
                with suppress(UsageError):  # the disk may be what failed
                    log(self.folder, traceback.format_exc())
                note_failure(self.folder, self.job.request, one_line(error))
                self._record_divergence(error, index, title)
                raise
            self._tell(f"{title}: {self._standing(index)}" + (f", {meter.left}" if index < todo[-1] else ""))
        write_text(self.folder / records.FILE, make_record(self.job, self.history, self.context.device).to_json())
        (self.folder / records.DIVERGED_FILE).unlink(missing_ok=True)
        return records.read_record(self.folder)

    def _record_divergence(self, error: Exception, index: int, title: str) -> None:
        """A seed that diverges stays on record, even if the first sign of it is an error in some other code."""
        if isinstance(error, DivergedError):
            cause = str(error)
        elif not all(parameter.isfinite().all() for parameter in self.agent.model.parameters()):
            cause = f"The weights became NaN or infinite ({one_line(error)})"
        else:
            return
        self.history.cost.parameters = sum(parameter.numel() for parameter in self.agent.model.parameters())
        step = getattr(error, "step", None) or self.agent.template.clock.train_iterations
        divergence = records.Divergence(experience=index + 1, cause=cause, step=step)
        record = make_record(self.job, self.history, self.context.device, divergence)
        write_text(self.folder / records.DIVERGED_FILE, record.to_json())
        raise DivergedError(f"{cause} in {title}, at step {step:,}. Try a lower learning rate.") from None

    def _say_backbone_unused(self) -> None:
        name, backbone = self.agent.name, self.job.train.backbone
        message = f"{name} has a network of its own in place of train.backbone={backbone}."
        if "train.backbone" in self.job.request.options:
            warnings.warn(message, stacklevel=1)
        elif any(weight.requires_grad for weight in self.agent.model.parameters()):
            say(message)

    def _tell(self, message: str) -> None:
        say(message)
        log(self.folder, message)

    def _resume(self) -> None:
        path, remedy = self.folder / CHECKPOINT, "Delete it to start this run again."
        stateless = " and ".join(self.agent.stateless)
        if stateless and self.job.start is not None:
            raise UsageError(f"This model cannot learn on: {stateless} has no state_dict, so its state was not saved.")
        if path.exists():
            saved = checkpoint.load(path, remedy, self.context.device)
            if (saved["config_hash"], saved["seed"]) != (self.job.config_hash, self.seed):
                raise UsageError(f"The checkpoint {path} belongs to another run. {remedy}")
            if stateless:
                self._tell(f"Starting again: {stateless} has no state_dict and load_state_dict, so it cannot resume.")
                return
            self.agent.restore(saved["trainee"], self.folder, remedy)
            self.history = History.model_validate_json(saved["history"])
            self._lessons.resume(self.history, saved.get("guesses", []))
            self._tell(f"Resuming after experience {len(self.agent.learned)}.")
        elif self.job.start is not None:
            self.agent.restore(self.job.start["trainee"], self.job.parent, "Use the code that trained it.")
            history = History.model_validate_json(self.job.start["history"])
            self.history = history.continued(len(self.job.stream.experiences))
            self.history.old_classes = {
                name: records.ClassChange(samples=samples, before=accuracy)
                for name, (samples, accuracy) in self._old_classes().items()
            }

    def _old_classes(self) -> dict[str, tuple[int, float]]:
        stream = self.job.stream
        past = [experience for experience in stream.experiences if not len(experience.train)]
        return {stream.classes[label]: found for label, found in held_out.accuracy_by_class(self.agent, past).items()}

    @property
    def stream(self) -> Stream:
        return self._lessons.stream

    def _learn(self, index: int, meter: Meter, work: range) -> None:
        if self._risk_tracker is not None:
            self._risk_tracker.before_learning(index)
        start, clock, train = time.perf_counter(), self.agent.template.clock, self.context.train
        with self.job.registry.active():
            lesson = self._lessons.next(index, self.history)
        given, first = len(lesson.tensors[1]), clock.train_iterations
        steps = train.epochs * -(-given // train.batch_size)

        def advance(loss: torch.Tensor | None) -> None:
            self._tracer.stepped(clock.train_iterations, loss)
            meter.reach(work.start + len(work) * min(1, (clock.train_iterations - first) / steps), self._tracer.loss)

        self._tracer.begin(index, steps)
        try:
            with logging_to(self._tracer.logged):
                passes, flops = self.agent.learn(lesson.tensors, lesson.outline, advance, lesson.validation)
        finally:
            self._tracer.flush(clock.train_iterations)
        meter.reach(work.stop)
        cost = self.history.cost
        cost.train_seconds += time.perf_counter() - start
        cost.passes = max(cost.passes or 0, passes)
        cost.train_flops = None if cost.train_flops is None else cost.train_flops + flops + lesson.flops
        self._take_stock(given)

    def _take_stock(self, given: int) -> None:
        agent, cost = self.agent, self.history.cost
        agent.ledger.take_stock(given if self.context.past_data else self.samples_found(agent.ledger))
        agent.scorer_ledger.take_stock(self.samples_found(agent.scorer_ledger))
        stored = max((cost.stored_samples or 0) - cost.scorer_samples, agent.ledger.peak_stored)
        cost.scorer_samples = max(cost.scorer_samples, agent.scorer_ledger.peak_stored)
        cost.stored_samples = stored + cost.scorer_samples or (None if agent.may_hide_samples else 0)
        if self.context.train.memory_per_class is not None:
            classes = max(1, len({label for outline in agent.learned for label in outline.labels}))
            cost.stored_per_class = max(cost.stored_per_class or 0, stored / classes)

    def samples_found(self, ledger: Ledger) -> int:
        """The training samples that the strategy, or its scorers, hold outside any `Buffer`."""
        with isolated(0, self.context.device):
            return self.finder.count(
                [ledger.parts, [self.agent.model, self.agent.learner] * (ledger is self.agent.ledger)]
            )

    def _examine(self, index: int) -> Exam:
        last = index == len(self.job.stream.experiences) - 1
        start = time.perf_counter()

        def answer(x: torch.Tensor, task: torch.Tensor, keep: Choice | None) -> Answers:
            return self.agent.answer(x, task, keep, by_component=last and not self.job.policy)

        labels, scored = self.context.num_labels is not None, bool(self.agent.scorers)
        taught = self.agent.taught if self.job.policy else ()
        exam = Exam(self.stream.as_of(index), index, labels=labels, scored=scored, taught=taught, last=last)
        self.history.exams.append(exam.run(answer, derive(self.seed, "pool", index)))
        if labels and isinstance(self.agent.model, Reconstructs):
            self.history.exams[-1].rows["reconstruction_loss"] = self._reconstruction_losses(index)
        self.history.cost.eval_seconds += time.perf_counter() - start
        if self._risk_tracker is not None:
            self.history.risks.append(self._risk_tracker.after_exam(self.history.exams[-1]))
        if last:
            self._conclude(exam)
        return exam

    @torch.no_grad()
    def _reconstruction_losses(self, index: int) -> records.Row:
        model, device, experiences = self.agent.model, self.context.device, self.job.stream.experiences
        assert isinstance(model, Reconstructs)
        with isolated(derive(self.seed, "loss", index), device), evaluating(self.agent.model):
            row = reconstruction_losses(experiences[: index + 1], lambda x: model.reconstruct(x.to(device)).cpu())
        return row + [None] * (len(experiences) - len(row))

    def _conclude(self, exam: Exam) -> None:
        """Collect what the record needs from the live learner, so that the last checkpoint has it all."""
        agent, history = self.agent, self.history
        with isolated(derive(self.seed, "conclude"), self.context.device), torch.no_grad():
            agent.model.eval()
            for plugin in agent.plugins:
                history.details |= _as_json(getattr(plugin, "details", dict)())
            for plugin in (*agent.plugins, *(scorer.scorer for scorer in agent.scorers)):
                for artifact in getattr(plugin, "artifacts", tuple)():
                    history.artifacts.append(save_artifact(self.folder, len(history.artifacts), artifact))
        if exam.reconstructions is not None:
            history.artifacts.append(save_artifact(self.folder, len(history.artifacts), exam.reconstructions))
        for scorer in agent.scorers:
            scores = exam.scores[scorer.name]
            for kind, arrays in (("scores", scores), ("probabilities", scorer.probabilities(scores))):
                if arrays:
                    saved = save_arrays(self.folder, len(history.artifacts), scorer.name, kind, "", arrays)
                    history.artifacts.append(saved)
        history.cost.parameters = sum(parameter.numel() for parameter in agent.model.parameters())
        history.cost.state_bytes = agent.state_bytes
        if self.context.past_data and history.cost.state_bytes is not None:
            history.cost.state_bytes += sum(experience.train.x.nbytes for experience in self.job.stream.experiences)
        save_validation(self.folder, self.stream)
        history.temperature = exam.temperature
        for name, (_, accuracy) in self._old_classes().items() if history.old_classes else ():
            history.old_classes[name].after = accuracy
        if exam.scores:
            openset.warn_if_too_few(sum(len(experience.validation) for experience in self.job.stream.experiences))

    def _save(self, exam: Exam) -> None:
        cost, context, stream = self.history.cost, self.context, self.job.stream
        medium = "vector" if len(stream.input_shape) == 1 else stream.medium
        cost.steps = self.agent.template.clock.train_iterations
        cost.peak_rss_bytes = max(cost.peak_rss_bytes or 0, peak_rss() or 0) or None
        content = {
            "config_hash": self.job.config_hash,
            "seed": self.seed,
            "context": {
                key: getattr(context, key)
                for key in ("input_shape", "num_labels", "task_labels", "normalization", "online")
            },
            "preprocessing": dataclasses.asdict(stream.preprocessing or Preprocessing(medium, stream.input_shape)),
            "trainee": self.agent.state_dict(),
            "guesses": self._lessons.state,
            "history": self.history.model_dump_json(),
            "calibration": {name: torch.from_numpy(scores["validation"]) for name, scores in exam.scores.items()},
        }
        checkpoint.save(self.folder / CHECKPOINT, content)

    def _standing(self, index: int) -> str:
        rows = self.history.exams[-1].rows
        if "mse" in rows:
            return f"squared error {mean(rows['mse'][: index + 1]):.2f} so far"
        accuracy = mean(rows["accuracy"][: index + 1], [len(e.labels) for e in self.job.stream.experiences])
        return (
            f"accuracy {rows['accuracy'][index]:.1%} on it" if accuracy is None else f"accuracy {accuracy:.1%} so far"
        )


def _as_json(value: Any) -> Any:
    """A plugin's details as plain values. What is not a finite number is undefined."""
    if isinstance(value, torch.Tensor | np.ndarray | np.generic):
        return _as_json(value.tolist())
    if isinstance(value, dict):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(part) for part in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
