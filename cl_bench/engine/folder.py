"""A run folder: who may write to it, and its log."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from ..common.errors import UsageError
from ..common.files import PARTIAL, writing
from ..results.record import FILE, Record, read_record

LOCK = ".lock"


def finished(folder: Path) -> Record | None:
    with writing(folder):
        if not (folder / FILE).exists():
            return None
    try:
        return read_record(folder)
    except UsageError as error:
        raise UsageError(
            f"{error}\nIt is left as it is. Move it away, and the same command writes it again."
        ) from error


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder. The system lets go of the lock if the process is killed."""
    lock = FileLock(folder / LOCK, timeout=0)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise UsageError(
                f"Another process is working on this run, in {folder}. Wait for it to end, or choose another --out."
            ) from error
    try:
        for partial in folder.rglob(f".*{PARTIAL}"):
            partial.unlink()
        yield
    finally:
        if all(path.name == LOCK for path in folder.iterdir()):  # refused before it began
            with suppress(OSError):
                (folder / LOCK).unlink(missing_ok=True)
                folder.rmdir()
        lock.release()


def log(folder: Path, message: str) -> None:
    with writing(folder), (folder / "run.log").open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}  {message}\n")
