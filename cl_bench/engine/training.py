"""The loop over a stream: learn, sit the exam, save."""

import dataclasses
import time
import traceback
from typing import Any

import numpy as np
import torch

from ..console import say
from ..data.preprocessing import Preprocessing
from ..data.tensors import Batch
from ..errors import RunError, UsageError
from ..evaluation import openset
from ..evaluation.exam import Answers, Exam
from ..evaluation.metrics import mean
from ..evaluation.reconstruction import reconstruction_losses
from ..files import write_text
from ..learner import Context, Reconstructs
from ..networks import evaluating
from ..results import record as records
from ..results.artifacts import save_arrays, save_artifact
from . import checkpoint
from .analysis import Follower
from .devices import peak_rss
from .folder import log
from .history import History, make_record
from .progress import Meter
from .randomness import derive, isolated
from .runner import Job
from .saved import save_validation
from .template import DivergedError
from .trainee import Lesson, Trainee


class Training:
    def __init__(self, job: Job, device: torch.device) -> None:
        self.job = job
        self.folder = job.folder
        self.seed = job.request.seed
        stream = job.stream
        self.context = Context(
            input_shape=stream.input_shape,
            num_labels=len(stream.classes) + stream.spare_labels if job.labelled else None,
            train=job.train,
            device=device,
            task_labels=stream.task_labels,
            past_data="past_data" in job.strategy.privileges,
        )
        self.trainee = Trainee(job.method, job.scorers, self.context, self.seed, job.registry)
        self.history = History()
        risk = job.request.risk
        self._follower = None if risk is None else Follower(self.trainee, stream, risk - 1, self.seed)
        self._train_stream = stream.benchmark().train_stream

    def run(self) -> records.Record:
        self._resume()
        experiences = self.job.stream.experiences
        todo = range(len(self.trainee.lessons), len(experiences))
        sizes = [sum(len(experiences[i].train) for i in self._open_to(index)) for index in todo]
        meter = Meter(sizes)
        try:
            for n, index in enumerate(todo):
                title = f"experience {index + 1} of {len(experiences)} ({experiences[index].name})"
                with meter.showing(title):
                    self._learn(index, title, meter, range(sum(sizes[:n]), sum(sizes[: n + 1])))
                    self._save(self._examine(index))
                self._tell(f"{title}: {self._standing(index)}" + (f", {meter.left}" if index < todo[-1] else ""))
        except Exception:
            log(self.folder, traceback.format_exc())
            raise
        write_text(self.folder / records.FILE, make_record(self.job, self.history, self.context.device).to_json())
        return records.read_record(self.folder)

    def _tell(self, message: str) -> None:
        say(message)
        log(self.folder, message)

    def _resume(self) -> None:
        path, remedy = self.folder / checkpoint.FILE, "Delete it to start this run again."
        stateless = " and ".join(self.trainee.stateless)
        if stateless and self.job.start is not None:
            raise UsageError(f"This model cannot learn on: {stateless} has no state_dict, so its state was not saved.")
        if path.exists():
            saved = checkpoint.load(path, remedy, self.context.device)
            if (saved["config_hash"], saved["seed"]) != (self.job.config_hash, self.seed):
                raise UsageError(f"The checkpoint {path} belongs to another run. {remedy}")
            if stateless:
                self._tell(f"Starting again: {stateless} has no state_dict and load_state_dict, so it cannot resume.")
                return
            self.trainee.restore(saved["trainee"], self.folder, remedy)
            self.history = History.model_validate_json(saved["history"])
            self._tell(f"Resuming after experience {len(self.trainee.lessons)}.")
        elif self.job.start is not None:
            self.trainee.restore(self.job.start["trainee"], self.job.parent, "Use the code that trained it.")
            history = History.model_validate_json(self.job.start["history"])
            self.history = history.continued(len(self.job.stream.experiences))

    def _open_to(self, index: int) -> range:
        """The experiences whose training data the learner gets at `index`."""
        return range(0 if self.context.past_data else index, index + 1)

    def _learn(self, index: int, title: str, meter: Meter, work: range) -> None:
        parts: list[Batch] = [self._train_stream[i].dataset.tensors for i in self._open_to(index)]
        x, y, task = parts[0] if len(parts) == 1 else (torch.cat(column) for column in zip(*parts, strict=True))
        experience = self._train_stream[index]
        labels = experience.classes_in_this_experience if self.context.num_labels else []
        template, train = self.trainee.template, self.context.train
        steps = train.epochs * -(-len(y) // train.batch_size)

        def advance() -> None:
            meter.reach(work.start + len(work) * min(1, template.clock.train_exp_iterations / steps))

        if self._follower is not None:
            self._follower.before_learning(index)
        start = time.perf_counter()
        try:
            self.trainee.learn((x, y, task), Lesson(labels, experience.task_label), advance)
        except DivergedError:
            raise RunError(f"The loss became NaN or infinite in {title}. Try a lower learning rate.") from None
        meter.reach(work.stop)
        self.history.cost.train_seconds += time.perf_counter() - start

    def _examine(self, index: int) -> Exam:
        last = index == len(self.job.stream.experiences) - 1
        start = time.perf_counter()

        def candidate(x: torch.Tensor, task: torch.Tensor) -> Answers:
            return self.trainee.answer(x, task, by_component=last)

        labels, scored = self.context.num_labels is not None, bool(self.trainee.scorers)
        exam = Exam(self.job.stream, index, labels=labels, scored=scored)
        self.history.marks.append(exam.sit(candidate, derive(self.seed, "pool", index)))
        if labels and isinstance(self.trainee.model, Reconstructs):
            self.history.marks[-1].rows["reconstruction_loss"] = self._reconstruction_losses(index)
        self.history.cost.eval_seconds += time.perf_counter() - start
        if self._follower is not None:
            self.history.risks.append(self._follower.after_exam(self.history.marks[-1]))
        if last:
            self._conclude(exam)
        return exam

    @torch.no_grad()
    def _reconstruction_losses(self, index: int) -> records.Row:
        model, device, experiences = self.trainee.model, self.context.device, self.job.stream.experiences
        assert isinstance(model, Reconstructs)
        with isolated(derive(self.seed, "loss", index), device), evaluating(self.trainee.model):
            row = reconstruction_losses(experiences[: index + 1], lambda x: model.reconstruct(x.to(device)).cpu())
        return row + [None] * (len(experiences) - len(row))

    def _conclude(self, exam: Exam) -> None:
        """Collect what the record needs from the live learner, so that the last checkpoint has it all."""
        trainee, history = self.trainee, self.history
        with isolated(derive(self.seed, "conclude"), self.context.device), torch.no_grad():
            trainee.model.eval()
            for plugin in trainee.plugins:
                history.details |= _as_json(getattr(plugin, "details", dict)())
            for plugin in (*trainee.plugins, *(guarded.scorer for guarded in trainee.scorers)):
                for artifact in getattr(plugin, "artifacts", tuple)():
                    history.artifacts.append(save_artifact(self.folder, len(history.artifacts), artifact))
        if exam.reconstructions is not None:
            history.artifacts.append(save_artifact(self.folder, len(history.artifacts), exam.reconstructions))
        for scorer in trainee.scorers:
            scores = exam.scores[scorer.name]
            for kind, arrays in (("scores", scores), ("probabilities", scorer.probabilities(scores))):
                if arrays:
                    saved = save_arrays(self.folder, len(history.artifacts), scorer.name, kind, "", arrays)
                    history.artifacts.append(saved)
        history.cost.parameters = sum(parameter.numel() for parameter in trainee.model.parameters())
        history.cost.state_bytes = trainee.state_bytes
        history.cost.stored_samples = trainee.stored_samples
        save_validation(self.folder, self.job.stream)
        if exam.scores:
            openset.warn_if_too_few(sum(len(experience.validation) for experience in self.job.stream.experiences))

    def _save(self, exam: Exam) -> None:
        cost, context, stream = self.history.cost, self.context, self.job.stream
        medium = "vector" if len(stream.input_shape) == 1 else stream.medium
        cost.steps = self.trainee.template.clock.train_iterations
        cost.peak_rss_bytes = max(cost.peak_rss_bytes or 0, peak_rss() or 0) or None
        content = {
            "config_hash": self.job.config_hash,
            "seed": self.seed,
            "context": {key: getattr(context, key) for key in ("input_shape", "num_labels", "task_labels")},
            "preprocessing": dataclasses.asdict(stream.preprocessing or Preprocessing(medium, stream.input_shape)),
            "trainee": self.trainee.state_dict(),
            "history": self.history.model_dump_json(),
            "calibration": {name: torch.from_numpy(scores["validation"]) for name, scores in exam.scores.items()},
        }
        checkpoint.save(self.folder / checkpoint.FILE, content)

    def _standing(self, index: int) -> str:
        rows = self.history.marks[-1].rows
        if "mse" in rows:
            return f"squared error {mean(rows['mse'][: index + 1]):.2f} so far"
        accuracy = mean(rows["accuracy"][: index + 1])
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
