"""A finished run's model, built again and ready to answer."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..calibration.calibration import Calibration
from ..calibration.held_out import HeldOut
from ..common.arithmetic import full_precision
from ..common.errors import UsageError
from ..common.process import importing
from ..common.randomness import PrivateRandom, derive, isolated
from ..data.arrays import Samples, concatenate
from ..data.batching import as_floats, eval_batch_size
from ..encoders.frozen import encoding_on
from ..evaluation.answers import checked_logits, checked_scores
from ..evaluation.temperature import TOP
from ..io.media import FEWEST_ROWS, Array
from ..planning.plan import Configured
from ..plugin.method import only_answering
from ..plugin.provenance import DISTRIBUTION
from ..plugin.registry import Registry
from ..training.devices import within_limits_of
from ..training.restoring import fitting, outlines_of, restore_model, restore_plugins, taught_labels
from ..training.state import moved
from . import kept_threshold
from .callbacks import EvalPass
from .classes import Classes, merged_labels
from .inputs import InputBatch
from .saved import SavedRun

BLANK_SCORE = 1e30
"""The score of an image of one colour, of silence and of a retired class, which is above every threshold."""


@dataclass(frozen=True)
class Answered:
    """What the model made of a batch. The rows of its unreadable samples hold zeros."""

    batch: InputBatch
    logits: Tensor
    """Of the model's `classes`, divided by the temperature."""
    scores: Array | None

    @property
    def usable(self) -> Array:
        return ~np.isin(np.arange(len(self.logits)), list(self.batch.errors))


def _answers_by_itself(strategy: type) -> bool:
    definers = (base for base in strategy.__mro__ if {"forward", "eval_epoch"} & set(vars(base)))
    return not next(definers).__module__.startswith("avalanche.training.templates")


class TrainedModel:
    """Any number of threads may use it. They take turns at the model, which may keep state while it answers."""

    def __init__(self, saved: SavedRun, registry: Registry) -> None:
        self.saved, self.record, self.registry = saved, saved.record, registry
        self.preprocessing, self.context = saved.preprocessing, saved.context
        self.transform = saved.preprocessing.transform
        self.calibration = Calibration.from_dict(saved.content.calibration)
        if (answers := kept_threshold.kept_answers(saved.folder)) is not None:
            self.calibration = self.calibration.set_on(answers)
        with registry.active(), importing(), within_limits_of(self.context.device):
            state = moved(saved.content.trainee, self.context.device)
            learner = self._build(saved.strategy, "build")
            if learner.strategy is not None and _answers_by_itself(own := type(learner.strategy)):
                raise UsageError(f"{own.__name__} answers by a forward of its own, whose state a run does not hold.")
            self.scorers = {part.spec.name: self._build(part, part.spec.name) for part in saved.scorers}
            with fitting(self.record.folder, "Use the code that trained it."), self._seeded(saved.strategy, "restore"):
                self.network = restore_model(learner.model.to(self.context.device), state, self.context).eval()
                restore_plugins(learner.plugins, state["plugins"])
                for plugin, attributes in zip(learner.plugins, state.get("attributes", ()), strict=False):
                    vars(plugin).update(attributes)
                restore_plugins(list(self.scorers.values()), [state["scorers"][name] for name in self.scorers])
        self.taught = taught_labels(outlines_of(state))
        self._taught = torch.tensor(self.taught)
        self._usual = {name: torch.from_numpy(usual[self.taught]) for name, usual in self.calibration.usual.items()}
        self.shown = Classes(self.record, self.taught)
        self.classes = self.shown.names
        self._eval_pass = EvalPass(self.network, [*learner.plugins, *self.scorers.values()], state["clock"])
        self._exam_seed = derive(self.record.seed, "exam", len(state["lessons"]))
        self._turn = threading.Lock()

    def _seeded(self, part: Configured[Any], stage: str) -> AbstractContextManager[Any]:
        """A third party may draw from numpy or `random` as it is built, so those are seeded for it, and restored."""
        seed = derive(self.record.seed, stage)
        return PrivateRandom(seed) if part.plugin.distribution == DISTRIBUTION else isolated(seed, self.context.device)

    def _build(self, part: Configured[Any], stage: str) -> Any:
        built_in = part.plugin.distribution == DISTRIBUTION
        with self._seeded(part, stage), only_answering() if built_in else nullcontext():
            return part.spec.build(part.config, self.context)

    def threshold(
        self, scorer: str | None, rate: float | None = None, value: float | None = None
    ) -> kept_threshold.Threshold:
        limit = kept_threshold.choose(self.saved.folder, self.calibration, scorer, rate, value)
        return (
            limit.model_copy(update={"value": BLANK_SCORE / 2})
            if self.shown.has_retired and limit.value is None
            else limit
        )

    @contextmanager
    def working(self) -> Iterator[None]:
        """Within the block, inputs can be converted."""
        with self.registry.active(), encoding_on(lambda: self.context.device), within_limits_of(self.context.device):
            yield

    def answer(self, batches: Iterable[InputBatch], scorer: str | None) -> Iterator[Answered]:
        scored = scorer is not None or self.shown.has_retired
        for batch in batches:
            count = len(batch.names)
            if len(batch.errors) == count:
                yield Answered(batch, torch.zeros(count, len(self.classes)), np.zeros(count) if scored else None)
                continue
            logits, scores = self.outputs(batch.x, [scorer] if scorer else [])
            logits, final = self.judge(logits, scores[scorer] if scorer else torch.zeros(count), scorer)
            final[sorted(batch.errors.blank)] = BLANK_SCORE
            yield Answered(batch, logits, final.numpy() if scored else None)

    def outputs(self, inputs: Array, scorers: Sequence[str]) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits of the labels taught and the scores, as the model and the scorers give them."""
        size = eval_batch_size(self.context.input_shape)
        parts = [self._forward(inputs[start : start + size], scorers) for start in range(0, len(inputs), size)]
        logits, *scores = (torch.cat(column) for column in zip(*parts, strict=True))
        return logits, dict(zip(scorers, scores, strict=True))

    def held_out(self, samples: Samples) -> HeldOut:
        """Its answers, in the form that a calibration holds."""
        y, merged, step = samples.y, merged_labels(self.record), eval_batch_size(self.context.input_shape)
        parts = [HeldOut.of(y[:0], y[:0], y[:0] == 0, torch.zeros(0, 1), dict.fromkeys(self.scorers, np.zeros(0)))]
        for part in (samples[start : start + step] for start in range(0, len(samples), step)):
            logits, scores = self.outputs(part.x, list(self.scorers))
            answered, top = self._taught[logits.argmax(1)].numpy(), logits.topk(min(TOP, len(self.taught))).values
            pairs = zip(answered.tolist(), part.y.tolist(), strict=True)
            correct = np.array([merged.get(one, one) == merged.get(other, other) for one, other in pairs])
            parts.append(HeldOut.of(part.y, answered, correct, top, {k: v.numpy() for k, v in scores.items()}))
        return HeldOut.joined(parts)

    def calibration_to_go_on(self) -> Calibration:
        """A run that has only its validation samples gets, in their place, what a run on own data keeps."""
        calibration, parts = self.calibration, self.saved.validation()
        if calibration.gaussians.of_label or not parts:
            return calibration
        calibration = replace(
            calibration, gaussians=calibration.gaussians.updated(concatenate(parts), fewest=FEWEST_ROWS)
        )
        if calibration.held_out is not None:
            return calibration
        rows = []
        for index, (part, info) in enumerate(zip(parts, self.record.scenario.experiences, strict=True)):
            counts = dict(enumerate(np.bincount(part.y) * (info.train + len(part)) / max(1, len(part))))
            rows.append(self.held_out(part).standing_for(counts, index))
        return replace(calibration, held_out=HeldOut.joined(rows).thinned({}))

    def _forward(self, inputs: Array, scorers: Sequence[str]) -> list[Tensor]:
        x = as_floats(inputs).to(self.context.device)
        with self._turn, full_precision(self.context.device), torch.no_grad(), PrivateRandom(self._exam_seed):
            model, x, output = self._eval_pass(x)
            scores = [checked_scores(self.scorers[name].score(model, x), x, name) for name in scorers]
        return [checked_logits(output, x, self.context.labels, self.record.strategy.name)[:, self._taught], *scores]

    def judge(self, logits: Tensor, scores: Tensor, scorer: str | None) -> tuple[Tensor, Tensor]:
        """The calibrated logits of `classes`, and the scores less what is usual for the label that each sample gets."""
        if scorer in self._usual:
            scores = scores - self._usual[scorer][logits.argmax(1)].to(scores)
        logits, retired = self.shown(logits / self.calibration.temperature)
        return logits, scores.masked_fill(retired, BLANK_SCORE)
