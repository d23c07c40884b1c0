"""The loop over a stream: learn, take the exam, save."""

import math
import time
import warnings
from dataclasses import replace
from typing import cast

import numpy as np
import torch

from ..calibration.calibration import Calibration
from ..common.console import say
from ..common.errors import DivergedError, UsageError, one_line
from ..common.randomness import derive, isolated
from ..data.streams import Stream
from ..encoders.usage import noticing_use
from ..evaluation import openset
from ..evaluation.answers import Answers, Choice
from ..evaluation.exam import Exam
from ..io.media import FEWEST_ROWS
from ..networks import classifier, evaluating
from ..planning.plan import under_recipe
from ..plugin.learner import Context
from ..plugin.logged_values import logging_to
from ..protocols.choice import protocol_of
from ..storage import record as records
from ..storage.checkpoint import Checkpoint, SavedContext
from .budget.memory_audit import SampleFinder
from .budget.tracker import BudgetTracker
from .calibrating import Calibrator, collapsed
from .devices import peak_rss
from .findings import collect_findings
from .history import History, make_record
from .job import Job
from .metric_logger import MetricLogger
from .normalization import normalization
from .prober import Prober
from .progress import ProgressMeter
from .recipe import OWN, departures, has_own_weights
from .reliance import columns_relied_on
from .risk_tracker import RiskTracker
from .state import moved
from .stores import REMEDY, MemoryStore
from .strategy_runner import StrategyRunner
from .widening import widened


class Trainer:
    def __init__(self, job: Job, device: torch.device, store: MemoryStore) -> None:
        self.job = job
        self._store = store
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
            drifts=stream.delay is not None if job.start is None else job.start.context.get("drifts", False),
            target_channels=stream.target_channels,
            feature_groups=stream.input_preprocessing.feature_groups,
            encoder=job.scenario.encoder if job.start is None else job.start.context.get("encoder"),
            first_samples=_first_samples(job),
            refits=bool(stream.refit) if job.start is None else job.start.context.get("refits", False),
            classes=len(stream.classes),
            make_classifier=classifier,
        )
        protocol = protocol_of(stream)
        self.runner = StrategyRunner(
            job.method, job.scorers, self.context, self.seed, job.registry, scheduled=protocol.has_boundaries
        )
        self.history = History()
        self.overrides = departures(self.runner.learner, self.runner.template, job.train, labelled=job.labelled)
        self.finder = SampleFinder([experience.train.x for experience in stream.experiences])
        risk = job.request.risk
        self._risk_tracker = None if risk is None else RiskTracker(self.runner, stream, risk - 1, self.seed)
        self._protocol = protocol(stream, self.runner, job.policy, self.seed)
        self._metric_logger = MetricLogger(store.folder)
        self._calibrator = Calibrator(self.runner, job.earlier)
        self._calibration = Calibration()

    def run(self) -> records.Record:
        self._resume(self._store.begin())
        self._store.rewind(len(self.runner.learned))
        self.history.overrides |= self.overrides
        self._note_privilege("pretrained", has_own_weights(self.runner.model, self.job.train))
        if "backbone" in self.overrides:
            self._say_backbone_unused()
        experiences = self.job.stream.experiences
        todo = range(len(self.runner.learned), len(experiences))
        sizes = [sum(len(experiences[i].train) for i in self._protocol.open_to(index)) for index in todo]
        meter, stage = ProgressMeter(sizes), self._protocol.stage
        for n, index in enumerate(todo):
            title = f"{stage} {index + 1} of {len(experiences)} ({experiences[index].name})"
            try:
                with meter.showing(title):
                    self._learn(index, meter, range(sum(sizes[:n]), sum(sizes[: n + 1])))
                    self._examine(index)
                    self._save()
            except Exception as error:
                self._store.fail(error)
                self._record_divergence(error, index, title)
                raise
            self._tell(f"{title}: {self._standing(index)}" + (f", {meter.left}" if index < todo[-1] else ""))
        return self._store.finish(self._record())

    def _note_privilege(self, privilege: str, taken: object) -> None:
        if taken and privilege not in self.history.privileges:
            self.history.privileges.append(privilege)

    def _record(self, divergence: records.Divergence | None = None) -> records.Record:
        record = make_record(self.job, self.history, self.runner.task, self.context.device, divergence)
        self._protocol.complete(record)
        return record

    def _record_divergence(self, error: Exception, index: int, title: str) -> None:
        """A seed that diverges stays on record, even if the first sign of it is an error in some other code."""
        if isinstance(error, DivergedError):
            cause = str(error)
        elif not all(parameter.isfinite().all() for parameter in self.runner.model.parameters()):
            cause = f"The weights became NaN or infinite ({one_line(error)})"
        else:
            return
        self.history.cost.parameters = sum(parameter.numel() for parameter in self.runner.model.parameters())
        step = getattr(error, "step", None) or self.runner.template.clock.train_iterations
        divergence = records.Divergence(experience=index + 1, cause=cause, step=step)
        self._store.finish(self._record(divergence))
        raise DivergedError(f"{cause} in {title}, at step {step:,}. Try a lower learning rate.") from None

    def _say_backbone_unused(self) -> None:
        name, backbone = self.runner.name, self.job.train.backbone
        message = f"{name} has a network of its own in place of train.backbone={backbone}."
        if "train.backbone" in self.job.request.options:
            warnings.warn(message, stacklevel=1)
        elif any(weight.requires_grad for weight in self.runner.model.parameters()):
            say(message)

    def _tell(self, message: str) -> None:
        say(message)
        self._store.log(message)

    def _resume(self, saved: Checkpoint | None) -> None:
        stateless, start, device = " and ".join(self.runner.stateless), self.job.start, self.context.device
        if stateless and start is not None:
            raise UsageError(
                f"Cannot continue training this model: {stateless} has no state_dict, so its state was not saved."
            )
        if saved is not None and stateless:
            self._tell(f"Starting again: {stateless} has no state_dict and load_state_dict, so it cannot resume.")
        elif saved is not None:
            self.runner.restore(moved(saved.trainee, device), self._store.folder, REMEDY)
            self.history = History.model_validate_json(saved.history)
            self._protocol.load_state_dict(moved(saved.protocol, device))
            self._tell(f"Resuming after experience {len(self.runner.learned)}.")
        elif start is not None:
            state, labels = moved(start.trainee, device), start.context["num_labels"]
            with isolated(derive(self.seed, "widen"), self.context.device), self.job.registry.active():
                state = state if labels == self.context.labels else widened(state, self.runner, labels or 0)
            self.runner.restore(state, self.job.parent, "Use the code that trained it.")
            self.history = History.model_validate_json(start.history).continued(len(self.stream.experiences))
            if start.refitted:
                self._calibrator.unlearn_kept(self.stream)
            self.history.old_classes = self._calibrator.on_kept(self.stream)

    @property
    def stream(self) -> Stream:
        return self._protocol.stream

    def _learn(self, index: int, meter: ProgressMeter, work: range) -> None:
        if self._risk_tracker is not None:
            self._risk_tracker.before_learning(index)
        start, clock, train = time.perf_counter(), self.runner.template.clock, self.context.train
        flops = self.runner.flops
        with self.job.registry.active():
            lesson = self._protocol.lesson(index)
        given, first = len(lesson.tensors[1]), clock.train_iterations
        steps, every = train.epochs * -(-given // train.batch_size), self.job.request.probe_every
        prober = Prober(self.runner, self.stream.as_of(index), index, every, self.history.probes) if every else None

        def advance(loss: torch.Tensor | float | None) -> None:
            if prober is not None:
                prober.after_step()
            self._metric_logger.stepped(clock.train_iterations, loss)
            planned = max(steps, self.runner.template.planned_steps)
            share = min(1, (clock.train_iterations - first) / planned)
            meter.effort = planned / steps
            meter.reach(work.start + len(work) * share, self._metric_logger.loss)

        self._metric_logger.begin(index, steps)
        try:
            with logging_to(self._metric_logger.logged), noticing_use() as used:
                passes = self.runner.learn(lesson, self._protocol.teach, advance)
            self._note_privilege("own_features", used)
        finally:
            self._metric_logger.flush(clock.train_iterations)
        meter.reach(work.stop)
        cost = self.history.cost
        if prober is not None:
            prober.after_experience()
            start += prober.seconds
        cost.train_seconds += time.perf_counter() - start
        cost.uncounted |= math.isinf(passes)
        cost.passes = None if cost.uncounted else max(cost.passes or 0, passes)
        cost.train_flops = None if cost.train_flops is None else cost.train_flops + self.runner.flops - flops
        self._take_stock(given)
        if self.runner.tracker.own_augmentation:
            self.history.overrides["augment"] = OWN

    def _take_stock(self, given: int) -> None:
        runner, cost = self.runner, self.history.cost
        runner.tracker.take_stock(given if self.context.past_data else self.samples_found(runner.tracker))
        runner.scorer_tracker.take_stock(self.samples_found(runner.scorer_tracker))
        stored = max((cost.stored_samples or 0) - cost.scorer_samples, runner.tracker.peak_stored)
        cost.scorer_samples = max(cost.scorer_samples, runner.scorer_tracker.peak_stored)
        cost.stored_samples = stored + cost.scorer_samples or (None if runner.may_hide_samples else 0)
        if self.context.train.memory_per_class is not None:
            classes = max(1, len({label for outline in runner.learned for label in outline.labels}))
            cost.stored_per_class = max(cost.stored_per_class or 0, stored / classes)

    def samples_found(self, tracker: BudgetTracker) -> int:
        """The training samples that the strategy, or its scorers, hold outside any `Buffer`."""
        with isolated(0, self.context.device):
            own = self.runner.holdings if tracker is self.runner.tracker else []
            return self.finder.count([tracker.parts, own])

    def _examine(self, index: int) -> None:
        last = index == len(self.job.stream.experiences) - 1
        start = time.perf_counter()

        def answer(x: torch.Tensor, task: torch.Tensor, keep: Choice | None) -> Answers:
            with noticing_use() as used:
                answers = self.runner.answer(x, task, keep, by_component=last and self._protocol.knows_components)
            self._note_privilege("own_features", used)
            return answers

        runner, device = self.runner, self.context.device
        answerable = self._protocol.answerable(index)
        exam = runner.task.exam(self.stream.as_of(index), index, answerable, scored=bool(runner.scorers))
        self.history.exams.append(exam.run(answer, derive(self.seed, "pool", index)))
        with isolated(derive(self.seed, "loss", index), device), evaluating(runner.model), torch.no_grad():
            self.history.exams[-1].rows |= exam.diagnose(runner.model, device)
        self.history.cost.eval_seconds += time.perf_counter() - start
        if exam.sheet is not None and not self.job.is_private:
            sheet = replace(exam.sheet, classes=np.array(self._protocol.order), ahead=self._protocol.answered_ahead)
            self._store.keep_answers(index, sheet)
        if self._risk_tracker is not None:
            self.history.risks.append(self._risk_tracker.after_exam(self.history.exams[-1]))
        if last:
            self._conclude(exam)

    def _conclude(self, exam: Exam) -> None:
        """Collect what the record needs from the live learner, so that the last checkpoint has it all."""
        runner, history = self.runner, self.history
        self._calibrate(exam)
        with isolated(derive(self.seed, "conclude"), self.context.device), torch.no_grad():
            collect_findings(runner, exam, self.job.stream, history, self._store.folder)
        history.cost.parameters = sum(parameter.numel() for parameter in runner.model.parameters())
        history.cost.state_bytes = runner.state_bytes
        if self.context.past_data and history.cost.state_bytes is not None:
            history.cost.state_bytes += sum(experience.train.x.nbytes for experience in self.job.stream.experiences)
        if self.stream.keep_validation or not self.job.is_private:  # a benchmark's samples are public
            self._store.keep_validation(self.stream)
            history.kept_validation = sum(len(experience.validation) for experience in self.stream.experiences)
        if exam.scores:
            openset.warn_if_too_few(len(next(iter(self._calibration.scores.values()))))

    def _calibrate(self, exam: Exam) -> None:
        """A benchmark's model keeps the thresholds of its exam."""
        stream, history, calibrator = self.stream, self.history, self._calibrator
        if not self.job.is_private or stream.task_labels or not self.job.labelled:
            scores = {name: parts["validation"] for name, parts in exam.scores.items()}
            self._calibration = Calibration(scores=scores, usual=exam.usual_scores, temperature=exam.temperature)
            return
        if self.job.earlier is None:
            history.relies_on = columns_relied_on(self.runner, stream)
        on_real_samples = calibrator.old_classes(stream, history.old_classes)
        calibrator.learn_the_rest(stream)
        draws = calibrator.on_draws(stream)
        history.old_classes = collapsed(stream, draws) | on_real_samples
        calibration = self._calibration = calibrator.calibration(stream, draws)
        history.saved_accuracy = calibrator.measure(stream, calibration, exam, history.exams[-1])
        history.calibration, history.refitted = calibration.summary(), calibrator.refitted or 0
        history.small_classes = [stream.classes[i] for i, size in calibration.sizes.items() if size < FEWEST_ROWS]

    def _save(self) -> None:
        cost, context, stream = self.history.cost, self.context, self.job.stream
        cost.steps = self.runner.template.clock.train_iterations
        cost.peak_rss_bytes = max(cost.peak_rss_bytes or 0, peak_rss() or 0) or None
        content = Checkpoint(
            config_hash=self.job.config_hash,
            seed=self.seed,
            context=cast(SavedContext, {key: getattr(context, key) for key in SavedContext.__annotations__}),
            preprocessing=stream.input_preprocessing.to_dict(),
            trainee=self.runner.state_dict(),
            protocol=self._protocol.state_dict(),
            history=self.history.model_dump_json(),
            refitted=self._calibrator.refitted is not None,
            calibration=self._calibration.to_dict(),
            before_learn=self.job.earlier.to_undo if self.job.earlier else None,
        )
        self._store.save(content)

    def _standing(self, index: int) -> str:
        labels = [experience.labels for experience in self.job.stream.experiences]
        return self._protocol.standing() or self.runner.task.standing(self.history.exams[-1], index, labels)


def _first_samples(job: Job) -> int | None:
    if job.start is not None:
        return job.start.context.get("first_samples")
    return len(job.stream.experiences[0].train) if protocol_of(job.stream).has_boundaries else None
