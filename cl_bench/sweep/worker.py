"""A process that does one run after another, so that a crash costs one run and the imports are paid once."""

import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
import warnings
from dataclasses import replace

from ..console import quiet
from ..engine import runner
from ..errors import IncompatibleError, RunError, UsageError, one_line
from ..plan import resolve
from .grid import Run

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Worker:
    """The parent's end. Runs travel as pickles over the child's own pipes."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._closed = False

    def do(self, run: Run) -> Run:
        threads = run.request.threads or 1
        with self._lock:
            if self._closed:
                return replace(run, status="failed", message="It was stopped.")
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads)),
                    start_new_session=True,  # Ctrl-C goes to the parent, which then ends this
                )
            process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump(replace(run, request=replace(run.request, threads=threads)), process.stdin)
            process.stdin.flush()
            result: Run = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = process.wait()
            cause = f"was killed by signal {-code}" if code < 0 else f"ended with the code {code}"
            return replace(run, status="failed", message=f"Its process {cause}.")
        return replace(result, request=run.request)

    def close(self) -> None:
        """End the process. That is safe at any moment, as every write is atomic."""
        with self._lock:
            self._closed = True
            if self._process is not None:
                self._process.kill()
                self._process.wait()


def _perform(run: Run) -> Run:
    from ..engine.devices import reset_peak_rss

    gc.collect()
    reset_peak_rss()
    try:
        with quiet(), warnings.catch_warnings(record=True) as caught:
            job = runner.prepare(resolve(run.request))
            runner.execute(job)
    except IncompatibleError as error:
        return replace(run, status="left out", message=str(error))
    except (UsageError, RunError) as error:
        return replace(run, status="failed", message=str(error))
    except Exception as error:
        return replace(run, status="failed", message=f"{one_line(error)} (see run.log in its folder)")
    notes = dict.fromkeys(str(warning.message) for warning in caught)
    return replace(run, status="done", folder=job.place, message=next(iter(notes), ""))


def serve() -> None:
    """The child's end."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a plugin prints
    requests = os.fdopen(os.dup(0), "rb")  # apart from sys.stdin, whose lock a plugin that forks would wait for
    inbox: queue.Queue[Run] = queue.Queue()

    def listen() -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(requests))
        os._exit(1)  # the parent is gone, however that happened

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(_perform(inbox.get()), replies)
        replies.flush()
