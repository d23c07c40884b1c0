"""Few-shot, long-tailed, repeating and noisy training data for any split. The test data stays as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import Field

import cl_bench

if TYPE_CHECKING:
    from cl_bench.data import Experience, Samples


class Shaping(cl_bench.Config):
    shots: int | None = Field(
        default=None, ge=1, description="The training samples of each class after the first experience."
    )
    imbalance: float = Field(
        default=1.0,
        ge=1,
        le=1e6,
        description="The largest class over the smallest. Their sizes fall exponentially, in the order of teaching.",
    )
    repetition: float = Field(
        default=0.0, ge=0, lt=1, description="The share of each class that comes in the later experiences, evenly."
    )
    label_noise: float = Field(
        default=0.0, ge=0, lt=1, description="The share of training labels that name another class of the experience."
    )

    @property
    def withholds(self) -> bool:
        """True if the learner is meant to do without some samples or some true labels."""
        return self.shots is not None or self.imbalance > 1 or self.label_noise > 0


def shaped(
    experiences: Sequence[Experience], config: Shaping, order: Sequence[int], classes: Sequence[str]
) -> list[Experience]:
    """`order` has the labels as they are taught. The same samples are drawn for every seed and strategy."""
    import numpy as np

    from cl_bench.data import Experience

    if config.shots is not None and config.imbalance > 1:
        raise cl_bench.UsageError("scenario.shots and scenario.imbalance both set the size of a class. Give only one.")
    for key in ("shots", "repetition"):
        if getattr(config, key) and len(experiences) == 1:
            raise cl_bench.UsageError(f"scenario.{key} needs a second experience. Set scenario.experiences.")
    train, validation = [e.train for e in experiences], [e.validation for e in experiences]
    draws = [np.random.RandomState(seed) for seed in range(3)]  # the legacy generator never changes its stream
    if config.shots is not None:
        for i in range(1, len(train)):
            train[i], validation[i] = _few_shots(train[i], validation[i], config.shots, classes, draws[0])
    if config.imbalance > 1:
        train = _long_tailed(train, config.imbalance, order, draws[0])
    if config.repetition:
        train = _repeated(train, config.repetition, draws[1])
    if config.label_noise:
        train = _mislabelled(train, config.label_noise, draws[2])
    return [
        Experience.of(e.name, e.labels, own, held_out, e.test)
        for e, own, held_out in zip(experiences, train, validation, strict=True)
    ]


def _places(y: Any, random: Any) -> Any:
    """Each sample's place in a random order of its class."""
    import numpy as np

    order = random.permutation(len(y))
    order = order[y[order].argsort(kind="stable")]
    places = np.empty(len(y), np.int64)
    places[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return places


def _few_shots(
    train: Samples, validation: Samples, shots: int, classes: Sequence[str], random: Any
) -> tuple[Samples, Samples]:
    """A class that has too few takes its validation samples back."""
    import numpy as np

    from cl_bench.data import concatenate

    counts = np.bincount(train.y, minlength=len(classes))
    needed = _places(validation.y, random) < shots - counts[validation.y]
    train, validation = concatenate([train, validation[needed]]), validation[~needed]
    counts = np.bincount(train.y)
    if counts[smallest := min(train.labels, key=lambda label: counts[label])] < shots:
        raise cl_bench.UsageError(
            f"scenario.shots={shots} is more than the {counts[smallest]} training samples of {classes[smallest]}. "
            "Lower it."
        )
    return train[_places(train.y, random) < shots], validation


def _long_tailed(parts: list[Samples], imbalance: float, order: Sequence[int], random: Any) -> list[Samples]:
    """The profile of Cui et al. (2019), as large as the data allows."""
    import numpy as np

    counts = np.bincount(np.concatenate([part.y for part in parts]), minlength=max(order) + 1)
    order = [label for label in order if counts[label]]
    profile = imbalance ** -np.linspace(0, 1, len(order))
    largest = (counts[order] / profile).min()
    smallest = int(largest / imbalance + 1e-9)
    if not smallest:
        raise cl_bench.UsageError(
            f"scenario.imbalance={imbalance:g} would leave the last class empty, as the first has {int(largest):,} "
            "training samples. Lower it."
        )
    counts[order] = np.round(smallest * imbalance * profile)
    return [part[_places(part.y, random) < counts[part.y]] for part in parts]


def _repeated(parts: list[Samples], share: float, random: Any) -> list[Samples]:
    """No sample comes twice, and each class keeps at least one in its own experience."""
    import numpy as np

    from cl_bench.data import concatenate

    pieces: list[list[Samples]] = [[] for _ in parts]
    for i, part in enumerate(parts):
        later, sizes = len(parts) - 1 - i, np.bincount(part.y)[part.y]
        leaving = np.flatnonzero(_places(part.y, random) < np.minimum(np.round(share * sizes), sizes - 1) * bool(later))
        leaving = leaving[part.y[leaving].argsort(kind="stable")]
        pieces[i].insert(0, part[np.setdiff1d(np.arange(len(part)), leaving)])
        for step in range(min(later, len(leaving))):
            pieces[i + 1 + step].append(part[leaving[step::later]])
    return list(map(concatenate, pieces))


def _mislabelled(parts: list[Samples], share: float, random: Any) -> list[Samples]:
    """An experience of one class takes the wrong labels from the earlier ones. None is of a class still to come."""
    import numpy as np

    from cl_bench.data import Samples

    results, seen = [], np.zeros(0, np.int64)
    for part in parts:
        y, seen = part.y.copy(), np.union1d(seen, part.y)
        labels = np.unique(y) if len(part.labels) > 1 else seen
        if len(labels) > 1:
            # The first sample of each class stays right, so that no class vanishes.
            wrong = random.permutation(np.flatnonzero(_places(y, random) > 0))[: round(share * len(y))]
            shift = random.randint(1, len(labels), len(wrong))
            y[wrong] = labels[(np.searchsorted(labels, y[wrong]) + shift) % len(labels)]
        results.append(Samples(part.x, y))
    return results
