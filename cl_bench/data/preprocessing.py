"""From a user's files and arrays to a model's inputs. Training, `predict` and `learn` all go through here."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
from PIL import Image

from ..common.console import track
from ..common.errors import UsageError
from ..interface.learner import Normalization
from . import limits, pixels, rows, scaling
from .arrays import Array, Medium
from .cache import decoded, read_file
from .encoders import is_file, load_encoder
from .features import cached_features, encode_all
from .images import resize, resized
from .readers import audio
from .readers.photos import read_image
from .readers.uploads import File

NOUN = {
    "image": "images",
    "audio": "sounds",
    "vector": "feature vectors",
    "series": "time series",
    "text": "text",
    "table": "a table",
}


class Faults(dict[int, str]):
    """Why each sample that cannot be used cannot, by its index. Zeros stand in its place."""

    def __init__(self) -> None:
        super().__init__()
        self.blank: set[int] = set()
        """The samples that can be used but hold nothing: an image of one colour, silence, or no text."""


class Column(TypedDict):
    """A column of a table that is a feature."""

    name: str
    kind: str
    width: int
    """How many numbers a cell becomes. A category becomes its index, which is made one-hot later."""
    fill: NotRequired[float]
    """What stands for a gap: the training data's median, or its most frequent category."""
    categories: NotRequired[list[str]]
    shape: NotRequired[tuple[int, ...]]


@dataclass(frozen=True)
class Preprocessing:
    """How a file or an array becomes an input. `Sources.own` chooses one, and a run keeps it for `predict`.

    Attributes:
        medium: `image`, `audio`, `vector`, `series`, `text` or `table`.
        encoder: The frozen model whose features replace an image or a text.
        encoder_hash: A hash of its weights.
        centre: What is taken from each feature.
        scale: What each feature is then divided by. With 0, it has never varied, and is ignored.

    Examples:
        >>> data.Preprocessing("image", (1, 4, 4)).arrays(np.zeros((2, 3, 8, 8), np.uint8), "my array").shape
        (2, 1, 4, 4)
    """

    medium: Medium
    shape: tuple[int, ...]
    """What a sample is brought to, before any encoder."""
    encoder: str | None = None
    encoder_hash: str | None = None
    centre: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None
    interpolation: str = "bilinear"
    """How an image is scaled for the encoder."""
    normalization: Normalization | None = None
    """The mean and standard deviation of each channel: those that the encoder wants, or those of the time series."""
    white: tuple[str, int] | None = None
    """The type of the training images' values, and the value that stands for white in that type."""
    whole: bool = False
    """True if all of a sound is read, and not its first second."""
    offset: tuple[float, ...] | None = None
    """What is taken from each feature before it is rounded to float32."""
    columns: tuple[Column, ...] = ()
    """The columns of a table that are read."""
    label_column: str | None = None
    """The column of the labels, or the level of the folders that are classes."""
    blanks: bool = False
    """True if images of one colour are among what is taught, and so are not unknown."""
    encoder_settings: str | None = None
    """A hash of the encoder's config. A run with another is another run."""
    compressed: bool = False
    """True if a feature grows only with its logarithm once it is over 20 scales from its centre."""
    limit: float = scaling.FAR
    """How many scales from its centre a feature may lie before the sample counts as faulty."""

    @property
    def derived(self) -> bool:
        """True if the inputs are computed, so that their last digits differ between processors."""
        return self.encoder is not None or self.medium == "series"

    def check(self, medium: Medium, origin: object) -> None:
        if medium != self.medium:
            raise UsageError(f"{origin} holds {NOUN[medium]}, and this run is on {NOUN[self.medium]}.")

    def files(self, paths: Sequence[Any], *, cache: bool = False, faults: Faults | None = None) -> Array:
        """Read images or sounds. With `cache`, what is slow to compute or too large for memory is kept on disk.

        With `faults`, a file that cannot be read is noted there, and does not stop the others.
        """

        def read(file: File | Image.Image) -> Array:
            if self.medium == "image":
                return read_image(file, self.shape, self.interpolation, self.white)
            if isinstance(file, Image.Image):
                raise UsageError("This is an image, and this run is on sounds.")
            return audio.read_sound(file, whole=self.whole)

        def spared(index: int) -> Array:
            try:
                image = read(paths[index])
            except UsageError as error:
                if faults is None:
                    raise
                faults[index] = str(error)
                return np.zeros(self.shape, np.uint8)
            if faults is not None and pixels.blank(image[None])[0]:
                faults.blank.add(index)
            return image

        if self.medium == "audio" and cache:
            return audio.read_sounds(paths, whole=self.whole)
        if self.encoder is not None:
            return self._encoded(len(paths), map(read_file, paths) if cache else None, spared)
        size = len(paths) * math.prod(self.shape)
        limits.check_images(size, "The images")
        if cache and size > rows.LARGE:
            return decoded(paths, self.shape, read, self.white)
        x = np.empty((len(paths), *self.shape), np.uint8)
        for i in track(range(len(paths)), f"Reading {NOUN[self.medium]}"):
            x[i] = spared(i)
        return x

    def arrays(self, x: Array, origin: object, *, cache: bool = False) -> Array:
        """Convert samples that are already in the form that `Samples` holds."""
        if x.ndim == 2 or self.medium not in ("image", "audio"):
            self.check_shape(x, origin)
        if self.encoder is None:
            limits.check_images(len(x) * math.prod(self.shape), origin)
            return self.standardise(resized(x, self.shape))
        if not len(x):
            return self.arrays(np.zeros((1, *x.shape[1:]), np.uint8), origin)[:0]
        contents = (repr(row.shape).encode() + row.tobytes() for row in x) if cache else None
        return self._encoded(len(x), contents, lambda i: resize(x[i][None], self.shape, self.interpolation)[0])

    def check_shape(self, x: Array, origin: object) -> None:
        if x.shape[1:] != tuple(self.shape):
            raise UsageError(f"The samples of {origin} have the shape {x.shape[1:]}, and this run takes {self.shape}.")

    def check_weights(self, found: str) -> None:
        if found != self.encoder_hash:
            raise UsageError(f"The weights of {self.encoder} are not those that this run was trained on. Restore them.")

    def _encoded(self, count: int, contents: Iterable[bytes] | None, image: Callable[[int], Array]) -> Array:
        """The features are cached if the images' `contents` are given."""

        encoder = load_encoder(str(self.encoder), self.shape[-1])
        self.check_weights(encoder.hash)

        def encode(indices: Sequence[int]) -> Array:
            return encoder.encode(np.stack([image(i) for i in indices]), self.normalization)

        key = f"{self.recipe} {encoder.settings}"
        features = encode_all(count, encode) if contents is None else cached_features(key, contents, encode)
        return self.standardise(features)

    @property
    def recipe(self) -> str:
        """All that an encoder's features depend on, besides the images."""
        deep = (self.white,) if self.white and self.white[0] != "uint8" else ()
        parts = (self.encoder_hash, tuple(self.shape), self.interpolation, self.normalization, *deep)
        return repr(parts) + (" compressed" if self.compressed else "")

    @classmethod
    def for_encoder(cls, name: str, image_size: int | None) -> "Preprocessing":
        """With the size, the normalisation and the interpolation that the encoder's weights ask for."""
        name = str(Path(name).expanduser().absolute()) if is_file(name) and ":" not in name[2:] else name
        model = load_encoder(name, image_size)
        if model.doubt:
            raise UsageError(model.doubt)
        settings: dict[str, Any] = {"interpolation": model.interpolation, "normalization": model.normalization}
        return cls("image", (3, model.side, model.side), name, model.hash, encoder_settings=model.settings, **settings)

    @property
    def factors(self) -> Array:
        """What each centred feature is divided by."""
        scale = np.array(self.scale, np.float32)
        return np.where(scale > 0, scale, np.float32(np.inf))

    def standardise(self, x: Array) -> Array:
        if self.centre is None or self.scale is None:
            return x
        with np.errstate(over="ignore"):
            z = np.asarray((x - np.array(self.centre, np.float32)) / self.factors)
        return scaling.compress(z) if self.compressed else z

    @property
    def bound(self) -> float:
        """The largest value that `standardise` gives for a sound sample."""
        if self.scale is None:
            return 1e30
        return float(scaling.compress(np.array(self.limit))) if self.compressed else self.limit

    def unscaled(self) -> "Preprocessing":
        return replace(self, centre=None, scale=None, compressed=False)

    def fitted(self, x: Array, *later: Array) -> "Preprocessing":
        """With a centre and a scale for vectors, from `x`. A feature that first varies in `later` is scaled there."""
        if x.ndim != 2:
            return self
        one_unit = self.encoder is not None and self.medium != "table"
        centre, scale = x.mean(0, dtype=np.float64), scaling.shared_scale(x) if one_unit else scaling.own_scales(x)
        first = replace(self, centre=tuple(centre.tolist()), scale=tuple(scale.tolist()), compressed=not one_unit)
        return first.extended(later)

    def extended(self, parts: Sequence[Array]) -> "Preprocessing":
        """With a scale for each feature that had never varied, from the first of `parts` in which it does."""
        if self.scale is None:
            return self
        centre, scale, limit = np.array(self.centre, np.float32).astype(np.float64), np.array(self.scale), self.limit
        for x in filter(len, parts):
            scale = scale if scale.all() else np.where(scale > 0, scale, scaling.own_scales(x, centre))
            reach = np.maximum(x.max(0) - centre, centre - x.min(0))[scale > 0] / scale[scale > 0]
            limit = max(limit, scaling.FAR * float(reach.max(initial=0)) / scaling.WIDEST)
        return replace(self, scale=tuple(scale.tolist()), limit=limit)
