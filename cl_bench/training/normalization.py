"""The mean and deviation of each channel, for `train.normalize`."""

import torch

from ..data.batching import as_floats
from ..io.lazy_images import chunks
from ..io.media import Array
from ..plugin.learner import Normalization
from .job import Job


def normalization(job: Job) -> Normalization | None:
    """From the first experience, as nothing later may be known in advance. `learn` keeps what its model has."""
    if job.start is not None:
        kept: Normalization | None = job.start.context.get("normalization")
        return kept
    return _moments(job.stream.experiences[0].train.x) if job.train.normalize else None


def _moments(x: Array) -> Normalization:
    sums = torch.zeros(2, x.shape[1], dtype=torch.float64)
    for part in chunks(x):
        values = as_floats(part).double().transpose(0, 1).flatten(1)
        sums += torch.stack([values.sum(1), values.square().sum(1)])
    average, squares = sums * x.shape[1] / x.size
    deviation = (squares - average.square()).clamp(min=0).sqrt()
    return average.tolist(), deviation.where(deviation > 1e-6, 1).tolist()
