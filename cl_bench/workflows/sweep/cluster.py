"""Running a sweep on dask.distributed."""

import contextlib
import pkgutil
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...common.console import say
from ...common.errors import UsageError, one_line
from ...common.files import atomic
from ...engine.folder import claimed, finished
from ...planning.plan import Request
from ...results.record import FILE
from . import remote
from .grid import Run

CONNECT_SECONDS = 5


class Cluster:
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
        self._plugins: dict[str, bytes] = {}

    def survey(self, requests: Sequence[Request]) -> list[Run]:
        """Ask every worker, so that one that lacks something is found before any run depends on it."""
        for path in requests[0].plugins:
            try:
                self._plugins[str(path)] = path.read_bytes()
            except OSError as cause:
                raise UsageError(f"Cannot read the plugin file {path}: {cause.strerror}.") from cause
        if not self._client.nthreads():
            say("The scheduler has no workers yet. Waiting for one.")
            self._client.wait_for_workers(1)
        # Only the standard library is named here, so that a worker without cl-bench can still answer.
        for address, error in self._client.run(
            pkgutil.resolve_name, f"{remote.__name__}:forget", on_error="return"
        ).items():
            if isinstance(error, BaseException):
                raise UsageError(f"The worker {address} lacks this cl-bench ({one_line(error)}). Install it there.")
        views = self._client.run(remote.survey, requests, self._plugins)
        (first, runs), *_ = views.items()
        for address, view in views.items():
            if isinstance(view, str):
                raise UsageError(f"On the worker {address}: {view}")
        for address, view in views.items():
            if view != runs:
                raise UsageError(f"The workers {first} and {address} have other code or data. Give all the same.")
        return list(runs)

    def perform(self, runs: Sequence[Run]) -> Generator[tuple[Run, Run], None, None]:
        import distributed

        futures = {
            self._client.submit(remote.perform, run, self._plugins, pure=False, priority=-i): run
            for i, run in enumerate(runs)
        }
        for future in distributed.as_completed(list(futures), loop=self._client.loop):  # type: ignore[no-untyped-call]
            asked = futures.pop(future)
            try:
                run, files = future.result()
                self._store(run, files)
            except Exception as error:  # its workers died, the scheduler is gone, or the files cannot be stored
                run = replace(asked, status="failed", message=one_line(error))
            future.release()
            yield asked, run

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
