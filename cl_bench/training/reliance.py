"""Which columns of a table a model needs, by the accuracy that it loses when one is shuffled (Breiman 2001)."""

import numpy as np
import torch

from ..common.randomness import isolated
from ..data.arrays import concatenate
from ..data.batching import as_floats, eval_batch_size
from ..data.streams import Stream
from ..io.media import Array
from ..networks.modes import evaluating
from .strategy_runner import StrategyRunner

_ANSWERS = 10_000  # for all the columns together
_FEWEST_ROWS, _MOST_ROWS = 40, 400
_NAMED, _LEAST_LOSS = 5, 0.02


def columns_relied_on(runner: StrategyRunner, stream: Stream) -> dict[str, float]:
    """On the validation samples. A table of one column, or of very many, gets none."""
    columns = stream.input_preprocessing.transform.features_by_column()
    samples = concatenate([experience.validation for experience in stream.experiences])
    if not len(samples) or not 1 < len(columns) <= _ANSWERS // _FEWEST_ROWS:
        return {}
    random, count = np.random.RandomState(0), min(_MOST_ROWS, _ANSWERS // len(columns))
    samples, others = (samples[np.resize(random.permutation(len(samples)), count)] for _ in range(2))
    others, taught, device = others[random.permutation(count)], np.array(runner.taught), runner.context.device

    def accuracy(x: Array) -> float:
        with torch.no_grad(), evaluating(runner.model), isolated(0, device):
            logits = [runner.model(part.to(device)) for part in as_floats(x).split(eval_batch_size(x.shape[1:]))]
        return float((taught[torch.cat(logits)[:, taught].argmax(1).cpu().numpy()] == samples.y).mean())

    whole, losses = accuracy(samples.x), {}
    for name, features in columns.items():
        shuffled = samples.x.copy()
        shuffled[:, features] = others.x[:, features]
        losses[name] = whole - accuracy(shuffled)
    most = sorted(losses, key=lambda name: -losses[name])[:_NAMED]
    return {name: losses[name] for name in most if losses[name] >= _LEAST_LOSS}
