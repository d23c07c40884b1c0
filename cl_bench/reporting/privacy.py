"""Saying in plain words where a run holds samples of the user's."""

from collections.abc import Iterator

from ..common.wording import some
from ..io.media import FEWEST_ROWS
from ..storage.record import Record


def what_is_held(record: Record, *, exported: bool = False) -> Iterator[str]:
    """Of the run's folder or, if `exported`, of its ONNX file, which has only what an answer needs."""
    if not (record.scenario.own_data or record.parent):
        return
    holder, name, cost = "The file" if exported else "This run", record.strategy.name, record.cost
    stored = (cost.stored_samples or 0) - cost.scorer_samples
    if stored and not exported and "past_data" not in record.strategy.privileges:
        yield f"{holder} holds up to {stored:,} of your samples, as {name} stores samples."
    if cost.stored_samples is None:
        yield f"{holder} may hold samples of yours, as {name} does not show what it stores."
    if cost.scorer_samples:
        yield f"{holder} may hold the features of {cost.scorer_samples:,} of your samples, which a scorer stores."
    if record.kept_validation and not exported:
        yield f"{holder} holds {record.kept_validation:,} of your samples in validation.npz, as you asked."
    if record.small_classes:
        yield (
            f"{holder} gives away the samples of each class that has under {FEWEST_ROWS}, as the mean of so few is "
            f"all but a sample: {some(record.small_classes)}."
        )
