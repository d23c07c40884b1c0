"""A domain-incremental stream with one source of unknowns."""

from collections.abc import Sequence

import numpy as np

from cl_bench.data import Experience, Samples, Sources, Stream


def noisy_digits(sources: Sources, levels: Sequence[float]) -> Stream:
    digits = sources.load("digits")
    rng = np.random.RandomState(0)  # not the run's seed: every run is examined on the same data

    def noisy(samples: Samples, level: float) -> Samples:
        x = samples.x + 255 * level * rng.randn(*samples.x.shape)
        return Samples(x.round().clip(0, 255).astype(np.uint8), samples.y)

    experiences = [
        Experience(f"noise {level:g}", noisy(digits.train, level), noisy(digits.test, level)) for level in levels
    ]
    return Stream(experiences, digits.classes, unknowns=[sources.unknowns("photo-patches", like=digits, size=100)])
