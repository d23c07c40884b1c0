"""The samples that were held out: how old classes fare on them, and learning them in the end."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch

from ..common.randomness import isolated
from ..data.arrays import Samples, concatenate
from ..data.batching import BatchLoader, as_floats, as_tensor, eval_batch_size, to_tensors
from ..data.streams import Experience
from ..evaluation.answers import Choice
from ..networks.modes import evaluating
from ..plugin.learner import Refits
from .strategy_runner import StrategyRunner


def accuracy_by_class(runner: StrategyRunner, experiences: Sequence[Experience]) -> dict[int, tuple[int, float]]:
    """The number of validation samples of each label, and the accuracy on them."""
    samples = concatenate([experience.validation for experience in experiences])
    if not len(labels := samples.y):
        return {}
    answers = runner.answer(as_tensor(samples.x), torch.zeros(len(labels), dtype=torch.long), Choice([runner.taught]))
    correct = answers.output[:, 0].numpy() == labels
    counts, hits = np.bincount(labels), np.bincount(labels, correct)
    return {label: (int(counts[label]), float(hits[label] / counts[label])) for label in np.unique(labels).tolist()}


def refit(runner: StrategyRunner, parts: Sequence[Samples], sign: int) -> None:
    """Add samples to a model that `Refits` or, with the sign -1, take them out of it."""
    model, device = runner.model, runner.context.device
    assert isinstance(model, Refits)
    with torch.no_grad(), evaluating(runner.model), isolated(0, device):
        for part in filter(len, parts):
            for x, y, _ in BatchLoader(to_tensors(part, 0), eval_batch_size(part.x.shape[1:]), device, shuffle=False):
                model.refit(x, y, sign)
        for part in islice(filter(len, parts), 1):  # a model solves its sums at its next answer, which is then saved
            runner.model(as_floats(part.x[:1]).to(device))
