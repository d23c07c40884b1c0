"""Writes that either happen in full or leave the old file alone."""

import functools
import os
import shutil
import socket
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import UsageError
from .hashing import digest

PARTIAL = ".partial"
ABANDONED_SECONDS = 24 * 3600


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into a message."""
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write to {path}: {error.strerror or error}. Choose a folder that you can write to and has space."
        ) from error


@functools.lru_cache(maxsize=1024)  # once for a folder, which may be given very many files
def _remove_abandoned(folder: Path, host: str) -> None:
    """Remove what killed processes were writing. Of another machine's, only the age can tell."""
    for file in folder.glob(f".*-*-*{PARTIAL}"):
        import psutil

        with suppress(OSError, ValueError):
            owner, process, unique = file.name[1:].removesuffix(PARTIAL).split("-")
            uuid.UUID(unique)  # or else it is not ours
            old = time.time() - file.stat().st_mtime > ABANDONED_SECONDS
            if old or (owner == host and not psutil.pid_exists(int(process))):
                shutil.rmtree(file) if file.is_dir() else file.unlink()


@contextmanager
def _in_place_of(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, for what is being written."""
    host = digest([socket.gethostname().encode()])[:8]
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent.absolute(), host)
        try:
            yield path.with_name(f".{host}-{os.getpid()}-{uuid.uuid4().hex}{PARTIAL}")
        except (RuntimeError, ValueError) as error:  # a writer that was stopped then fails to close its archive
            if isinstance(error.__context__, OSError | KeyboardInterrupt):
                raise error.__context__ from None
            raise


@contextmanager
def atomic(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once the block has ended without an error."""
    with _in_place_of(path) as partial:
        try:
            partial.touch(0o600 if private else 0o666)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """As `atomic`, for a folder. `path` must be missing or empty."""
    with _in_place_of(path) as partial:
        try:
            partial.mkdir()
            yield partial
            if path.exists():
                path.rmdir()
            partial.rename(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def read_file(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from error


def hash_files(files: Sequence[Path]) -> str:
    return digest(map(read_file, files))
