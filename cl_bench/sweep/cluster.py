"""Running a sweep on dask.distributed, whose workers come and go."""

import contextlib
import pickle
import time
import uuid
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ..common.console import say
from ..common.errors import RunError, UsageError, one_line
from ..common.files import atomic, write_text
from ..planning.plan import Request
from ..storage.record import FILE
from ..storage.run_folder import CHECKPOINT, claimed, finished
from . import remote
from .grid import Run
from .snapshot import Snapshot

CONNECT_SECONDS = 5
POLL_SECONDS = 0.2
REMIND_SECONDS = 300
MAX_LOSSES = 10  # of a run's worker, without a new checkpoint in between
MAX_BUSY_SECONDS = 180  # that a run's folder may stay held, as by a worker that was killed


class Cluster:
    """Each worker is checked as it joins, and gets a run only when it has a free thread."""

    waiting = "Start one with `dask worker`, or press Ctrl-C."

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError('--scheduler needs dask. In the checkout, run: pip install ".[cluster]"') from error
        try:
            self._client: Any = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No dask scheduler answers at {address} ({type(error).__name__}). Start one with `dask scheduler`, "
                "and give the address that it prints."
            ) from error
        self._requests: Sequence[Request] = ()
        self._snapshot = Snapshot({}, (), {})
        self._expected: list[Run] = []
        self._checks: dict[str, Any] = {}
        self._verdicts: dict[str, str | None] = {}
        """Why each worker that has been checked is unfit, or None."""
        self._reminded = -float("inf")

    def _submit(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        call = pickle.dumps(remote.Call(function, arguments))
        return self._client.submit(pickle.loads, call, pure=False, workers=[worker])

    def _workers(self) -> dict[str, int]:
        """The threads of each, once the scheduler has been given a moment."""
        time.sleep(POLL_SECONDS)
        try:
            workers: dict[str, int] = self._client.nthreads()
        except Exception as error:  # each way of losing the connection has an error of its own
            raise RunError(f"The scheduler is gone ({one_line(error)}). The same command goes on from here.") from error
        return workers

    def _remind(self, message: str) -> None:
        if time.monotonic() - self._reminded > REMIND_SECONDS:
            self._reminded = time.monotonic()
            say(f"{message} Waiting for one. {self.waiting}")

    def _views(self, workers: Sequence[str]) -> dict[str, list[Run] | str]:
        """Ask the workers that are new, and return the answers that have come since the last call."""
        for worker in set(workers) - self._checks.keys() - self._verdicts.keys():
            self._checks[worker] = self._submit(worker, remote.survey, self._requests, self._snapshot)
        views: dict[str, list[Run] | str] = {}
        for worker, future in list(self._checks.items()):
            if worker in workers and future.done():
                try:
                    views[worker] = pickle.loads(future.result())
                except Exception as error:
                    views[worker] = f"It lacks this cl-bench ({one_line(error)}). Install it there."
            if worker not in workers or worker in views:
                self._checks.pop(worker).cancel()
        return views

    def survey(self, requests: Sequence[Request]) -> list[Run]:
        """Ask every worker, so that one that lacks something is found before any run depends on it."""
        self._requests, self._snapshot = requests, Snapshot.take(requests[0].plugins)
        views: dict[str, list[Run] | str] = {}
        while not views or self._checks:
            if not (workers := [worker for worker in self._workers() if worker not in views]) and not views:
                self._remind("The scheduler has no workers yet.")
            views |= self._views(workers)
        for address, view in views.items():
            if isinstance(view, str):
                raise UsageError(f"On the worker {address}: {view}")
        (first, runs), *_ = views.items()
        for address, view in views.items():
            if view != runs:
                raise UsageError(f"The workers {first} and {address} have other code or data. Give all the same.")
        assert isinstance(runs, list)
        self._expected, self._verdicts = runs, dict.fromkeys(views)
        return runs

    def _fit_workers(self) -> dict[str, int]:
        workers = self._workers()
        self._verdicts = {worker: verdict for worker, verdict in self._verdicts.items() if worker in workers}
        for worker, view in self._views(list(workers)).items():
            self._verdicts[worker] = (
                view if isinstance(view, str) else None if view == self._expected else "It has other code or data."
            )
            if verdict := self._verdicts[worker]:
                warnings.warn(f"The worker {worker} gets no run. {verdict}", stacklevel=1)
        fit = {worker: workers[worker] for worker, verdict in self._verdicts.items() if verdict is None}
        if fit:
            self._reminded = -float("inf")
        elif not self._checks:
            self._remind("There is no worker that can take a run.")
        return fit

    def perform(self, runs: Sequence[Run]) -> Generator[tuple[Run, Run], None, None]:
        token = runs[0].request.out.expanduser().absolute() / f".shared-{uuid.uuid4().hex}"
        write_text(token, "")
        try:
            yield from self._perform(deque(runs), token)
        finally:
            token.unlink(missing_ok=True)

    def _perform(self, queue: deque[Run], token: Path) -> Generator[tuple[Run, Run], None, None]:
        busy: dict[Any, tuple[Run, str]] = {}
        losses: Counter[object] = Counter()
        held_since: dict[Path, float] = {}
        while queue or busy:
            workers = self._fit_workers()
            for future, (asked, worker) in list(busy.items()):
                if not future.done() and worker in workers:
                    continue
                del busy[future]
                run = self._outcome(future, asked)
                if run is None:
                    checkpoint = asked.path / CHECKPOINT
                    losses[stage := (asked.folder, checkpoint.exists() and checkpoint.stat().st_mtime_ns)] += 1
                    run = replace(
                        asked, status="failed", message=f"Its worker was lost {MAX_LOSSES} times in one experience."
                    )
                    if losses[stage] < MAX_LOSSES:
                        say(f"The worker {worker} is gone, so {asked} goes to another.")
                        queue.appendleft(asked)
                        continue
                elif (
                    run.status == "sent back"
                    and time.monotonic() - held_since.setdefault(asked.path, time.monotonic()) < MAX_BUSY_SECONDS
                ):
                    queue.append(asked)
                    continue
                held_since.pop(asked.path, None)
                yield asked, run
            taken = Counter(worker for _, worker in busy.values())
            for worker in (name for name, threads in workers.items() for _ in range(threads - taken[name])):
                if queue:
                    run = queue.popleft()
                    busy[self._submit(worker, remote.perform, run, self._snapshot, token)] = run, worker

    def _outcome(self, future: Any, asked: Run) -> Run | None:
        """None if its worker was lost."""
        import distributed

        try:
            if not future.done():
                return None
            run, files = cast(tuple[Run, remote.Files], pickle.loads(future.result(timeout=600)))
            self._store(run, files)
        except (TimeoutError, distributed.KilledWorker, distributed.CancelledError):
            return None
        except Exception as error:  # the files cannot be stored, say
            return replace(asked, status="failed", message=f"{one_line(error)}.")
        finally:
            future.cancel()
        return run

    def _store(self, run: Run, files: remote.Files) -> None:
        if run.folder is None or not files:
            return
        out = run.request.out.expanduser()
        folder = out / run.folder
        if not all((folder / name).resolve().is_relative_to(out.resolve()) for name in files):
            raise UsageError(f"A worker sent files that lie outside {out}.")
        with claimed(folder):
            # The record comes last: once it is there, the run counts as finished.
            for name in sorted(files, key=FILE.__eq__) if finished(folder) is None else ():
                with atomic(folder / name) as file:
                    file.write(files[name])
        if run.status == "done":
            with contextlib.suppress(OSError):
                self._client.run(remote.forget, Path(run.folder), on_error="ignore")

    def close(self) -> None:
        """The scheduler then cancels what is left, and each worker ends its process."""
        self._client.close()
