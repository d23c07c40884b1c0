"""What the seeds of a row allow one to say."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

ALPHA = 0.05
MIN_SEEDS = 3
MARGIN = 0.01
TEST = "the whole 95% interval of their difference, paired by seed, lies within one point"


@dataclass(frozen=True)
class Statistic:
    mean: float
    std: float | None
    """The sample standard deviation. None for one seed."""
    n: int

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% confidence interval of the mean."""
        if self.std is None:
            return None
        from scipy.special import stdtrit

        half = float(stdtrit(self.n - 1, 1 - ALPHA / 2)) * self.std / math.sqrt(self.n)
        return self.mean - half, self.mean + half


def statistic(values: Sequence[float | None]) -> Statistic | None:
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return None
    mean = fmean(known)
    squares = math.fsum((value - mean) ** 2 for value in known)
    return Statistic(mean, math.sqrt(squares / (len(known) - 1)) if len(known) > 1 else None, len(known))


def difference(first: Mapping[int, float], second: Mapping[int, float]) -> tuple[float, float] | None:
    """The interval of `first` less `second`, over the seeds that both have. None if those are too few."""
    seeds = sorted(first.keys() & second.keys())
    paired = statistic([first[seed] - second[seed] for seed in seeds])
    return paired.interval if paired and len(seeds) >= MIN_SEEDS else None
