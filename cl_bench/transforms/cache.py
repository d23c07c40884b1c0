"""What is slow to compute, kept on disk by the contents that it was computed from. A damaged entry is made again."""

import hashlib
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from ..common.console import track
from ..common.files import atomic, hash_files
from ..common.hashing import digest
from ..common.locations import cache_dir, locked
from ..io.lazy_images import in_file
from ..io.media import Array

BATCH = 16
SAVE_EVERY = 20.0  # seconds: the most work that an interruption loses

Encode = Callable[[Sequence[int]], Array]
"""The features of the images with these indices."""
_USED: ContextVar[bool] = ContextVar("cache", default=True)


@contextmanager
def without_cache() -> Iterator[None]:
    """Within the block, everything is computed anew, and no file is written."""
    token = _USED.set(False)
    try:
        yield
    finally:
        _USED.reset(token)


def _groups(indices: Sequence[int]) -> list[Sequence[int]]:
    return [indices[start : start + BATCH] for start in range(0, len(indices), BATCH)]


def encode_all(count: int, encode: Encode) -> Array:
    """Without the cache."""
    return np.concatenate([encode(group) for group in track(_groups(range(count)), "Encoding")])


def cached_features(recipe: str, contents: Iterable[bytes], encode: Encode) -> Array:
    """The features of at least one image. `contents` identify the images, and `recipe` all else that bears on them."""
    keys = [hashlib.sha256(content).digest()[:16] for content in contents]
    if not _USED.get():
        return encode_all(len(keys), encode)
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


def _checksum(path: Path) -> bytes:
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**24):
            value = zlib.crc32(block, value)
    return b"%08x" % value


def decoded(
    files: Sequence[Path], shape: tuple[int, ...], decode: Callable[[Path], Array], how: object = None
) -> Array:
    """Images in a file of the cache, as a `LazyImageArray`. `how` is all else that `decode` depends on."""
    if not _USED.get():
        return np.stack(list(map(decode, files)))
    path = cache_dir() / "derived" / f"{digest([repr((shape, how)).encode(), hash_files(files).encode()])}.pixels"
    checksum = path.with_suffix(".crc")
    with locked(path):
        if not (path.exists() and checksum.exists() and checksum.read_bytes() == _checksum(path)):
            with atomic(path) as pixels:
                pixels.writelines(decode(file).tobytes() for file in track(files, "Reading images"))
            with atomic(checksum) as file:
                file.write(_checksum(path))
    rows: Array = in_file(path, len(files), shape)
    return rows


def cached(recipe: str, files: list[Path], compute: Callable[[], Array]) -> Array:
    """The result of `compute`, kept for as long as `recipe` and the contents of `files` stay the same."""
    if not _USED.get():
        return compute()
    path = cache_dir() / "derived" / f"{digest([recipe.encode(), hash_files(files).encode()])}.npz"
    with locked(path):
        try:
            with np.load(path) as arrays:
                return np.asarray(arrays["x"])
        except Exception:  # it is not there yet, or damaged, which can make its readers raise nearly anything
            x = compute()
        with atomic(path) as file:
            np.savez(file, x=x)
    return x
