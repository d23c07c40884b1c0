"""A process that does one run after another, so that a crash costs one run and the imports are paid once."""

import gc
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import loky
import psutil

from ..common.console import quiet
from ..common.errors import IncompatibleError, RunError, UsageError, one_line
from ..common.process import own_the_process
from ..planning.plan import resolve
from ..storage.run_folder import FAILURE, BusyFolderError, log
from ..training import execution
from ..training.job import prepare
from .grid import Run

T = TypeVar("T")

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Worker:
    """A pool of one process: in a larger pool, one that dies takes the runs of the others with it."""

    def __init__(self, paths: Sequence[str] = ()) -> None:
        self._paths = paths  # to import from before any others
        self._pool: Any = None
        self._lock = threading.Lock()
        self._closed = False

    def do(self, run: Run) -> Run:
        threads = run.request.threads or 1
        result = self.call(_perform, replace(run, request=replace(run.request, threads=threads)), threads=threads)
        return (
            replace(run, status="failed", message=result)
            if isinstance(result, str)
            else replace(result, request=run.request)
        )

    def call(self, function: Callable[..., T], *arguments: Any, threads: int = 1) -> T | str:
        """The result of `function` in the process, or else why there is none."""
        with self._lock:
            if self._closed:
                return "It was stopped."
            if self._pool is None:
                multiprocessing.current_process().daemon = False  # dask's workers are daemons, which may start nothing
                variables = dict.fromkeys(_THREAD_VARIABLES, str(threads))
                self._pool = loky.ProcessPoolExecutor(
                    1, initializer=_start, initargs=(os.getpid(), self._paths), env=variables
                )
            future = self._pool.submit(function, *arguments)
        try:
            result: T = future.result()
        except RuntimeError as error:  # the pool is broken, or was shut down
            self._pool = None
            code = int(found[1]) if (found := re.search(r"\((-?[0-9]+)\)}", str(error))) else None
            cause = (
                "ended"
                if code is None
                else f"was killed by signal {-code} ({signal.Signals(-code).name})"
                if code < 0
                else f"ended with the code {code}"
            )
            hint = " The system does that when memory runs out." if code == -9 else ""
            return f"Its process {cause}.{hint}"
        return result

    def close(self) -> None:
        """End the process. That is safe at any moment, as every write is atomic."""
        with self._lock:
            self._closed = True
            if (pool := self._pool) is not None:
                pool.shutdown(kill_workers=True)


def _start(parent: int, paths: Sequence[str]) -> None:
    def end_with_the_parent() -> None:
        with suppress(psutil.Error):  # on Windows, `getppid` goes on naming a parent that has ended
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    sys.path[:0] = paths
    own_the_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this
    os.dup2(2, 1)  # whatever a plugin prints
    threading.Thread(target=end_with_the_parent, daemon=True).start()


def _perform(run: Run) -> Run:
    from ..training.devices import reset_peak_rss

    gc.collect()
    reset_peak_rss()
    try:
        with quiet(), warnings.catch_warnings(record=True) as caught:
            job = prepare(resolve(run.request))
            if job.place != run.folder:  # its seed would land in another table
                return replace(run, status="failed", message="Its code or its data has changed since the sweep began.")
            execution.execute(job)
    except BusyFolderError as error:
        return replace(run, status="sent back", message=str(error))
    except IncompatibleError as error:
        return replace(run, status="left out", message=str(error))
    except (UsageError, RunError) as error:
        return replace(run, status="failed", message=str(error))
    except (Exception, SystemExit) as error:
        with suppress(UsageError, OSError):
            run.path.mkdir(parents=True, exist_ok=True)
            if not (run.path / FAILURE).exists():  # training logs its own
                log(run.path, traceback.format_exc())
        return replace(run, status="failed", message=f"{one_line(error)}.")
    notes = dict.fromkeys(str(warning.message) for warning in caught)
    return replace(run, status="done", folder=job.place, message=next(iter(notes), ""))
