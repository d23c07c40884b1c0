"""`discover`: grouping unlabelled data, and choosing the samples that a person should label."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ..common.console import say
from ..common.errors import UsageError
from ..common.randomness import derive, isolated
from ..data.batching import as_tensor
from ..data.sources import Sources
from ..io.dataset import RawDataset
from ..io.in_memory import InMemory
from ..io.media import Array
from ..networks import group_novel
from ..plugin.rounds import Round
from .inputs import batches_of
from .model import TrainedModel
from .predictor import warn_of

MAX_LABELS = 10_000


@dataclass(frozen=True)
class Groups:
    """A row for each sample of the source."""

    dataset: RawDataset
    group: Array
    """Counted from 1, the largest first. 0 is for a sample that looks known, or could not be read."""
    novelty: Array
    """From 0 to 1: its rank among these samples. NaN if it could not be read."""
    ask: Array
    nearest: list[str]
    """The class that the model gives it."""
    in_memory: bool
    """True if the data was given as a frame or an array, and not as a path."""


def _share_to_group(scores: Array | None, validation: Array | None) -> float:
    """The samples below a quantile of the known ones' scores tell how many are known (Storey 2002).

    The median gives the estimate, with a margin. A high quantile is steadier on little data, and gives a floor.
    """
    if scores is None or validation is None or not len(validation):
        return 0.6
    estimate, floor = (1 - (scores < np.quantile(validation, level)).mean() / level for level in (0.5, 0.9))
    return float(np.clip(max(1.2 * estimate + 0.05, floor), 0.1, 1))


def find_groups(model: TrainedModel, data: str, labels: int, data_dir: Path | None) -> Groups:
    if not 1 <= labels <= MAX_LABELS:
        raise UsageError(f"--labels must be from 1 to {MAX_LABELS:,}, not {labels}.")
    scorer = next(iter(model.scorers), None)
    with model.working():
        dataset = Sources(data_dir, registry=model.registry).look_at(data, model.preprocessing, labelled=False)
        if dataset.prepared:
            raise UsageError(f"{data} is a labelled data set. Give discover a table, a folder or an .npz file.")
        for note in dataset.notes:
            say(note)
        batches = (batch for part in dataset.splits for batch in batches_of(model.transform, dataset, part, cache=True))
        answers = list(model.answer(batches, scorer))
    errors = [error for one in answers for error in one.batch.errors.values()]
    usable = np.concatenate([one.usable for one in answers])
    if not usable.any():
        raise UsageError(errors[0])
    warn_of(errors)
    x = as_tensor(np.concatenate([np.asarray(one.batch.x)[one.usable] for one in answers]))
    scores = np.concatenate([one.scores for one in answers if one.scores is not None])[usable] if scorer else None
    nearest = torch.cat([one.logits.argmax(1) for one in answers]).tolist()
    del answers
    with isolated(derive(model.record.seed, "discover"), model.context.device):
        round = Round(model.network, x, model.taught, labels, model.context.device)
        novelty = round.novelty if scores is None else torch.from_numpy(scores.argsort().argsort() / max(1, len(x) - 1))
        share = _share_to_group(scores, model.calibration.scores.get(str(scorer)))
        group, centres = group_novel(round.features, novelty, labels, share)
    rows = np.flatnonzero(usable)
    result = Groups(
        dataset,
        np.zeros(len(usable), np.int64),
        np.full(len(usable), np.nan),
        np.zeros(len(usable), bool),
        [model.classes[i] for i in nearest],
        isinstance(data, InMemory),
    )
    result.group[rows], result.novelty[rows], result.ask[rows[centres]] = group + 1, novelty, True
    return result
