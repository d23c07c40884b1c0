"""Derived and downloaded files, in the user's cache folder."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from ..common.console import track
from ..common.errors import UsageError
from ..common.files import atomic, writing
from ..common.hashing import digest
from ..common.locks import holding
from .arrays import Array
from .rows import in_file


def cache_dir() -> Path:
    return platformdirs.user_cache_path("cl-bench")


def data_dir(chosen: Path | None = None) -> Path:
    return Path(chosen or os.environ.get("CL_BENCH_DATA") or cache_dir() / "data").expanduser()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Let one process at a time make `path`."""
    with ExitStack() as stack:
        with writing(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(holding(path.with_name(f".{path.name}.lock")))
        yield


def read_file(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from error


def hash_files(files: Sequence[Path]) -> str:
    return digest(map(read_file, files))


def _checksum(path: Path) -> bytes:
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**24):
            value = zlib.crc32(block, value)
    return b"%08x" % value


def decoded(
    files: Sequence[Path], shape: tuple[int, ...], decode: Callable[[Path], Array], how: object = None
) -> Array:
    """Images as `Rows` in a file of the cache, which is made once. `how` is all else that `decode` depends on."""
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
