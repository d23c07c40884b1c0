"""The cache of an encoder's features. Each image is encoded once, whatever stream it is in."""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from ..common.console import track
from ..common.files import atomic
from ..common.hashing import digest
from .arrays import Array
from .cache import cache_dir, locked

BATCH = 16
SAVE_EVERY = 20.0  # seconds: the most work that an interruption loses

Encode = Callable[[Sequence[int]], Array]
"""The features of the images with these indices."""


def _groups(indices: Sequence[int]) -> list[Sequence[int]]:
    return [indices[start : start + BATCH] for start in range(0, len(indices), BATCH)]


def encode_all(count: int, encode: Encode) -> Array:
    """Without the cache."""
    return np.concatenate([encode(group) for group in track(_groups(range(count)), "Encoding")])


def cached_features(recipe: str, contents: Iterable[bytes], encode: Encode) -> Array:
    """The features of at least one image. `contents` identify the images, and `recipe` all else that bears on them."""
    keys = [hashlib.sha256(content).digest()[:16] for content in contents]
    folder = cache_dir() / "derived" / f"features-{digest([recipe.encode()])}"
    with locked(folder):
        found = _read(folder, set(keys))
        missing = list({key: index for index, key in enumerate(keys) if key not in found}.values())
        new: dict[bytes, Array] = {}
        saved = time.monotonic()
        try:
            for group in track(_groups(missing), "Encoding"):
                # Every batch is filled up, as a smaller one may be rounded in another way.
                features = encode([*group, *[group[0]] * (BATCH - len(group))])
                new |= {keys[index]: row for index, row in zip(group, features, strict=False)}
                if time.monotonic() - saved > SAVE_EVERY:
                    _write(folder, new)
                    found, new, saved = found | new, {}, time.monotonic()
        finally:
            _write(folder, new)
    found |= new
    return np.stack([found[key] for key in keys])


def _read(folder: Path, wanted: set[bytes]) -> dict[bytes, Array]:
    found: dict[bytes, Array] = {}
    for file in sorted(folder.glob("*.npz")):
        try:
            with np.load(file) as part:
                keys = [key.tobytes() for key in part["keys"]]
                if not wanted.isdisjoint(keys):
                    found |= {key: row for key, row in zip(keys, part["x"], strict=True) if key in wanted}
        except MemoryError:
            raise
        except Exception:  # a damaged archive can make its readers raise nearly anything
            file.unlink()
    return found


def _write(folder: Path, features: dict[bytes, Array]) -> None:
    if features:
        with atomic(folder / f"{uuid.uuid4().hex}.npz") as file:
            keys = np.frombuffer(b"".join(features), np.uint8).reshape(len(features), -1)
            np.savez(file, keys=keys, x=np.stack(list(features.values())))
