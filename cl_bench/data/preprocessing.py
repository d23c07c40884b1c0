"""From a user's files and arrays to a model's inputs. Training, `predict` and `learn` all go through here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..common.console import track
from ..common.errors import UsageError
from ..common.hashing import digest
from . import limits
from .arrays import Array, Medium
from .cache import cached
from .images import resize
from .readers import audio
from .readers.photos import read_image

if TYPE_CHECKING:
    from .encoders import Encoder

ENCODER_BATCH = 16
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

    def check(self, medium: Medium, origin: object) -> None:
        if medium != self.medium:
            raise UsageError(f"{origin} holds {_NOUN[medium]}, and this run is on {_NOUN[self.medium]}.")

    def files(self, paths: Sequence[Path], *, cache: bool = False) -> Array:
        """Read images or sounds. With `cache`, what is slow to compute is kept."""
        if self.medium == "audio":
            return audio.read_sounds(paths) if cache else np.stack([audio.read_sound(path) for path in paths])
        if self.encoder is None:
            limits.check_bytes(len(paths) * math.prod(self.shape), "The images", "Lower scenario.image_size.")
            x = np.empty((len(paths), *self.shape), np.uint8)
            for i, path in enumerate(track(paths, "Reading images")):
                x[i] = read_image(path, self.shape)
            return x

        def encode() -> Array:
            groups = [paths[start : start + ENCODER_BATCH] for start in range(0, len(paths), ENCODER_BATCH)]
            images = (np.stack([read_image(path, self.shape) for path in group]) for group in track(groups, "Encoding"))
            return self._encoder().encode(images)

        return self.standardise(cached(self._recipe, list(paths), encode) if cache else encode())

    def arrays(self, x: Array, origin: object, *, cache: bool = False) -> Array:
        """Convert samples that are already in the form that `Samples` holds."""
        if (x.ndim == 2 or self.medium == "vector") and x.shape[1:] != self.shape:
            raise UsageError(f"The samples of {origin} have the shape {x.shape[1:]}, and this run takes {self.shape}.")
        if self.encoder is None:
            limits.check_bytes(len(x) * math.prod(self.shape), origin, "Lower scenario.image_size.")
            return self.standardise(resize(x, self.shape))

        def encode() -> Array:
            starts = track(range(0, len(x), ENCODER_BATCH), "Encoding")
            return self._encoder().encode(resize(x[start : start + ENCODER_BATCH], self.shape) for start in starts)

        recipe = f"{self._recipe} {x.shape} {digest([x.tobytes()])}"
        return self.standardise(cached(recipe, [], encode) if cache else encode())

    @property
    def _recipe(self) -> str:
        return f"features {self.encoder_hash} {self.shape}"

    def _encoder(self) -> "Encoder":
        from .encoders import load_encoder

        encoder = load_encoder(str(self.encoder))
        if encoder.hash != self.encoder_hash:
            raise UsageError(f"The weights of {self.encoder} are not those that this run was trained on. Restore them.")
        return encoder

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
