"""A process that does one run after another, so that a crash costs one run and the imports are paid once."""

import gc
import multiprocessing
import os
import re
import signal
import threading
import time
import warnings
from dataclasses import replace
from typing import Any

import loky

from ...common.console import quiet
from ...common.errors import IncompatibleError, RunError, UsageError, one_line
from ...common.garbage import own_the_process
from ...engine import runner
from ...engine.job import prepare
from ...planning.plan import resolve
from .grid import Run

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Worker:
    """A pool of one process: in a larger pool, one that dies takes the runs of the others with it."""

    def __init__(self) -> None:
        self._pool: Any = None
        self._lock = threading.Lock()
        self._closed = False

    def do(self, run: Run) -> Run:
        threads = run.request.threads or 1
        with self._lock:
            if self._closed:
                return replace(run, status="failed", message="It was stopped.")
            if self._pool is None:
                multiprocessing.current_process().daemon = False  # dask's workers are daemons, which may start nothing
                variables = dict.fromkeys(_THREAD_VARIABLES, str(threads))
                self._pool = loky.ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(),), env=variables)
            future = self._pool.submit(_perform, replace(run, request=replace(run.request, threads=threads)))
        try:
            result: Run = future.result()
        except RuntimeError as error:  # the pool is broken, or was shut down
            self._pool = None
            code = int(found[1]) if (found := re.search(r"\((-?[0-9]+)\)}", str(error))) else None
            cause = (
                "ended"
                if code is None
                else f"was killed by signal {-code}"
                if code < 0
                else f"ended with the code {code}"
            )
            return replace(run, status="failed", message=f"Its process {cause}.")
        return replace(result, request=run.request)

    def close(self) -> None:
        """End the process. That is safe at any moment, as every write is atomic."""
        with self._lock:
            self._closed = True
            if (pool := self._pool) is not None:
                pool.shutdown(kill_workers=True)


def _start(parent: int) -> None:
    def end_with_the_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    own_the_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this
    os.dup2(2, 1)  # whatever a plugin prints
    threading.Thread(target=end_with_the_parent, daemon=True).start()


def _perform(run: Run) -> Run:
    from ...engine.devices import reset_peak_rss

    gc.collect()
    reset_peak_rss()
    try:
        with quiet(), warnings.catch_warnings(record=True) as caught:
            job = prepare(resolve(run.request))
            runner.execute(job)
    except IncompatibleError as error:
        return replace(run, status="left out", message=str(error))
    except (UsageError, RunError) as error:
        return replace(run, status="failed", message=str(error))
    except (Exception, SystemExit) as error:
        return replace(run, status="failed", message=f"{one_line(error)} (see run.log in its folder)")
    notes = dict.fromkeys(str(warning.message) for warning in caught)
    return replace(run, status="done", folder=job.place, message=next(iter(notes), ""))
