"""What the seeds of a row allow one to say."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

ALPHA = 0.05
MIN_SEEDS = 3
TEST = f"two-sided t-test paired by seed, with Holm's correction, p >= {ALPHA}"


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


def paired_p_value(first: Mapping[int, float], second: Mapping[int, float]) -> float | None:
    """Over the seeds that both have. None if those are so few that no difference could show."""
    seeds = sorted(first.keys() & second.keys())
    if len(seeds) < MIN_SEEDS:
        return None
    differences = [first[seed] - second[seed] for seed in seeds]
    if max(differences) - min(differences) < 1e-12:  # t is 0 / 0 or infinite
        return float(abs(differences[0]) < 1e-12)
    from scipy import stats

    return float(stats.ttest_1samp(differences, 0).pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust for the number of tests that were made (Holm 1979)."""
    tested = sorted((p, i) for i, p in enumerate(p_values) if p is not None)
    adjusted, highest = list(p_values), 0.0
    for place, (p, i) in enumerate(tested):
        adjusted[i] = highest = max(highest, min(1.0, (len(tested) - place) * p))
    return adjusted
