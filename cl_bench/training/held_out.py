"""The samples that were held out: how old classes fare, what is kept in their place, and learning them in the end."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from ..common.randomness import isolated
from ..data.arrays import Samples, concatenate
from ..data.batching import BatchLoader, as_floats, as_tensor, eval_batch_size, to_tensors
from ..data.streams import Stream
from ..evaluation.answers import Answers, Choice
from ..evaluation.held_out_scores import HeldOutScores
from ..io.media import FEWEST_ROWS, Array
from ..networks.modes import evaluating
from ..plugin.learner import Context, Refits
from ..storage.checkpoint import Checkpoint
from ..storage.record import ClassChange
from .class_summaries import ClassSummaries
from .past import Calibration, anchors_of
from .strategy_runner import StrategyRunner


def follows_refits(scorer: Any, context: Context) -> bool:
    """True if the scorer is given the same further rows as the model, and has the same ones taken out."""
    return context.refits and hasattr(scorer, "refit")


def refit(model: nn.Module, scorers: Sequence[Any], context: Context, parts: Sequence[Samples], sign: int) -> None:
    """Add samples to a model that `Refits`, and to the scorers that can. The sign -1 takes them out."""
    assert isinstance(model, Refits)
    able, device = [scorer for scorer in scorers if follows_refits(scorer, context)], context.device
    with torch.no_grad(), evaluating(model), isolated(0, device):
        for part in filter(len, parts):
            for x, y, _ in BatchLoader(to_tensors(part, 0), eval_batch_size(part.x.shape[1:]), device, shuffle=False):
                model.refit(x, y, sign)
                for scorer in able:
                    scorer.refit(model, x, y, sign)


def solve(model: nn.Module, context: Context, parts: Sequence[Samples]) -> None:
    """A model solves its sums at its next answer, which must come before it is saved."""
    with torch.no_grad(), evaluating(model), isolated(0, context.device):
        for part in islice(filter(len, parts), 1):
            model(as_floats(part.x[:1]).to(context.device))


class HeldOut:
    """`start` is the checkpoint that `learn` goes on from. Its experiences have no training samples in the stream."""

    def __init__(self, runner: StrategyRunner, start: Checkpoint | None) -> None:
        self._runner = runner
        self._past = Calibration.from_dict(start.past) if start and start.past else None

    def _answer(self, x: Array) -> Answers:
        return self._runner.answer(as_tensor(x), torch.zeros(len(x), dtype=torch.long), Choice([self._runner.taught]))

    def _scores(self, x: Array) -> dict[str, Array]:
        return {name: part.numpy() for name, part in self._answer(x).scores.items()} if self._runner.scorers else {}

    def _refit(self, parts: Sequence[Samples], sign: int) -> None:
        runner = self._runner
        refit(runner.model, runner.scorer_tracker.parts, runner.context, parts, sign)
        solve(runner.model, runner.context, parts)

    def anchor(self, stream: Stream) -> None:
        """Score the stand-ins under the model as it was saved, unless the checkpoint has those scores."""
        if self._past is not None and not self._past.anchors:
            anchors = anchors_of(self._past.summaries, stream.input_shape, self._scores)
            self._past = replace(self._past, anchors=anchors)

    def unlearn(self, stream: Stream) -> None:
        """Validation samples that were kept must be new to the model again, for its thresholds."""
        self._refit([experience.validation for experience in stream.experiences if not len(experience.train)], -1)

    def carried(self, stream: Stream) -> HeldOutScores | None:
        """The scores of the earlier validation samples that are gone."""
        gone = [i for i, e in enumerate(stream.experiences) if not len(e.train) and not len(e.validation)]
        if self._past is None or not gone:
            return None
        scores = self._past.carried(stream.input_shape, self._scores)
        return scores[np.isin(scores.experience, gone)]

    def old_classes(self, stream: Stream) -> dict[str, ClassChange]:
        """Each one's accuracy now, as `before`: on its validation samples if they were kept, or on its stand-ins."""
        kept = concatenate([experience.validation for experience in stream.experiences if not len(experience.train)])
        stand_ins = self._past.summaries.stand_ins(stream.input_shape) if self._past else kept
        samples = concatenate([kept, stand_ins[~np.isin(stand_ins.y, kept.y)]])
        samples = samples[~np.isin(samples.y, stream.retired)]
        if not len(samples):
            return {}
        y, real = stream.shown_as(samples.y), set(stream.shown_as(kept.y).tolist())
        correct = stream.shown_as(self._answer(samples.x).output[:, 0].long().numpy()) == y
        counts, hits = np.bincount(y), np.bincount(y, correct)
        return {
            stream.classes[label]: ClassChange(
                samples=int(counts[label]), before=float(hits[label] / counts[label]), stand_ins=label not in real
            )
            for label in np.unique(y).tolist()
        }

    def _rest(self, stream: Stream, *, new_only: bool) -> list[Samples]:
        """The held-out samples that the model ends by learning."""
        if not (stream.refit and isinstance(self._runner.model, Refits)):
            return []
        tests = [e.test for e, ours in zip(stream.experiences, stream.refit, strict=True) if ours]
        return [*(e.validation for e in stream.experiences if len(e.train) or not new_only), *tests]

    def learn_the_rest(self, stream: Stream) -> int | None:
        """How many samples that was, or None if the model does no such thing."""
        if not (parts := self._rest(stream, new_only=False)):
            return None
        self._refit(parts, 1)
        return sum(map(len, parts))

    def past(self, stream: Stream, held_out: HeldOutScores) -> Calibration:
        """What the run keeps, after the last exam."""
        taught, classes = self._runner.taught, len(stream.classes)
        old = [experience for experience in stream.experiences if not len(experience.train)]
        parts = [*(experience.train for experience in stream.experiences), *self._rest(stream, new_only=True)]
        learned = concatenate([part[np.isin(part.y, taught)] for part in parts])
        if self._past is None:
            summaries = ClassSummaries({}).adding([e.validation for e in old], classes, fewest=FEWEST_ROWS)
        else:
            summaries = self._past.summaries
        sizes = Counter(self._past.sizes if self._past else {})
        uncounted = {label for experience in old for label in experience.labels} - set(sizes)
        sizes.update(label for label in learned.y.tolist() if label not in uncounted)
        return Calibration.taken(
            summaries.adding([learned], classes), held_out, sizes, stream.input_shape, self._scores
        )
