"""What is slow to compute, kept on disk by the contents that it was computed from. A damaged entry is made again.

Every entry that holds samples names them by their keys, so that `forget` can find them.
"""

import hashlib
import shutil
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from ..common.console import track
from ..common.errors import UsageError
from ..common.files import PARTIAL, atomic, hash_files, read_file, writing
from ..common.hashing import digest
from ..common.locations import cache_dir, locked, private_cache
from ..io.lazy_images import in_file
from ..io.media import Array

FOLDER = "derived"
BATCH = 16
SAVE_EVERY = 20.0  # seconds: the most work that an interruption loses
_KEY_BYTES = 16

Encode = Callable[[Sequence[int]], Array]
"""The features of the samples with these indices."""
_ASKED: ContextVar[set[bytes] | None] = ContextVar("samples asked for without the cache", default=None)


@contextmanager
def without_cache() -> Iterator[set[bytes]]:
    """Within the block, everything is computed anew, and no file is written. It yields the keys that were asked for."""
    token = _ASKED.set(asked := set[bytes]())
    try:
        yield asked
    finally:
        _ASKED.reset(token)


def _key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:_KEY_BYTES]


def note_files(files: Sequence[Path]) -> None:
    """Within `without_cache`, count these as asked for. A larger set that has them may have been `decoded`."""
    if (asked := _ASKED.get()) is not None:
        asked.update(_key(read_file(file)) for file in files)


def _groups(indices: Sequence[int], size: int) -> list[Sequence[int]]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def encode_all(count: int, encode: Encode, batch: int = BATCH) -> Array:
    """Without the cache."""
    return np.concatenate([encode(group) for group in track(_groups(range(count), batch), "Encoding")])


def cached_features(recipe: str, contents: Iterable[bytes], encode: Encode, batch: int = BATCH) -> Array:
    """The features of at least one sample. `contents` identify them, and `recipe` all else that bears on them."""
    keys = list(map(_key, contents))
    if (asked := _ASKED.get()) is not None:
        asked.update(keys)
        return encode_all(len(keys), encode, batch)
    folder = private_cache(FOLDER) / f"features-{digest([recipe.encode()])}"
    with locked(folder):
        wanted = set(keys)
        found = {key: row for _, rows in _parts_with(folder, wanted) for key, row in rows.items() if key in wanted}
        missing = list({key: index for index, key in enumerate(keys) if key not in found}.values())
        new: dict[bytes, Array] = {}
        saved = time.monotonic()
        try:
            for group in track(_groups(missing, batch), "Encoding"):
                # Every batch is filled up, as a smaller one may be rounded in another way.
                features = encode([*group, *[group[0]] * (batch - len(group))])
                new |= {keys[index]: row for index, row in zip(group, features, strict=False)}
                if time.monotonic() - saved > SAVE_EVERY:
                    _write(folder, new)
                    found, new, saved = found | new, {}, time.monotonic()
        finally:
            _write(folder, new)
    found |= new
    return np.stack([found[key] for key in keys])


def _parts_with(folder: Path, wanted: set[bytes]) -> Iterator[tuple[Path, dict[bytes, Array]]]:
    """Each file that has any of the keys, with all its rows."""
    for file in sorted(folder.glob("*.npz")):
        try:
            with np.load(file) as part:
                keys = [key.tobytes() for key in part["keys"]]
                rows = {} if wanted.isdisjoint(keys) else dict(zip(keys, part["x"], strict=True))
        except MemoryError:
            raise
        except Exception:  # a damaged archive can make its readers raise nearly anything
            file.unlink()
        else:
            yield from [(file, rows)] if rows else ()


def _write(folder: Path, features: dict[bytes, Array]) -> None:
    if features:
        with atomic(folder / f"{uuid.uuid4().hex}.npz", private=True) as file:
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
    if _ASKED.get() is not None:
        return np.stack(list(map(decode, files)))
    folder = private_cache(FOLDER) / f"images-{digest([repr((shape, how)).encode(), hash_files(files).encode()])}"
    path, checksum = folder / "all.pixels", folder / "checksum"
    with locked(folder):
        if not (path.exists() and checksum.exists() and checksum.read_bytes() == _checksum(path)):
            with atomic(folder / "keys", private=True) as file:
                file.writelines(_key(read_file(one)) for one in files)
            with atomic(path, private=True) as pixels:
                pixels.writelines(decode(file).tobytes() for file in track(files, "Reading images"))
            with atomic(checksum, private=True) as file:
                file.write(_checksum(path))
    rows: Array = in_file(path, len(files), shape)
    return rows


def cached_constant(recipe: str, compute: Callable[[], Array]) -> Array:
    """The result of `compute`, which depends on `recipe` alone, and on no sample."""
    if _ASKED.get() is not None:
        return compute()
    path = private_cache(FOLDER) / f"constant-{digest([recipe.encode()])}.npz"
    with locked(path):
        try:
            with np.load(path) as arrays:
                return np.asarray(arrays["x"])
        except Exception:  # it is not there yet, or damaged, which can make its readers raise nearly anything
            x = compute()
        with atomic(path, private=True) as file:
            np.savez(file, x=x)
    return x


def remove_samples(keys: set[bytes]) -> None:
    """Take these samples out of every entry, whichever encoder made it. An entry that names no samples may hold any."""
    root = cache_dir() / FOLDER
    with writing(root):
        for entry in sorted(root.glob("[!.]*")) if keys else ():
            kind = entry.name.partition("-")[0]
            with locked(entry):
                if kind == "features":
                    _remove_features(entry, keys)
                elif kind == "images" and _may_hold(entry, keys):
                    shutil.rmtree(entry)
                elif kind != "constant" and entry.is_file():
                    entry.unlink()


def _remove_features(folder: Path, keys: set[bytes]) -> None:
    for abandoned in folder.glob(f".*{PARTIAL}"):
        abandoned.unlink()
    for file, rows in _parts_with(folder, keys):
        _write(folder, {key: row for key, row in rows.items() if key not in keys})
        file.unlink()


def _may_hold(folder: Path, keys: set[bytes]) -> bool:
    held = (folder / "keys").read_bytes() if (folder / "keys").exists() else b""
    return not held or any(held[i : i + _KEY_BYTES] in keys for i in range(0, len(held), _KEY_BYTES))


def clear() -> Path:
    """Remove all that was derived from samples, and return the folder that held it."""
    root = cache_dir() / FOLDER
    if root.is_symlink():
        raise UsageError(f"{root} is a link to {root.resolve()}, which may hold other files. Empty that yourself.")
    with writing(root):
        if root.exists():
            shutil.rmtree(root)
    return root
