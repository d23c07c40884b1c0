"""A scikit-learn estimator over any strategy. Its runs exist only in memory."""

import os
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from ..common import console
from ..common.errors import UsageError
from ..common.files import atomic, write_text
from ..encoders.cache import without_cache
from ..io.in_memory import InMemory, are_texts, is_frame
from ..io.labels import label_names
from ..io.media import Array
from ..io.typed_tables import from_frame
from ..planning.options import flatten
from ..planning.plan import Request, resolve
from ..plugin.registry import Registry
from ..plugin.specs import Scenario, Scorer, Strategy
from ..storage import checkpoint
from ..storage.migrations.records import migrate_record
from ..storage.record import FILE, Record
from ..storage.run_folder import CHECKPOINT
from ..training import execution
from ..training.devices import choose_device
from ..training.job import Job, prepare
from ..training.launch import load_registry, or_defaults, several
from ..training.stores import MemoryStore
from .condensing import as_one_experience, condensed
from .incoming import warn_of_changes
from .inputs import InputBatch, read_given
from .learn import continuation
from .model import Answered, TrainedModel
from .saved import SavedRun

FEW_ROWS, MOST_WAITING = 100, 700


def _columns_by_name(labels: Array) -> dict[str, int]:
    """The place of each of the distinct `labels`, by the name of its class."""
    try:
        names, index = label_names(np.array(labels.tolist()), "y")
    except UsageError as error:
        raise ValueError(str(error)) from error
    places: dict[str, int] = {}
    for i, at in enumerate(index):
        if (first := places.setdefault(names[at], i)) != i:
            one, other = labels[[first, i]].tolist()
            raise ValueError(f"The labels {one!r} and {other!r} would be one class. Spell them alike, or rename one.")
    return places


def _raise_first_error(batches: Iterable[InputBatch]) -> None:
    for error in (error for batch in batches for error in batch.errors.values()):
        raise ValueError(error)


def _form(X: Any) -> object:
    """Samples of one form can be joined."""
    return list(X.columns) if is_frame(X) else (X.shape[1:], X.ndim > 3 and X.dtype)


class Classifier(ClassifierMixin, BaseEstimator):
    """A classifier that goes on learning, and tells what it does not know. It writes no file but by `save`.

    `X` is a data frame, a list of texts, or an array of vectors, images or time series. Bad input raises `ValueError`.
    Once it is fitted, `classes_` has all the labels so far.

    Args:
        strategy: A name, a spec or a decorated class. By default it is that for your own data.
        options: The keys and values of `--set`.
        scorer: What says how unknown a sample is. By default it is the strategy's own.
        plugins: Files to load plugins from, or specs of any kind.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        random_state: The seed.
        verbose: Whether to say how the data was read, and show the progress.

    Examples:
        >>> x = np.random.RandomState(0).randn(400, 2)
        >>> model = cl_bench.Classifier().fit(x, np.where(x[:, 0] > 0, "right", "left"))
        >>> model.partial_fit(x + 9, ["far"] * 400).predict([[9, 9], [-1, 0]]).tolist()
        ['far', 'left']
        >>> (model.score_samples([[-1, 0], [-40, 40]]) < model.offset_).tolist()
        [False, True]
    """

    def __init__(
        self,
        strategy: Any = None,
        *,
        options: Mapping[str, object] | None = None,
        scorer: Any = None,
        plugins: Sequence[Any] = (),
        device: str = "auto",
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.strategy, self.options, self.scorer, self.plugins = strategy, options, scorer, plugins
        self.device, self.random_state, self.verbose = device, random_state, verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the start.

        Args:
            X: The samples.
            y: Their labels.
        """
        X, y, labels = self._labelled(X, y, first=True)
        data = InMemory.of((X, y), literal=True)
        with self._working():
            registry, seed = self._registry(), self.random_state
            strategy, scenario = or_defaults(several(self.strategy)[0], None, True, registry)
            request = Request(
                strategy=strategy,
                scenario=scenario,
                seed=int(seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31)),
                scorers=None if self.scorer is None else several(self.scorer),
                data=[data],
                options={**registry.get(Scenario, scenario).spec.unnamed, **flatten(self.options or {})},
                device=str(self.device),
            )
            job = prepare(resolve(request, registry))
        schema = job.stream.input_preprocessing.schema
        if schema is not None and (left_out := schema.left_out(asked=False)):
            warnings.warn(left_out, stacklevel=2)
        with self._working():
            self._train(job, labels)
        self._start_waiting()
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn one more experience, which may bring new classes. Samples that come again count again.

        A closed-form model lets calls of under 100 rows wait, up to 700 rows in all. It learns those together before
        any answer, pickle or save.

        Args:
            X: The samples.
            y: Their labels.
            classes: Further labels for `classes_`. None needs to be announced.
        """
        if self.__sklearn_is_fitted__():
            X, y, labels = self._labelled(X, y, first=False)
            if len(y) < FEW_ROWS and self._model.saved.content.refitted:
                self._let_wait(X, y, labels)
            else:
                self._catch_up()
                self._learn(X, y, labels, examined=True)
        else:
            self.fit(X, y)
        if classes is not None and not np.isin(classes, self.classes_).all():
            self._place(unique_labels(self.classes_, classes))
        return self

    @cached_property
    def record_(self) -> Record:
        """The record of the latest experience."""
        self._catch_up()
        return self._record

    @cached_property
    def offset_(self) -> float:
        """A sample is unknown if `score_samples` is below this, which holds for 5% of the known ones."""
        self._catch_up()
        limit = self._model.threshold(None).value if self._model.scorers else None
        return -np.inf if limit is None else -limit

    def predict(self, X: Any) -> Array:
        """The most likely label of each sample, even of an unknown one.

        Args:
            X: The samples.
        """
        best = torch.cat([part.logits.argmax(1) for part in self._answer(X, None)])
        return np.asarray(self.classes_[self._columns[best.numpy()]])

    def predict_proba(self, X: Any) -> Array:
        """The calibrated probability of each of `classes_`.

        Args:
            X: The samples.
        """
        logits = torch.cat([part.logits for part in self._answer(X, None)])
        probabilities = np.zeros((len(logits), len(self.classes_)), np.float32)
        probabilities[:, self._columns] = logits.softmax(1).numpy()
        return probabilities

    def score_samples(self, X: Any) -> Array:
        """How familiar each sample is. As in scikit-learn, it is lower for a more unknown one.

        Args:
            X: The samples.
        """
        check_is_fitted(self)
        if not self._model.scorers:
            raise ValueError("This strategy has no scorer of its own. Give one as scorer=.")
        parts = self._answer(X, next(iter(self._model.scorers)))
        return -np.concatenate([part.scores for part in parts if part.scores is not None], dtype=np.float32)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write a run folder, which `load` and every command take.

        Args:
            folder: One that holds no run yet.
        """
        self._catch_up()
        path = Path(folder).expanduser()
        if (path / FILE).exists():
            raise UsageError(f"{path} already holds a run, which would be lost. Choose another folder.")
        with atomic(path / CHECKPOINT) as file:
            file.write(self._checkpoint)
        write_text(path / FILE, self._stored_record)
        return path

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            with without_cache(), console.quiet(not self.verbose):
                yield
        except UsageError as error:
            raise ValueError(str(error)) from error

    def _registry(self) -> Registry:
        return load_registry(several(self.plugins))

    def _samples(self, X: Any, *, first: bool) -> Any:
        """As in scikit-learn, a frame whose columns have no names is an array."""
        X = X.to_pandas() if hasattr(X, "to_pandas") else X
        if is_frame(X) and all(isinstance(name, str) for name in X.columns):
            return validate_data(self, X, skip_check_array=True) if first else X
        if are_texts(X):
            import pandas as pd

            return list(X) if first else pd.DataFrame({"text": list(X)})
        if not first and hasattr(self, "feature_names_in_"):
            import pandas as pd

            return pd.DataFrame(X, columns=self.feature_names_in_)
        return validate_data(self, X, reset=first, allow_nd=True)

    def _labelled(self, X: Any, y: Any, *, first: bool) -> tuple[Any, Array, Array]:
        """The samples, their labels, and all the classes that there will be."""
        if y is None:
            raise ValueError("Classifier requires y to be passed, but the target y is None.")
        X, y = self._samples(X, first=first), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        if not first:  # as in Python, True is the class 1
            known = {label: label for label in self.classes_.tolist()}
            given, y = y, np.array([known.get(label, label) for label in y.tolist()])
            if len(y) and all(label in known for label in given.tolist()):
                return X, y, self.classes_
        check_classification_targets(y)
        labels = unique_labels(y) if first else unique_labels(self.classes_, y)
        if first and len(labels) == len(y):
            raise ValueError(f"Each of the {len(labels)} class(es) has only 1 sample. A first fit needs some more.")
        _columns_by_name(labels)
        return X, y, labels

    def _start_waiting(self) -> None:
        self._waiting: list[tuple[Any, Array]] = []
        self._turn = threading.RLock()

    def _let_wait(self, X: Any, y: Array, labels: Array) -> None:
        """A bad row is refused now, and not when it is learned."""
        model = self._model
        with self._working(), model.working(), warnings.catch_warnings(action="ignore"):
            if model.preprocessing.schema is None or model.preprocessing.encoder is None:
                _raise_first_error(read_given(model.preprocessing, X))
            elif is_frame(X):  # whose texts would be slow to encode twice
                model.preprocessing.schema.headings_in(from_frame(X, Path("X")))
        if not len(y):
            raise ValueError("X has no rows.")
        if self._waiting and _form(X) != _form(self._waiting[0][0]):
            self._catch_up()
        self._waiting.append((X.copy(), y))
        self._forget_results()
        if labels is not self.classes_:
            self._place(labels)
        if sum(len(labels) for _, labels in self._waiting) >= MOST_WAITING:
            self._catch_up()

    def _catch_up(self) -> None:
        """Learn the rows that wait."""
        check_is_fitted(self)
        with self._turn:
            if self._waiting:
                parts, labels = zip(*self._waiting, strict=True)
                X = sys.modules["pandas"].concat(parts) if is_frame(parts[0]) else np.concatenate(parts)
                self._learn(X, np.concatenate(labels), self.classes_, examined=False)

    def _learn(self, X: Any, y: Array, labels: Array, *, examined: bool) -> None:
        model, data = self._model, InMemory.of((X, y), literal=True)
        request = Request(strategy="", scenario="", data=[data], device=str(self._device()))
        with self._working():
            saved = self._saved(model.registry)
            if saved.content.refitted and (smaller := condensed(saved)) is not saved:
                saved, model.calibration = smaller, as_one_experience(model.calibration)
            job = continuation(model, saved, request, again=True, examined=examined)
            assert job is not None
            self._train(job, labels)
        self._waiting = []
        warn_of_changes(self._record)

    def _forget_results(self) -> None:
        for name in ("record_", "offset_"):
            self.__dict__.pop(name, None)

    def _train(self, job: Job, labels: Array) -> None:
        record = execution.train(job, store := MemoryStore())
        self._stored_record = record.to_json()
        self._record, self._checkpoint = record, checkpoint.to_bytes(store.content.stored())
        self._open(job.registry, labels)

    def _device(self) -> torch.device:
        """That of a fitted model, which may have been pickled on another machine."""
        try:
            return choose_device(str(self.device))
        except UsageError:
            warnings.warn(f"The device {self.device} cannot be used here, so the model is on the CPU.", stacklevel=1)
            return torch.device("cpu")

    def _saved(self, registry: Registry) -> SavedRun:
        specs = [one for one in (*several(self.strategy), *several(self.scorer)) if isinstance(one, Strategy | Scorer)]
        return SavedRun.of(self._record, checkpoint.from_bytes(self._checkpoint), registry, self._device(), specs)

    def _open(self, registry: Registry, labels: Array) -> None:
        self._model = TrainedModel(self._saved(registry), registry)
        self._place(labels)
        self._forget_results()

    def _place(self, labels: Array) -> None:
        """Note where among `labels` each of the model's classes is."""
        place = _columns_by_name(labels)
        self.classes_, self._columns = labels, np.array([place[name] for name in self._model.classes])

    def _answer(self, X: Any, scorer: str | None) -> list[Answered]:
        self._catch_up()
        model, X = self._model, self._samples(X, first=False)
        with self._working(), model.working():
            parts = list(model.answer(read_given(model.preprocessing, X), scorer))
        _raise_first_error(part.batch for part in parts)
        if not parts:
            raise ValueError("X has no rows.")
        return parts

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __getstate__(self) -> dict[str, Any]:
        """The run is pickled in the form in which it is stored, which later releases can read."""
        if not self.__sklearn_is_fitted__():
            return dict(super().__getstate__())
        self._catch_up()
        live = ("_model", "_record", "_stored_record", "_waiting", "_turn")
        state = {name: value for name, value in super().__getstate__().items() if name not in live}
        return state | {"record_": self._stored_record}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "record_" in state:
            self._stored_record = state["record_"]  # as it was before any migration, like the checkpoint
            self._record = Record.model_validate_json(state["record_"])
            migrate_record(self._record)
            self._start_waiting()
            with self._working():
                self._open(self._registry(), self.classes_)
