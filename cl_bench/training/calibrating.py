"""The end of a run on the user's own data: the model learns the held-out rows, and is calibrated as it is saved."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from ..calibration.calibration import Calibration
from ..calibration.carrying import Change, carried, growing
from ..calibration.held_out import Answering, HeldOut
from ..calibration.refitting import Refitter, follows_refits
from ..data.arrays import Samples, concatenate
from ..data.batching import as_tensor
from ..data.streams import Stream
from ..evaluation import openset
from ..evaluation.answers import Choice
from ..evaluation.exam import Exam, ExamResult
from ..evaluation.temperature import TOP
from ..io.media import Array
from ..plugin.learner import Refits
from ..storage.record import ClassChange
from . import state
from .earlier import Earlier
from .strategy_runner import StrategyRunner

_LEARNED_ANSWERS = 200  # from each experience
_COLLAPSED = 0.1  # of a class's draws that it still gets, if the old model had more than eight times that


class Calibrator:
    def __init__(self, runner: StrategyRunner, earlier: Earlier | None) -> None:
        self._runner, self._earlier = runner, earlier
        self.refitted: int | None = None
        """How many held-out samples the model has learned in the end, if it does so."""

    @property
    def _refitter(self) -> Refitter:
        return Refitter(self._runner.model, self._runner.scorer_tracker.parts, self._runner.context)

    def answer(self, stream: Stream, samples: Samples) -> HeldOut:
        runner, y = self._runner, samples.y
        if not len(samples):
            return HeldOut.of(y, y, y == 0, torch.zeros(0, 1), {one.name: np.zeros(0) for one in runner.scorers})
        tasks = torch.zeros(len(samples), dtype=torch.long)
        answers = runner.answer(as_tensor(samples.x), tasks, Choice([runner.taught], TOP))
        answered = answers.output[:, 0].long().numpy()
        scores = {name: values.numpy() for name, values in answers.scores.items()}
        return HeldOut.of(y, answered, stream.shown_as(answered) == stream.shown_as(y), answers.output[:, 1:], scores)

    def _kept(self, stream: Stream) -> Samples:
        """The validation samples of earlier runs, if they were kept."""
        return concatenate([e.validation[: 0 if len(e.train) else None] for e in stream.experiences])

    def unlearn_kept(self, stream: Stream) -> None:
        """They must be new to the model again, for its exam."""
        if len(kept := self._kept(stream)):
            self._refitter.refit(kept, -1)
            self._refitter.solve(kept)

    def on_kept(self, stream: Stream) -> dict[str, ClassChange]:
        """Each old class's accuracy now, as `before`, on the validation samples that were kept."""
        return _accuracies(stream, self.answer(stream, self._kept(stream)))

    def old_classes(self, stream: Stream, before: dict[str, ClassChange]) -> dict[str, ClassChange]:
        """How they fare on real samples that neither model has learned. `before` is for those that were kept."""
        if (earlier := self._earlier) is None:
            return {}
        tests = concatenate([e.test for e in stream.experiences]).of_classes(earlier.taught)
        changes: dict[str, ClassChange] = {}
        on_tests = (_accuracies(stream, rows) for rows in (earlier.answer(tests), self.answer(stream, tests)))
        for was, now in (on_tests, (before, self.on_kept(stream))):
            changes |= {name: one.model_copy(update={"after": now[name].before}) for name, one in was.items()}
        return changes

    def on_draws(self, stream: Stream) -> Change | None:
        """What the earlier model and this one make of draws of the old classes."""
        if (earlier := self._earlier) is None:
            return None
        draws = earlier.calibration.gaussians.draws(stream.input_shape, stream.input_preprocessing.transform)
        return Change(earlier.answer(draws), self.answer(stream, draws))

    def learn_the_rest(self, stream: Stream) -> None:
        if stream.refit and isinstance(self._runner.model, Refits):
            rest = concatenate([*(e.validation for e in stream.experiences), *self._tests(stream, learned=True)])
            self.refitted = len(rest)
            if len(rest):
                self._refitter.refit(rest, 1)

    def _tests(self, stream: Stream, *, learned: bool) -> list[Samples]:
        refits = stream.refit if isinstance(self._runner.model, Refits) else ()
        ours = refits or [False] * len(stream.experiences)
        return [e.test[: None if one == learned else 0] for e, one in zip(stream.experiences, ours, strict=True)]

    def _learned(self, stream: Stream) -> list[Samples]:
        """What each experience has added to the model in this run."""
        repeated, parts = self._earlier.repeated if self._earlier else {}, []
        for i, (e, test) in enumerate(zip(stream.experiences, self._tests(stream, learned=True), strict=True)):
            train = e.train[: len(e.train) - repeated.get(i, 0)]
            whole = concatenate([train, e.validation, test]) if self.refitted and len(e.train) else train
            parts.append(whole.of_classes(self._runner.taught))
        return parts

    def calibration(self, stream: Stream, draws: Change | None) -> Calibration:
        """That of the model as it is now."""
        earlier, learned = self._earlier, self._learned(stream)
        old = earlier.calibration if earlier else Calibration()
        sizes, gaussians = Counter(old.sizes), old.gaussians
        uncounted = {label for e in stream.experiences if not len(e.train) for label in e.labels} - set(sizes)
        for part in filter(len, learned):
            sizes.update(label for label in part.y.tolist() if label not in uncounted)
            gaussians = gaussians.updated(part)
        drifted = earlier and earlier.incoming and earlier.incoming.drifted
        guiding, real = [] if drifted else growing(old.sizes, sizes), list[Change]()

        def answer(samples: Samples) -> HeldOut:
            rows, own = self.answer(stream, samples), np.isin(samples.y, guiding)
            if earlier and own.any():
                real.append(Change(earlier.answer(samples[own]), rows[own]))
            return rows

        parts = [self._fresh(stream, index, part, sizes, answer) for index, part in enumerate(learned)]
        fresh = HeldOut.joined(parts)
        if draws and old.held_out is not None:
            replaced = [index for index, part in enumerate(parts) if len(part)]
            stored = old.held_out[~np.isin(old.held_out.experience, replaced)]
            parts.insert(
                0, carried(stored, draws, Change(*map(HeldOut.joined, zip(*real, strict=True))) if real else None)
            )
        now = replace(old, gaussians=gaussians, sizes=dict(sizes))
        now = now.fitted(HeldOut.joined(parts), len(stream.classes), stream.retired, even=stream.even_rejects)
        trained = concatenate([e.train[:: 1 + len(e.train) // _LEARNED_ANSWERS] for e in stream.experiences])
        return now.with_learned_level(self.answer(stream, trained.of_classes(fresh.label)), fresh)

    def _fresh(self, stream: Stream, index: int, learned: Samples, sizes: Counter[int], answer: Answering) -> HeldOut:
        """Answers to samples of an experience that the model has not learned, or as if it had not."""
        experience, earlier = stream.experiences[index], self._earlier
        samples, counts = experience.validation.of_classes(self._runner.taught), Counter(learned.y.tolist())
        first = len(samples)
        if self.refitted is not None and self._scorers_follow:
            samples = concatenate([samples, experience.train])
        if not len(experience.train) and earlier and (stored := earlier.calibration.held_out) is not None:
            own = stored[stored.experience == index]
            counts = Counter({label: round(n) or 1 for label, n in enumerate(np.bincount(own.label, own.stands_for))})
        rows = answer(samples) if self.refitted is None else self._refitter.cross_fitted(samples, sizes, answer, first)
        rows = rows[self._surely_new(rows.label)] if len(experience.train) else rows
        return rows.standing_for(counts, index).answered_at(sizes)

    def _surely_new(self, labels: Array) -> Array:
        """A row that the model had learned before would flatter it, and any row of an old class may be one."""
        return ~np.isin(labels, self._earlier.taught if self._earlier and self._earlier.familiar else [])

    @property
    def _scorers_follow(self) -> bool:
        """False if a scorer has fitted something to the training rows that it cannot be made to lack."""
        runner = self._runner
        return all(
            follows_refits(one, runner.context) or not state.count_bytes(state.has_state(one) and one.state_dict())
            for one in runner.scorer_tracker.parts
        )

    def measure(self, stream: Stream, calibration: Calibration, exam: Exam, result: ExamResult) -> float | None:
        """Give the last exam the verdicts of the saved model. Returns its accuracy on the tests that it lacks."""
        lacked, learned = (concatenate(self._tests(stream, learned=one)) for one in (False, True))
        lacked, learned = (part[self._surely_new(part.y)] for part in (lacked, learned))
        lacked, learned = (
            part.of_classes(set(self._runner.taught) - set(stream.retired)) for part in (lacked, learned)
        )
        known = tested = self.answer(stream, lacked)
        if self.refitted is not None:
            answer = partial(self.answer, stream)
            known = HeldOut.joined([tested, self._refitter.cross_fitted(learned, calibration.sizes, answer)])
            self._refitter.solve(stream.experiences[-1].train)
        unknown = {
            source.name: self.answer(stream, Samples(source.test, np.zeros(len(source.test), np.int64)))
            for source in stream.unknowns
            if result.open_set and len(source.test)
        }
        for name, figures in result.open_set.items():
            own, *others = (calibration.final_scores(rows, name) for rows in (known, *unknown.values()))
            by_source = dict(zip(unknown, others, strict=True))
            exam.scores[name] |= {"validation": calibration.scores[name], "known": own}
            exam.scores[name] |= {f"unknown: {source}": values for source, values in by_source.items()}
            result.open_set[name] = openset.with_threshold(figures, calibration.threshold(name), own, by_source)
        return float(tested.correct.mean()) if len(tested) and self.refitted else None


def collapsed(stream: Stream, draws: Change | None) -> dict[str, ClassChange]:
    """The old classes that the model has all but stopped answering, which made-up inputs are enough to show."""
    was, now = (_accuracies(stream, rows) for rows in draws) if draws else ({}, {})
    return {
        name: one.model_copy(update={"after": now[name].before, "stand_ins": True})
        for name, one in was.items()
        if now[name].before < _COLLAPSED < one.before / 8
    }


def _accuracies(stream: Stream, rows: HeldOut) -> dict[str, ClassChange]:
    rows = rows[~np.isin(rows.label, stream.retired)]
    y = stream.shown_as(rows.label)
    counts, hits = np.bincount(y), np.bincount(y, rows.correct)
    return {
        stream.classes[label]: ClassChange(samples=int(counts[label]), before=float(hits[label] / counts[label]))
        for label in np.unique(y).tolist()
    }
