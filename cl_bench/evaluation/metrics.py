"""Stream metrics from the matrix R, where R[t][i] is the accuracy on experience i after learning t."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from ..results.record import Metrics, Row, Stage


def mean(values: Iterable[float | None]) -> float | None:
    """The mean, which is undefined if there is nothing to average or if any part is undefined."""
    values = list(values)
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined and len(defined) == len(values) else None


def stages(matrix: Sequence[Row]) -> list[Stage]:
    """The measures of Mundt et al. (2022), appendix A.6."""
    return [Stage(base=row[0], new=row[t], all=mean(row[: t + 1])) for t, row in enumerate(matrix)]


def stream_metrics(matrix: Sequence[Row]) -> Metrics:
    last = matrix[-1]
    forgetting: Row = []
    transfer: Row = []
    for i, final in enumerate(last[:-1]):
        earlier = [value for row in matrix[i:-1] if (value := row[i]) is not None]
        whole = len(earlier) == len(matrix[i:-1])
        forgetting.append(max(earlier) - final if whole and final is not None else None)
        transfer.append(final - earlier[0] if whole and final is not None else None)
    return Metrics(
        final_accuracy=mean(last),
        average_incremental_accuracy=mean(mean(row[: t + 1]) for t, row in enumerate(matrix)),
        forgetting=mean(forgetting),
        backward_transfer=mean(transfer),
    )
