"""How the old classes of a model fare on their validation data."""

from collections.abc import Sequence

import numpy as np
import torch

from ..data.arrays import concatenate
from ..data.batching import as_tensor
from ..data.streams import Experience
from ..evaluation.answers import Choice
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
