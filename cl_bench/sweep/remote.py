"""What a dask worker does. If it shares no disk with the client, it keeps unfinished runs in its own cache folder."""

import pickle
import shutil
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ..common.console import quiet
from ..common.errors import RunError, UsageError
from ..common.locations import cache_dir, private_cache
from ..planning.plan import Request
from ..plugin.registry import Registry
from ..storage import curves
from ..storage.record import DIVERGED_FILE
from ..storage.run_folder import FAILURE, LOG
from . import grid
from .grid import Run
from .snapshot import Snapshot
from .worker import Worker

Files = Mapping[str, bytes]
T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """Unpickling it makes the call. The scheduler passes it on as bytes, and so needs no cl-bench."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return _answer, (self.function, self.arguments)


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bytes:
    return pickle.dumps(function(*arguments))


def _here(request: Request, snapshot: Snapshot, token: Path | None = None) -> tuple[Request, list[str]]:
    """The request, with this machine's folders. `token` is a file that the client has put into its own `--out`."""
    request, paths = replace(snapshot, homes={}).unpack(private_cache("plugins"), request)
    return replace(
        request, out=token.parent if token and token.exists() else private_cache("runs"), downloads=False
    ), paths


def _in_a_process(paths: Sequence[str], work: Callable[[Worker], T]) -> T:
    """It is ended if the task is cancelled."""
    import distributed

    host = distributed.get_worker()
    task = host.state.tasks[host.get_current_task()]
    worker = Worker(paths)
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(work, worker)
            while not wait([future], 0.2).done and task.state != "cancelled":
                pass
        finally:
            worker.close()
    return future.result()


def _survey(requests: Sequence[Request]) -> list[Run] | str:
    try:
        with quiet():
            return grid.survey(requests, Registry(requests[0].plugins))
    except (UsageError, RunError) as error:
        return str(error)


def survey(requests: Sequence[Request], snapshot: Snapshot) -> list[Run] | str:
    """The runs as this worker sees them, or what it lacks."""
    first, paths = _here(requests[0], snapshot)
    local = [replace(request, plugins=first.plugins, out=first.out, downloads=False) for request in requests]
    runs = _in_a_process(paths, lambda worker: worker.call(_survey, local))
    return runs if isinstance(runs, str) else [replace(run, request=r) for run, r in zip(runs, requests, strict=True)]


def perform(run: Run, snapshot: Snapshot, token: Path) -> tuple[Run, Files]:
    """Do a run in a process of its own, and return the files of its folder that the client does not have."""
    request, paths = _here(run.request, snapshot, token)
    result = _in_a_process(paths, lambda worker: worker.do(replace(run, request=request)))
    folder, result = result.path, replace(result, request=run.request)
    if request.out == token.parent:
        return result, {}
    traces = (LOG, FAILURE, DIVERGED_FILE, curves.FILE)
    files = folder.rglob("*") if result.status == "done" else (folder / name for name in traces)
    shown = (file for file in files if file.is_file() and not file.name.startswith("."))
    return result, {file.relative_to(folder).as_posix(): file.read_bytes() for file in shown}


def forget(folder: Path) -> None:
    """Remove a run that the client has stored."""
    shutil.rmtree(cache_dir() / "runs" / folder, ignore_errors=True)
