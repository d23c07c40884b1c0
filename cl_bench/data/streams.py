"""A scenario's experiences, as arrays. `Stream.benchmark` turns them into Avalanche streams."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..common.errors import UsageError
from ..common.hashing import digest
from ..io.images import resized
from ..io.media import FILE_MEDIA, Array, Medium
from ..plugin.config import PATCH_ENCODERS
from ..transforms.scaling import FAR
from .arrays import VALIDATION_SHARE, Samples
from .preprocessing import Preprocessing

WANTED_FOR_VALIDATION = 200
SPARE_LABELS = 50


def share_for(samples: int) -> float:
    """The share of the user's own training data that is held out: more of a small set, as a threshold needs it."""
    return min(0.2, max(VALIDATION_SHARE, WANTED_FOR_VALIDATION / max(samples, 1)))


class Experience:
    """One stage of a stream. A share of each class in `train` is held out, the same for every seed and strategy.

    Args:
        name: What tables and reports call it.
        train: Its training samples, from which the validation samples are taken.
        test: Its test samples.
        validation_share: The share that is held out: at least one sample of each class, unless it is 0.

    Examples:
        >>> samples = data.Samples(np.zeros((40, 3), np.float32), np.arange(40) % 2)
        >>> experience = data.Experience("first", samples, samples[:10])
        >>> len(experience.train), len(experience.validation), experience.labels
        (38, 2, [0, 1])
    """

    def __init__(self, name: str, train: Samples, test: Samples, validation_share: float = VALIDATION_SHARE) -> None:
        for split, samples in (("training", train), ("test", test)):
            if not len(samples):
                raise UsageError(f"The experience {name} has no {split} samples. Give it more data.")
        self.name = name
        self.train, self.validation = train.split(validation_share) if validation_share else (train, train[:0])
        self.test = test
        self.labels = self.train.labels
        if len(self.train) < 2:
            raise UsageError(f"The experience {name} is left with one training sample. Give it more data.")

    @classmethod
    def past(cls, name: str, labels: list[int], validation: Samples) -> "Experience":
        """One that an earlier run has learned, of which only the validation data is left."""
        return cls.of(name, labels, validation[:0], validation, validation[:0])

    @classmethod
    def of(cls, name: str, labels: list[int], train: Samples, validation: Samples, test: Samples) -> "Experience":
        """One that is split already. `labels` are those that it is examined on, and `train` may hold others too."""
        experience = cls.__new__(cls)
        experience.name, experience.labels = name, labels
        experience.train, experience.validation, experience.test = train, validation, test
        return experience


@dataclass(frozen=True)
class Unknowns:
    """Inputs that are never taught.

    Attributes:
        name: What the record calls this source.
        test: The inputs that join each exam, in the stream's shape.
        validation: Those that take their place when options are tuned.

    Examples:
        >>> digits = data.Sources().load("digits")
        >>> inverted = data.Unknowns("inverted", 255 - digits.test.x, 255 - digits.train.x)
        >>> data.Stream(data.class_incremental(digits, 5), digits.classes, unknowns=[inverted]).unknowns[0].name
        'inverted'
    """

    name: str
    test: Array
    validation: Array
    near: bool = False
    """True for other classes of the stream's own data set."""
    origin: str | None = None
    """A hash of `test` before an encoder read it. The features themselves differ between processors."""


@dataclass(frozen=True)
class Stream:
    """What a scenario builds: the experiences in turn, and how they are examined.

    Attributes:
        experiences: They are taught in this order, and must all have one shape of input.
        unknowns: The sources of inputs that are never taught.
        medium: `image`, `audio` or `vector`.

    Examples:
        >>> digits = data.Sources().load("digits")
        >>> stream = data.Stream(data.class_incremental(digits, 2), digits.classes, open_world=True)
        >>> [experience.classes_in_this_experience for experience in stream.benchmark().train_stream]
        [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    """

    experiences: Sequence[Experience]
    classes: Sequence[str]
    """The name of each label."""
    task_labels: bool = False
    """Tell the learner which experience each sample is from, in the exam too."""
    open_world: bool = False
    """Count the test samples of classes not yet taught as near unknowns."""
    unknowns: Sequence[Unknowns] = ()
    medium: Medium = "image"
    spare_labels: int = 0
    """Further outputs for the model, beyond one for each class. `learn` widens a model that has too few."""
    train: Mapping[str, object] = field(default_factory=dict)
    """`train.` values that suit this data, for those that neither the preset nor the user sets."""
    preprocessing: Preprocessing | None = None
    """How a file becomes an input, if more is needed than bringing it to the input shape."""
    origin: str | None = None
    """The fingerprint from before an encoder read the stream."""
    online: bool = False
    """True if the training samples come once, in their order, and the experiences only mark where the exams are."""
    delay: int | None = None
    """For drift, in an online stream: so many samples are answered before their labels come. Those of the first
    experience are only learned."""
    strategy: Mapping[str, object] = field(default_factory=dict)
    """`strategy.` values that suit this data, for a strategy that has such an option, unless the user sets it."""
    label_budgets: Sequence[int] = ()
    """For discovery: how many labels a policy gets in each experience after the first, which come without any."""
    target_channels: int = 0
    """For translation, in a scenario without labels: how many channels, the last of a sample, are its target."""
    first_varied: Sequence[int] = ()
    """For standardised features: the experience in which each first varies. Earlier exams do not see it."""
    refit: Sequence[bool] = ()
    """If set, a model that `Refits` ends by learning each experience's validation data and, if true, its test data."""
    even_rejects: bool = False
    """True if an unknown score is taken relative to what is usual for the class that is answered."""
    keep_validation: bool = False
    """True if a run on the user's own data keeps the validation samples, as one on a benchmark does."""
    merged: Mapping[int, int] = field(default_factory=dict)
    """For each label that `edit` has merged into another class, a label of that class."""
    retired: Sequence[int] = ()
    """The labels that `edit` has retired."""
    drawing: Callable[[Array], Array] | None = None
    """From features back to images, for a report."""

    def __post_init__(self) -> None:
        if not self.experiences:
            raise UsageError("The scenario has no experiences. Give it at least one.")
        if self.label_budgets and (len(self.label_budgets) != len(self.experiences) - 1 or self.online):
            raise UsageError("A stream of discovery needs a label budget for each experience after the first.")
        names = [source.name for source in self.unknowns]
        if len(set(names)) < len(names):
            raise UsageError(f"Two sources of unknowns are both called {max(names, key=names.count)}. Rename one.")
        inputs = {experience.name: experience.train.x for experience in self.experiences}
        inputs |= {f"{experience.name} (test)": experience.test.x for experience in self.experiences}
        for name, x in (inputs | {source.name: source.test for source in self.unknowns}).items():
            if x.shape[1:] != self.input_shape:
                raise UsageError(
                    f"The samples of {name} have the shape {x.shape[1:]}, and those of {self.experiences[0].name} "
                    f"{self.input_shape}. A stream needs one shape."
                )

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self.experiences[0].train.x.shape[1:])

    @property
    def input_preprocessing(self) -> Preprocessing:
        """`preprocessing` or, if there is none, what only brings a file to the input shape."""
        return self.preprocessing or Preprocessing(
            "vector" if len(self.input_shape) == 1 else self.medium, self.input_shape
        )

    def with_spare_labels(self) -> "Stream":
        """With room for some classes that `learn` may add, unless it has that."""
        return replace(self, spare_labels=max(self.spare_labels, SPARE_LABELS))

    def shown_as(self, labels: Array) -> Array:
        """One label for all those of a merged class."""
        return (
            np.array([self.merged.get(label, label) for label in labels.tolist()], np.int64) if self.merged else labels
        )

    def fingerprint(self, sources: Sequence[str] = ()) -> str:
        """A hash of every sample, label and role that is taught or tested. Names and unknowns are no part of it.

        An encoder's features differ in their last digits between processors, so the encoder and `sources`, the hashes
        of the data that it read, stand in for them.
        """
        manner = (self.online, tuple(self.label_budgets)) if self.online or self.label_budgets else ()
        paired = [value for value in (self.target_channels, self.delay) if value]
        outline = repr((len(self.classes), self.spare_labels, self.task_labels, *manner, *paired)).encode()
        splits = [split for e in self.experiences for split in (e.train, e.validation, e.test)]
        if (sources or self.origin) and self.preprocessing is not None and self.preprocessing.derived:
            origin = repr((self.preprocessing.recipe, self.origin or list(sources))).encode()
            return digest([outline, origin, *(split.y.tobytes() for split in splits)])
        return digest([outline, *(part for split in splits for part in split.content())])

    def identify(self, source: Unknowns) -> str:
        """A hash of the samples that `source` gives the exam."""
        if self.preprocessing is not None and self.preprocessing.derived and (source.origin or source.near):
            # Near unknowns are the classes that the fingerprint's data has and its labels lack.
            return digest([repr((source.origin, len(source.test))).encode()])
        return digest(Samples(source.test, np.zeros(len(source.test), np.int64)).content())

    def prepared_by(self, preprocessing: Preprocessing) -> "Stream":
        """Note how the inputs were made. Feature vectors are standardised, each by the training data seen so far."""
        if len(self.input_shape) != 1:
            return replace(self, preprocessing=preprocessing)
        first_varied = np.zeros(self.input_shape, np.int64)
        for index, experience in enumerate(self.experiences):
            x, before = experience.train.x, preprocessing.scale
            preprocessing = preprocessing.fitted(x) if before is None else preprocessing.extended([x])
            if before is not None:
                first_varied[np.not_equal(before, preprocessing.scale or ())] = index
        stream = replace(self._map(preprocessing.transform.standardize.array), preprocessing=preprocessing)
        tests = {e.name: e.test.x for e in stream.experiences} | {u.name: u.test for u in stream.unknowns}
        bound = replace(preprocessing, limit=preprocessing.limit * FAR).transform.standardize.bound
        for name, x in tests.items():
            if len(x) and np.abs(x).max() > bound:
                raise UsageError(f"A test sample of {name} has a value far beyond the training data's. Remove it.")
        return replace(stream, first_varied=first_varied.tolist())

    def as_of(self, index: int) -> "Stream":
        """The stream with 0 for each feature that has not varied by experience `index`, and so has no scale yet."""
        later = np.array(self.first_varied) > index
        return self._map(lambda x: np.where(later, np.float32(0), x), training=False) if later.any() else self

    def converted(self, image_size: int | None, encoder: str | None) -> "Stream":
        """The stream with all its images scaled to `image_size` or replaced by an encoder's features."""
        if image_size is None and encoder is None:
            return self
        if encoder in PATCH_ENCODERS:
            return self.converted(image_size, None)._as_patches(encoder)
        if len(self.input_shape) != 3 or self.medium != "image" or self.target_channels:
            key = "image_size" if encoder is None else "encoder"
            raise UsageError(f"scenario.{key} is for plain images, which this scenario does not have. Leave it out.")
        if encoder is None:
            shape = (self.input_shape[0], image_size or 0, image_size or 0)
            stream = self._map(lambda x: resized(x, shape, "the scenario"))
            return replace(stream, preprocessing=Preprocessing("image", shape))
        return self._encoded(Preprocessing.for_encoder(encoder, image_size))

    def _as_patches(self, name: str) -> "Stream":
        from ..encoders import patches
        from ..encoders.drawing import Drawing

        if len(self.input_shape) != 3 or self.medium not in FILE_MEDIA or self.target_channels:
            raise UsageError(
                f"scenario.encoder={name} is for images and spectrograms, which this scenario does not have. "
                "Leave it out."
            )
        images = [experience.train.x for experience in self.experiences]
        stream = self._encoded(self.input_preprocessing.with_patches(name, patches.fit(name, images[0])))
        train = {key: value for key, value in self.train.items() if key not in ("backbone", "augment", "normalize")}
        return replace(stream, train=train, drawing=Drawing.of([e.train.x for e in stream.experiences], images))

    def _encoded(self, preprocessing: Preprocessing) -> "Stream":
        known = replace(self, unknowns=[replace(source, origin=self.identify(source)) for source in self.unknowns])
        stream = known._map(lambda x: preprocessing.arrays(x, "the scenario", cache=True))
        return replace(stream, medium="vector", origin=self.fingerprint()).prepared_by(preprocessing)

    def _map(self, change: Callable[[Array], Array], *, training: bool = True) -> "Stream":
        experiences = [copy.copy(experience) for experience in self.experiences]
        for e in experiences:
            e.validation, e.test = (replace(part, x=change(part.x)) for part in (e.validation, e.test))
            e.train = replace(e.train, x=change(e.train.x)) if training else e.train
        unknowns = [replace(u, test=change(u.test), validation=change(u.validation)) for u in self.unknowns]
        return replace(self, experiences=experiences, unknowns=unknowns)

    def reordered(self, order: Sequence[int]) -> "Stream":
        """With other labels: the class that was `order[i]` becomes `i`."""
        label = np.argsort(order)

        def changed(e: Experience) -> Experience:
            splits = (replace(part, y=label[part.y]) for part in (e.train, e.validation, e.test))
            return Experience.of(e.name, sorted(label[e.labels].tolist()), *splits)

        return replace(self, experiences=list(map(changed, self.experiences)), classes=[self.classes[i] for i in order])

    def without_test_data(self) -> "Stream":
        """The same stream with the validation data in place of the test data."""
        experiences = [copy.copy(experience) for experience in self.experiences]
        for experience in experiences:
            if experience.labels and not len(experience.validation):
                raise UsageError(f"The experience {experience.name} has no validation samples to tune on.")
            experience.test = experience.validation
        unknowns = [replace(source, test=source.validation) for source in self.unknowns if len(source.validation)]
        return replace(self, experiences=experiences, unknowns=unknowns, refit=())

    def benchmark(self) -> Any:
        """An Avalanche benchmark with `train_stream`, `validation_stream` and `test_stream`."""
        from .tensors import benchmark

        splits = {name: [getattr(e, name) for e in self.experiences] for name in ("train", "validation", "test")}
        return benchmark(splits, [e.labels for e in self.experiences], task_labels=self.task_labels)
