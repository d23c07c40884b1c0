"""Labelled samples in memory."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from ..common.hashing import Content, digest
from ..io.dataset import set_aside
from ..io.labels import check_spelling
from ..io.lazy_images import LazyImageArray, chunks, join, transformed
from ..io.media import Array, Medium

VALIDATION_SHARE = 0.05


@dataclass(frozen=True)
class Samples:
    """Inputs with their labels. An index, a slice or a mask picks some of them.

    Examples:
        >>> samples = data.Samples(np.zeros((40, 3), np.float32), np.arange(40) % 2)
        >>> len(samples.of_classes([1])), samples[:1].labels
        (20, [0])
    """

    x: Array
    """uint8 (n, channels, height, width), or float32 (n, features). Images that are no plain pixels are float32.

    Images of more than 512 MiB stay on disk. They can be picked by row, and `np.asarray` reads them.
    """
    y: Array
    """int64 (n,)."""
    groups: Array | None = None
    """If samples belong together, as those of one subject do: the number of each one's group."""

    def __post_init__(self) -> None:
        if (self.x.ndim, self.x.dtype.name) not in ((4, "uint8"), (4, "float32"), (2, "float32")):
            raise ValueError(
                f"x must be uint8 (n, channels, height, width) or float32 (n, features), not {self.x.dtype} "
                f"{self.x.shape}; cl_bench.data.from_arrays converts other forms"
            )
        if self.y.shape != (len(self.x),) or self.y.dtype != np.int64:
            raise ValueError(f"y must be int64 ({len(self.x)},), not {self.y.dtype} {self.y.shape}")

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Array | slice) -> "Samples":
        return Samples(self.x[index], self.y[index], None if self.groups is None else self.groups[index])

    @property
    def labels(self) -> list[int]:
        """The labels that occur, in order."""
        return [int(label) for label in np.unique(self.y)]

    def of_classes(self, labels: Iterable[int]) -> "Samples":
        """The samples that have one of `labels`."""
        return self[np.isin(self.y, list(labels))]

    def split(self, share: float, seed: int = 0) -> tuple["Samples", "Samples"]:
        """Set `share` of each class aside: at least one sample, if it has two. Returns (rest, set aside).

        If there are `groups`, those with the highest numbers are set aside whole.
        """
        aside = set_aside(self.y, share, seed, self.groups)
        return self[~aside], self[aside]

    def in_canonical_order(self) -> "Samples":
        """Sorted by the SHA-256 of each sample's bytes, an image's in (height, width, channel) order, then by label."""
        rows = self.x.transpose(0, 2, 3, 1) if self.x.ndim == 4 else self.x
        keys = [
            (hashlib.sha256(row.tobytes()).digest(), label) for row, label in zip(rows, self.y.tolist(), strict=True)
        ]
        return self[np.array(sorted(range(len(self)), key=keys.__getitem__), dtype=np.int64)]

    def content(self) -> Iterator[Content]:
        """The bytes that a hash of them covers."""
        yield repr(self.x.shape).encode()
        yield (chunk.tobytes() for chunk in chunks(self.x))
        yield self.y.tobytes()
        if varying := getattr(self.x, "varying", None):
            yield varying.signature.encode()


def concatenate(parts: Sequence[Samples]) -> Samples:
    """The samples of all the parts, in turn.

    Args:
        parts: Samples of one shape.

    Examples:
        >>> digits = data.Sources().load("digits")
        >>> len(data.concatenate([digits.train, digits.test]))
        1797
    """
    groups = [part.groups for part in parts if part.groups is not None]
    y = np.concatenate([part.y for part in parts])
    grouped = groups and sum(map(len, groups)) == len(y)
    return Samples(join([part.x for part in parts]), y, np.concatenate(groups) if grouped else None)


@dataclass(frozen=True)
class ArrayData:
    """A data set. Label `i` stands for `classes[i]`.

    Attributes:
        train: The training samples.
        test: The test samples.
        classes: The name of each label.
        medium: `image`, `audio` or `vector`.
        validation_share: The share of each class's training samples that an experience holds out.
        unknown: The test inputs of classes that have no training sample, if your own data has such.
        test_is_held_out: True if cl-bench has set the test samples aside itself, as the data came without a split.

    Examples:
        >>> digits = data.Sources().load("digits")
        >>> digits.shape, digits.map(np.invert).train.x.max().item()
        ((1, 8, 8), 255)
    """

    train: Samples
    test: Samples
    classes: Sequence[str]
    medium: Medium = "image"
    validation_share: float = VALIDATION_SHARE
    unknown: Array | None = None
    test_is_held_out: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one input."""
        return tuple(self.train.x.shape[1:])

    def map(self, transform: Callable[[Array], Array]) -> Self:
        """Apply `transform` to the inputs of both splits."""

        def changed(x: Array) -> Array:
            return cast(Array, transformed(x, transform)) if isinstance(x, LazyImageArray) else transform(x)

        train, test = (replace(part, x=changed(part.x)) for part in (self.train, self.test))
        return replace(self, train=train, test=test, unknown=None if self.unknown is None else changed(self.unknown))

    def relabelled(self, known: Sequence[str]) -> Self:
        """Relabel by name, so that the `known` classes keep their labels and any others follow them."""
        classes = list(dict.fromkeys([*known, *self.classes]))
        check_spelling(self.classes, known)
        label = {name: i for i, name in enumerate(classes)}
        table = np.array([label[name] for name in self.classes], dtype=np.int64)
        train, test = (replace(part, y=table[part.y]) for part in (self.train, self.test))
        return replace(self, train=train, test=test, classes=classes)

    def content_hash(self) -> str:
        """A hash of both splits."""
        return digest([*self.train.content(), *self.test.content()])
