"""A run folder: who may write to it, what it is for, and its log."""

import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from ..common.console import plain
from ..common.errors import UsageError
from ..common.files import PARTIAL, write_text, writing
from ..common.locks import BusyError, holding
from ..common.models import Model
from ..common.wording import text
from ..planning.options import flatten
from ..planning.plan import Request
from .record import FILE, Record
from .record_reader import read_record

LOCK, LOG, ABOUT, FAILURE, CHECKPOINT = ".lock", "run.log", "run.json", "failure.txt", "checkpoint.pt"
PATIENCE = 0.5  # seconds, as `status` takes the lock for a moment


class BusyFolderError(UsageError):
    """Another process is working on the run."""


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
    """Hold the folder. A process that is killed loses its hold."""
    with ExitStack() as stack:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(holding(folder / LOCK, PATIENCE))
            except BusyError as error:
                raise BusyFolderError(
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


class About(Model):
    """What a run was asked to do, for `status`."""

    label: str
    scenario: str
    seed: int
    options: dict[str, str]

    @classmethod
    def of(cls, request: Request) -> "About":
        strategy, scenario, policy = (
            getattr(p, "name", p) for p in (request.strategy, request.scenario, request.policy)
        )
        label = request.label or f"{strategy}{f' + {policy}' if policy else ''}"
        options = {key: text(value) for key, value in flatten(request.options).items()}
        return cls(label=label, scenario=str(scenario), seed=request.seed, options=options)

    @property
    def settings(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.options.items())

    def __str__(self) -> str:
        return f"{self.label} on {self.scenario}, seed {self.seed}" + (f" ({self.settings})" if self.options else "")


def begin(folder: Path, request: Request) -> None:
    about = About.of(request)
    write_text(folder / ABOUT, about.model_dump_json() + "\n")
    (folder / FAILURE).unlink(missing_ok=True)
    log(folder, f"Starting {about}, on {platform.node()} as process {os.getpid()}.")


def note_failure(folder: Path, request: Request, cause: str) -> None:
    with suppress(UsageError):  # the disk may be what failed
        write_text(folder / FAILURE, plain(cause) + "\n")
        log(folder, f"{About.of(request)} failed: {cause}")


def log(folder: Path, message: str) -> None:
    with writing(folder), (folder / LOG).open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}  {message}\n")
