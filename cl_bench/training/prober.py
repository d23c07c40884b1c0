"""Looking at the old experiences between exams, outside the learner and its budget (De Lange et al. 2023)."""

import time

import numpy as np
import torch
from avalanche.models.utils import avalanche_forward

from ..common.randomness import isolated
from ..data.batching import BatchLoader, eval_batch_size, to_tensors
from ..data.streams import Stream
from ..evaluation.answers import Choice, checked_logits
from ..networks.modes import evaluating
from ..plugin.learner import Artifact
from ..storage.record import PerExperience, Probe
from .strategy_runner import StrategyRunner

MOST_SAMPLES = 1000  # of an experience


class Prober:
    """It asks the model itself, and no plugin, as a callback might change the state of one."""

    def __init__(self, runner: StrategyRunner, stream: Stream, index: int, every: int, probes: list[Probe]) -> None:
        self._runner, self._stream, self._index, self._every, self._probes = runner, stream, index, every, probes
        self._first = runner.template.clock.train_iterations
        self.seconds = 0.0

    def after_step(self) -> None:
        """The first step of an experience is always followed by a probe, as the gap opens at once."""
        if self._index and (self._runner.template.clock.train_iterations - self._first - 1) % self._every == 0:
            self._probe(self._index)

    def after_experience(self) -> None:
        self._probe(self._index + 1)

    def _probe(self, count: int) -> None:
        runner, start, device = self._runner, time.perf_counter(), self._runner.context.device
        with (
            torch.no_grad(),
            torch.autocast(device.type, enabled=False),
            evaluating(runner.model),
            isolated(0, device),
            runner.outside_the_budget(),
        ):
            accuracies: PerExperience = [self._accuracy(index) for index in range(count)]
        step = runner.template.clock.train_iterations
        self._probes.append(Probe(step=step, experience=self._index + 1, accuracies=accuracies))
        self.seconds += time.perf_counter() - start

    def _accuracy(self, index: int) -> float | None:
        runner, stream, context = self._runner, self._stream, self._runner.context
        samples = stream.experiences[index].validation
        samples = samples[:: 1 + len(samples) // (MOST_SAMPLES + 1)]
        among = [stream.experiences[index]] if stream.task_labels else stream.experiences[: self._index + 1]
        choice, right = Choice([sorted({label for one in among for label in one.labels})]), 0
        tensors = to_tensors(samples, index * stream.task_labels)
        for x, y, task in BatchLoader(tensors, eval_batch_size(context.input_shape), context.device, shuffle=False):
            logits = checked_logits(avalanche_forward(runner.model, x, task), x, context.labels, runner.name)
            right += int((choice(logits, task)[:, 0] == y.cpu()).sum())
        return right / len(samples) if len(samples) else None


def stability_curves(probes: list[Probe], stream: Stream) -> Artifact:
    values = np.full((len(stream.experiences), len(probes)), np.nan)
    for at, probe in enumerate(probes):
        values[: len(probe.accuracies), at] = np.array(probe.accuracies, float)
    return Artifact(
        name="stability",
        title="The stability gap: each old experience while the later ones are learned",
        values=100 * values,
        captions=[experience.name for experience in stream.experiences],
        axes=("probe", "validation accuracy %"),
    )
