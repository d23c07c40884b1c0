"""A trained model, ready to classify files and to say "unknown"."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ..common.errors import UsageError
from ..data.arrays import Array
from ..data.encoders import encoding_on
from ..data.readers import folders
from ..data.readers.npz import as_inputs, read_inputs
from ..data.tensors import as_tensor
from ..engine import devices
from ..evaluation import openset
from ..planning.registry import Registry
from .saved import SavedRun

FILES_AT_ONCE = 512

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Prediction:
    """The answer for one sample.

    Examples:
        >>> answer = cl_bench.Prediction(file="cat.png", label="dog", confidence=0.6, unknown=True)
        >>> "unknown" if answer.unknown else answer.label
        'unknown'
    """

    file: str
    """The path. For a row of an array, its index follows in brackets."""
    label: str
    """The most likely of the classes taught, even if the sample is unknown."""
    confidence: float
    """That class's softmax probability."""
    unknown: bool | None
    """None if the run was trained without a scorer."""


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
        devices.import_avalanche()
        from ..engine.agent import Agent

        self.record = saved.record
        self._registry = registry
        self._preprocessing = saved.preprocessing
        self._calibration = {name: scores.cpu().numpy() for name, scores in saved.content["calibration"].items()}
        self._agent = Agent(saved.strategy, saved.scorers, saved.context, saved.record.seed, registry)
        self._agent.restore(saved.content["trainee"], saved.record.folder, "Use the code that trained it.")
        self._scorers = list(self._agent.scorers)
        self._taught = sorted({label for outline in self._agent.learned for label in outline.labels})

    @property
    def classes(self) -> list[str]:
        """The names of the classes that have been taught."""
        return [self.record.scenario.classes[label] for label in self._taught]

    def predict(
        self,
        inputs: PathLike | Sequence[PathLike] | Array,
        *,
        scorer: str | None = None,
        false_reject_rate: float = openset.FALSE_REJECT_RATE,
    ) -> list[Prediction]:
        """Classify samples, and say which are unknown.

        Args:
            inputs: Images, sounds, folders of them, `.npy` and `.npz` files, or an array with a row for each sample.
            scorer: The one that says what is unknown. By default it is the run's first.
            false_reject_rate: The share of the validation data that the threshold rejects.
        """
        name, limit = self._threshold(scorer, false_reject_rate)
        self._agent.scorers = [scorer for scorer in self._scorers if scorer.name == name]
        classes, predictions = self.classes, []
        with self._registry.active(), encoding_on(lambda: self._agent.context.device):
            for files, x in self._read(inputs):
                answers = self._agent.answer(as_tensor(x), torch.zeros(len(x), dtype=torch.long))
                confidences, choices = answers.output[:, self._taught].softmax(1).max(1)
                flags = [None] * len(x) if name is None or limit is None else (answers.scores[name] > limit).tolist()
                labels = [classes[choice] for choice in choices.tolist()]
                predictions += [
                    Prediction(*row) for row in zip(files, labels, confidences.tolist(), flags, strict=True)
                ]
        return predictions

    def _threshold(self, scorer: str | None, rate: float) -> tuple[str | None, float | None]:
        if not 0 < rate < 1:
            raise UsageError(f"The false-reject rate must lie between 0 and 1, such as 0.05, not {rate:g}.")
        if scorer is not None and scorer not in self._calibration:
            known = ", ".join(self._calibration) or "none"
            raise UsageError(
                f"This run has no scorer {scorer!r}; it has {known}. Train with --scorer {scorer} to add it."
            )
        name = scorer or next(iter(self._calibration), None)
        if name is None:
            warnings.warn('This run has no scorer, so it cannot say "unknown". Train it with --scorer.', stacklevel=1)
            return None, None
        openset.warn_if_too_few(len(self._calibration[name]), rate)
        return name, openset.threshold(self._calibration[name], rate)

    def _read(self, inputs: PathLike | Sequence[PathLike] | Array) -> Iterator[tuple[list[str], Array]]:
        if isinstance(inputs, np.ndarray | torch.Tensor):
            yield self._rows(np.asarray(inputs), "")
            return
        waiting: list[Path] = []
        for path in _expand([inputs] if isinstance(inputs, str | os.PathLike) else inputs):
            is_array = path.suffix.lower() in (".npy", ".npz")
            if waiting and (is_array or len(waiting) == FILES_AT_ONCE):
                yield list(map(str, waiting)), self._preprocessing.files(waiting)
                waiting = []
            if is_array:
                yield self._rows(read_inputs(path), str(path))
            else:
                # A file with another ending is tried as what this run takes.
                usual = self._preprocessing.medium
                self._preprocessing.check(
                    folders.MEDIA.get(path.suffix.lower(), "image" if usual == "vector" else usual), path
                )
                waiting.append(path)
        if waiting:
            yield list(map(str, waiting)), self._preprocessing.files(waiting)

    def _rows(self, x: Array, file: str) -> tuple[list[str], Array]:
        origin = file or "the array"
        if x.ndim == 1 and self._preprocessing.medium == "vector":
            x = x[None]
        if x.ndim == 3 and x.shape[2] <= 4:
            raise UsageError(
                f"{origin} has the shape {x.shape}, as one colour image has. Give it a first axis: x[None]."
            )
        x = self._preprocessing.arrays(as_inputs({"x": x}, origin)["x"], origin)
        return [f"{file}[{i}]" for i in range(len(x))], x


def _expand(paths: Sequence[PathLike]) -> list[Path]:
    files = []
    for path in (Path(path).expanduser() for path in paths):
        if not path.exists():
            raise UsageError(f"{path} does not exist.")
        found = folders.samples_in(path) if path.is_dir() else [path]
        if not found:
            raise UsageError(f"{path} holds no image or sound.")
        files += found
    return files
