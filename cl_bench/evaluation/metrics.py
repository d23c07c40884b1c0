"""Stream metrics from the matrix R, where R[t][i] is the accuracy on experience i after learning t."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from ..storage.record import Metrics, PerExperience, Stage


def mean(values: Iterable[float | None], weights: Sequence[int] | None = None) -> float | None:
    """The mean, which is undefined if there is nothing to average or if any part is undefined.

    `weights` may go on past the last value. A value of weight 0 does not count.
    """
    values = list(values)
    if weights:
        values, weights = [v for v, weight in zip(values, weights, strict=False) if weight], [w for w in weights if w]
    defined = [value for value in values if value is not None]
    return fmean(defined, weights and weights[: len(values)]) if defined and len(defined) == len(values) else None


def some_classes_return(labels: Sequence[Sequence[int]]) -> bool:
    """True if some classes are examined in more experiences than others. `labels` has those of each experience."""
    return len(set(Counter(label for own in labels for label in own).values())) > 1


def accuracy_so_far(row: PerExperience, labels: Sequence[Sequence[int]], balanced: float | None) -> float | None:
    """Over the experiences that have `labels`, with each class counted once. `balanced` is the mean over classes."""
    return balanced if some_classes_return(labels) else mean(row[: len(labels)], [len(own) for own in labels])


def stages(matrix: Sequence[PerExperience], weights: Sequence[int] | None = None) -> list[Stage]:
    """The measures of Mundt et al. (2022), appendix A.6."""
    return [Stage(base=row[0], new=row[t], all=mean(row[: t + 1], weights)) for t, row in enumerate(matrix)]


def stream_metrics(matrix: Sequence[PerExperience], classes: Sequence[int] | None = None) -> Metrics:
    """`classes` is the number of classes in each experience, by which its accuracy is weighed."""
    last = matrix[-1]
    forgetting: PerExperience = []
    transfer: PerExperience = []
    for i, final in enumerate(last[:-1]):
        if classes and not classes[i]:
            continue
        earlier = [value for row in matrix[i:-1] if (value := row[i]) is not None]
        whole = len(earlier) == len(matrix[i:-1])
        forgetting.append(max(earlier) - final if whole and final is not None else None)
        transfer.append(final - earlier[0] if whole and final is not None else None)
    return Metrics(
        final_accuracy=mean(last, classes),
        average_incremental_accuracy=mean(stage.all for stage in stages(matrix, classes)),
        forgetting=mean(forgetting),
        backward_transfer=mean(transfer),
    )
