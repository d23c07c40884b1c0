"""A trained model, ready to classify files and to say "unknown"."""

import warnings
from dataclasses import dataclass
from typing import Any

from ..common.errors import UsageError
from ..plugin.registry import Registry
from .inputs import read_given
from .model import Answered, TrainedModel
from .saved import SavedRun

TOP = 3


@dataclass(frozen=True)
class Prediction:
    """The answer for one sample.

    Examples:
        >>> answer = cl_bench.Prediction(file="cat.png", label="dog", confidence=0.6, unknown=True)
        >>> "unknown" if answer.unknown else answer.label
        'unknown'
    """

    file: str
    """The path. For a row of an array or a table, its index follows in brackets. For a text, it is the text."""
    label: str | None
    """The most likely of the classes taught, even if the sample is unknown. None only with an `error`."""
    confidence: float
    """That class's probability, calibrated on the validation data."""
    unknown: bool | None
    """None if the run was trained without a scorer."""
    score: float | None = None
    """The scorer's value, which is higher for more unknown."""
    top: tuple[tuple[str, float], ...] = ()
    """The most likely classes, each with its probability."""
    error: str | None = None
    """Why the sample could not be read. It then counts as unknown."""


class Predictor:
    """A trained model, as `load` returns it.

    Args:
        saved: The run that was opened.
        registry: The plugins that are loaded.

    Examples:
        >>> record = cl_bench.run("patch-lda", "open-world-digits", options={"strategy.filters": 8}, quiet=True)
        >>> digit = data.Sources().load("digits").test.of_classes([7]).x[:1]
        >>> cl_bench.load(record.folder).predict(digit)[0].label
        '7'
    """

    def __init__(self, saved: SavedRun, registry: Registry) -> None:
        self.record = saved.record
        self._model = TrainedModel(saved, registry)

    @property
    def classes(self) -> list[str]:
        """The names of the classes that have been taught."""
        return list(self._model.classes)

    def predict(
        self,
        inputs: Any,
        *,
        scorer: str | None = None,
        false_reject_rate: float | None = None,
        threshold: float | None = None,
        top: int = TOP,
    ) -> list[Prediction]:
        """Classify samples, and say which are unknown.

        A sample that cannot be read gets an `error`, with a warning. If none can be read, `UsageError` is raised.

        Args:
            inputs: An array with a row for each sample, or a data frame. Or one or a list of: paths of images, sounds,
                folders, tables, `.npy` and `.npz` files; PIL images, bytes and binary files; arrays that are one sample
                each; rows as dicts; and, for a model of text, strings.
            scorer: The one that says what is unknown. By default it is the run's first.
            false_reject_rate: The share of the validation data that the threshold rejects. By default the threshold
                is the one that `evaluate` kept, or else that for 0.05.
            threshold: In place of a rate, the score above which a sample is unknown.
            top: How many of the most likely classes to give.
        """
        if top < 1:
            raise UsageError(f"The number of top classes must be at least 1, not {top}.")
        model = self._model
        limit = model.threshold(scorer, false_reject_rate, threshold)
        with model.working():
            answers = model.answer(read_given(model.preprocessing, inputs), limit.scorer)
            predictions = [one for answered in answers for one in self._predictions(answered, limit.value, top)]
        errors = [prediction.error for prediction in predictions if prediction.error]
        if errors and len(errors) == len(predictions):
            raise UsageError(errors[0])
        warn_of(errors)
        return predictions

    def _predictions(self, answered: Answered, limit: float | None, top: int) -> list[Prediction]:
        classes, batch = self._model.classes, answered.batch
        order = answered.logits.argsort(dim=1, descending=True, stable=True)[:, :top]
        chances = answered.logits.softmax(1).gather(1, order).tolist()
        scores = [None] * len(order) if answered.scores is None else answered.scores.tolist()
        predictions = []
        for i, (name, score, choices) in enumerate(zip(batch.names, scores, order.tolist(), strict=True)):
            best = tuple(zip((classes[choice] for choice in choices), chances[i], strict=True))
            unknown = None if score is None or limit is None else score > limit
            fault = batch.errors.get(i)
            predictions.append(
                Prediction(name, None, 0.0, True, error=fault)
                if fault
                else Prediction(name, *best[0], unknown, score, best)
            )
        return predictions


def warn_of(errors: list[str]) -> None:
    for error in errors[:10]:
        warnings.warn(error, stacklevel=1)
    if errors[10:]:
        warnings.warn(f"{len(errors) - 10:,} more samples could not be read.", stacklevel=1)
