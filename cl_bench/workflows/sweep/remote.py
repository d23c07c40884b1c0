"""What a dask worker does. It keeps unfinished runs in its own cache folder, and shares no disk with the client."""

import asyncio
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from ...common.console import quiet
from ...common.errors import RunError, UsageError
from ...common.files import atomic
from ...common.hashing import digest
from ...data.cache import cache_dir
from ...planning.plan import Request
from ...planning.registry import Registry
from ...results.record import DIVERGED_FILE
from . import grid
from .grid import Run
from .worker import Worker

Files = Mapping[str, bytes]


def _here(request: Request, plugins: Files) -> Request:
    """The request, with this machine's folders and its own copy of each plugin file."""
    paths = [cache_dir() / "plugins" / digest([source]) / Path(name).name for name, source in plugins.items()]
    for path, source in zip(paths, plugins.values(), strict=True):
        with atomic(path) as file:
            file.write(source)
    return replace(request, plugins=paths, out=cache_dir() / "runs", downloads=False)


def _survey(requests: Sequence[Request], plugins: Files) -> list[Run] | str:
    """The runs as this worker sees them, or what it lacks."""
    try:
        with quiet():
            local = [_here(request, plugins) for request in requests]
            runs = grid.survey(local, Registry(local[0].plugins))
    except (UsageError, RunError) as error:
        return str(error)
    return [replace(run, request=request) for run, request in zip(runs, requests, strict=True)]


async def survey(requests: Sequence[Request], plugins: Files) -> list[Run] | str:
    """In a thread, as the worker's event loop has to go on answering the scheduler."""
    return await asyncio.to_thread(_survey, requests, plugins)


def perform(run: Run, plugins: Files) -> tuple[Run, Files]:
    """Do a run in a process of its own, and return all the files of its folder."""
    import distributed

    request = _here(run.request, plugins)
    host = distributed.get_worker()
    task = host.state.tasks[host.get_current_task()]
    worker = Worker()
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(worker.do, replace(run, request=request))
            while not wait([future], 0.2).done and task.state != "cancelled":
                pass
        finally:
            worker.close()
    result = replace(future.result(), request=run.request)
    if result.folder is None:
        return result, {}
    folder = request.out / result.folder
    files = folder.rglob("*") if result.status == "done" else [folder / "run.log", folder / DIVERGED_FILE]
    shown = (file for file in files if file.is_file() and not file.name.startswith("."))
    return result, {file.relative_to(folder).as_posix(): file.read_bytes() for file in shown}


def forget(folder: Path) -> None:
    """Remove a run that the client has stored."""
    shutil.rmtree(cache_dir() / "runs" / folder, ignore_errors=True)
