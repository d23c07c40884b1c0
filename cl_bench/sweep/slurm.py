"""A sweep that starts its own dask workers as Slurm jobs, and replaces those that reach their wall time."""

import getpass
import inspect
import logging
import shutil
import subprocess
import time
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ..common.errors import UsageError, one_line
from ..common.files import writing
from ..common.wording import suggest
from ..planning.plan import Request
from ..training.launch import load_registry
from . import grid
from .cluster import Cluster
from .grid import Run
from .snapshot import Snapshot

USUAL = {"cores": 1, "processes": 1, "memory": "8GB", "walltime": "04:00:00", "job_name": "cl-bench"}
RESUBMIT_SECONDS = 5
MAX_STILLBORN = 3  # jobs for each worker that may end while none connects


class Slurm(Cluster):
    """`settings` are `workers`, and any arguments of dask-jobqueue's `SLURMCluster`."""

    def __init__(self, settings: Mapping[str, Any], out: Path) -> None:
        try:
            from dask_jobqueue.slurm import SLURMCluster
        except ImportError as error:
            raise UsageError('Slurm needs dask-jobqueue. In the checkout, run: pip install ".[cluster]"') from error
        if shutil.which("sbatch") is None:
            raise UsageError("There is no sbatch here. Run this on a machine that can submit Slurm jobs.")
        logs = out.expanduser().absolute() / "slurm"
        options: dict[str, Any] = {**USUAL, "log_directory": str(logs), "silence_logs": logging.CRITICAL, **settings}
        self._jobs = options.pop("workers", 1)
        if not isinstance(self._jobs, int) or self._jobs < 1:
            raise UsageError(f"Slurm's workers must be a whole number from 1, not {self._jobs!r}.")
        classes = (*SLURMCluster.__mro__[:2], *SLURMCluster.job_cls.__mro__[:2])
        classes = tuple(kind for kind in classes if "__init__" in vars(kind))
        known = {name for kind in classes for name in inspect.signature(vars(kind)["__init__"]).parameters}
        for key in (key for key in options if key not in known):
            raise UsageError(f"dask-jobqueue has no setting {key!r}.{suggest(key, known)}")
        options["scheduler_options"] = {
            "dashboard": False,
            "dashboard_address": None,
            **options.get("scheduler_options", {}),
        }
        # A worker takes one run at a time, however many cores it has.
        options |= {"job_cpu": options.get("job_cpu", options["cores"]), "cores": options["processes"]}
        options.setdefault("nanny", options["processes"] > 1)  # without one, dask starts only a single process
        try:
            with writing(logs):
                self._cluster = cast(Any, SLURMCluster(**options))
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"dask-jobqueue refuses these settings ({one_line(error)}).") from error
        trial = subprocess.run(
            ["sbatch", "--test-only"], input=self._cluster.job_script(), capture_output=True, text=True, check=False
        )
        if trial.returncode:
            self._cluster.close()
            raise UsageError(f"Slurm refuses the workers' job: {' '.join(trial.stderr.split())}")
        super().__init__(self._cluster.scheduler_address)
        self._logs, self._processes = options["log_directory"], options["processes"]
        self.waiting = f"squeue shows their jobs, and their logs are in {self._logs}."
        self._scaled, self._any_fit, self._stillborn = 0.0, False, 0

    def survey(self, requests: Sequence[Request]) -> list[Run]:
        """Here, so that nothing is queued for a sweep that cannot work, and downloads have a network."""
        registry = load_registry(requests[0].plugins)
        self._requests, self._snapshot = requests, Snapshot.take(requests[0].plugins, registry)
        self._expected = grid.survey(requests, registry)
        return self._expected

    def perform(self, runs: Sequence[Run]) -> Generator[tuple[Run, Run], None, None]:
        self._jobs = min(self._jobs, len(runs))
        yield from super().perform(runs)

    def _forget_ended_jobs(self) -> int:
        """dask notices only the end of a job that has connected, and would wait for any other for ever."""
        jobs = dict(self._cluster.workers)
        command = ["squeue", "--noheader", "--format=%i", f"--user={getpass.getuser()}"]
        queue = subprocess.run(command, capture_output=True, text=True, check=False)
        ended = (
            [] if queue.returncode else [name for name, job in jobs.items() if job.job_id not in queue.stdout.split()]
        )
        for name in ended:
            self._cluster.workers.pop(name, None)
        return len(ended)

    def _keep_jobs_queued(self) -> None:
        connected = len(self._workers())
        ended = self._forget_ended_jobs() if connected < self._jobs * self._processes else 0
        self._stillborn = 0 if connected else self._stillborn + ended
        if self._stillborn > MAX_STILLBORN * self._jobs:
            raise UsageError(
                f"{self._stillborn} Slurm jobs have ended before their workers connected. Their logs in {self._logs} "
                "say why."
            )
        self._cluster.scale(jobs=self._jobs)  # which submits a job for each that was lost

    def _fit_workers(self) -> dict[str, int]:
        if time.monotonic() - self._scaled > RESUBMIT_SECONDS:
            self._scaled = time.monotonic()
            self._keep_jobs_queued()
        fit = super()._fit_workers()
        self._any_fit |= bool(fit)
        if not self._any_fit and len(self._verdicts) >= self._jobs:
            raise UsageError(f"No Slurm worker can take a run. {next(iter(self._verdicts.values()))}")
        return fit

    def close(self) -> None:
        super().close()
        self._cluster.close()
