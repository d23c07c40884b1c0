"""What the validation data says of a model once it is trained: its temperature, and how its old classes fare."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..data.arrays import concatenate
from ..data.streams import Experience
from ..data.tensors import as_tensor
from .agent import Agent


def logits_on(agent: Agent, experiences: Sequence[Experience]) -> tuple[Tensor, Tensor]:
    """The logits for the validation samples of `experiences`, and their labels."""
    samples = concatenate([experience.validation for experience in experiences])
    y = torch.from_numpy(samples.y)
    if not len(y):
        return torch.zeros(0, agent.context.labels), y
    return agent.answer(as_tensor(samples.x), torch.zeros_like(y)).output, y


def accuracy_by_class(agent: Agent, experiences: Sequence[Experience]) -> dict[int, tuple[int, float]]:
    """The number of validation samples of each label, and the accuracy on them."""
    logits, y = logits_on(agent, experiences)
    taught = torch.tensor(agent.taught)
    correct, labels = (taught[logits[:, taught].argmax(1)] == y).numpy(), y.numpy()
    counts, hits = np.bincount(labels), np.bincount(labels, correct)
    return {label: (int(counts[label]), float(hits[label] / counts[label])) for label in np.unique(labels).tolist()}
