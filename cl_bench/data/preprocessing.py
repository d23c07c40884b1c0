"""From a user's files and arrays to a model's inputs. Training, `predict` and `learn` all go through here."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.console import track
from ..common.errors import UsageError
from ..interface.learner import Normalization
from . import limits, rows
from .arrays import Array, Medium
from .cache import decoded, read_file
from .encoders import is_file, load_encoder
from .features import cached_features, encode_all
from .images import resize, resized
from .readers import audio
from .readers.photos import read_image

_NOUN = {"image": "images", "audio": "sounds", "vector": "feature vectors"}


@dataclass(frozen=True)
class Preprocessing:
    """How a file or an array becomes an input. `Sources.own` chooses one, and a run keeps it for `predict`.

    Attributes:
        medium: `image`, `audio` or `vector`.
        encoder: The frozen model whose features replace an image.
        encoder_hash: A hash of its weights.
        centre: What is taken from each feature.
        scale: What each feature is then divided by.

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
    """The mean and standard deviation that the encoder wants of each channel."""

    def check(self, medium: Medium, origin: object) -> None:
        if medium != self.medium:
            raise UsageError(f"{origin} holds {_NOUN[medium]}, and this run is on {_NOUN[self.medium]}.")

    def files(self, paths: Sequence[Path], *, cache: bool = False) -> Array:
        """Read images or sounds. With `cache`, what is slow to compute or too large for memory is kept on disk."""
        if self.medium == "audio":
            return audio.read_sounds(paths) if cache else np.stack([audio.read_sound(path) for path in paths])

        def read(path: Path) -> Array:
            return read_image(path, self.shape, self.interpolation)

        if self.encoder is not None:
            return self._encoded(len(paths), map(read_file, paths) if cache else None, lambda i: read(paths[i]))
        size = len(paths) * math.prod(self.shape)
        limits.check_images(size, "The images")
        if cache and size > rows.LARGE:
            return decoded(paths, self.shape, read)
        x = np.empty((len(paths), *self.shape), np.uint8)
        for i, path in enumerate(track(paths, "Reading images")):
            x[i] = read(path)
        return x

    def arrays(self, x: Array, origin: object, *, cache: bool = False) -> Array:
        """Convert samples that are already in the form that `Samples` holds."""
        if (x.ndim == 2 or self.medium == "vector") and x.shape[1:] != self.shape:
            raise UsageError(f"The samples of {origin} have the shape {x.shape[1:]}, and this run takes {self.shape}.")
        if self.encoder is None:
            limits.check_images(len(x) * math.prod(self.shape), origin)
            return self.standardise(resized(x, self.shape))
        if not len(x):
            return self.arrays(np.zeros((1, *x.shape[1:]), np.uint8), origin)[:0]
        contents = (repr(row.shape).encode() + row.tobytes() for row in x) if cache else None
        return self._encoded(len(x), contents, lambda i: resize(x[i][None], self.shape, self.interpolation)[0])

    def _encoded(self, count: int, contents: Iterable[bytes] | None, image: Callable[[int], Array]) -> Array:
        """The features are cached if the images' `contents` are given."""

        def encode(indices: Sequence[int]) -> Array:
            encoder = load_encoder(str(self.encoder), self.shape[-1])
            if encoder.hash != self.encoder_hash:
                raise UsageError(
                    f"The weights of {self.encoder} are not those that this run was trained on. Restore them."
                )
            return encoder.encode(np.stack([image(i) for i in indices]), self.normalization)

        features = encode_all(count, encode) if contents is None else cached_features(self.recipe, contents, encode)
        return self.standardise(features)

    @property
    def recipe(self) -> str:
        """All that an encoder's features depend on, besides the images."""
        return repr((self.encoder_hash, tuple(self.shape), self.interpolation, self.normalization))

    @classmethod
    def for_encoder(cls, name: str, image_size: int | None) -> "Preprocessing":
        """With the size, the normalisation and the interpolation that the encoder's weights ask for."""
        name = str(Path(name).expanduser().absolute()) if is_file(name) and ":" not in name[2:] else name
        model = load_encoder(name, image_size)
        if model.doubt:
            raise UsageError(model.doubt)
        settings: dict[str, Any] = {"interpolation": model.interpolation, "normalization": model.normalization}
        return cls("image", (3, model.side, model.side), name, model.hash, **settings)

    def standardise(self, x: Array) -> Array:
        if self.centre is None or self.scale is None:
            return x
        return np.asarray((x - np.array(self.centre, np.float32)) / np.array(self.scale, np.float32))

    def fitted(self, x: Array) -> "Preprocessing":
        """With a centre and scale for feature vectors, taken from `x`."""
        if x.ndim != 2:
            return self
        spread = x.std(0, dtype=np.float64)
        typical = float(np.median(spread[spread > 0])) if spread.any() else 1.0
        # An encoder's features share a unit. Elsewhere, one that hardly varies yet may well do so in later classes.
        scale = np.full_like(spread, typical) if self.encoder else np.maximum(spread, typical / 10)
        return replace(self, centre=tuple(x.mean(0, dtype=np.float64).tolist()), scale=tuple(scale.tolist()))
