"""A sweep from start to end: survey, skip what is finished, run the rest, and say how it went."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..common.console import say
from ..common.errors import UsageError
from ..planning.plan import Request, check_numbers
from ..storage.record import DIVERGED_FILE, Record
from ..storage.record_reader import read_record
from ..storage.run_folder import LOG, About, finished, note_failure
from ..training.progress import ProgressMeter
from . import grid, status
from .cluster import Cluster
from .grid import Run
from .local import Local
from .slurm import Slurm


@dataclass(frozen=True)
class Outcome:
    runs: list[Run]

    @property
    def failed(self) -> bool:
        return any(run.status == "failed" for run in self.runs)

    def record(self, run: Run) -> Record | None:
        """A finished run's record, under the label that this sweep gives it."""
        if run.status not in ("done", "already done"):
            return None
        return read_record(run.path).model_copy(update={"label": run.request.label})

    def records(self) -> list[Record]:
        return [record for run in self.runs if (record := self.record(run)) is not None]

    def diverged(self) -> list[Record]:
        files = ((run, run.path / DIVERGED_FILE) for run in self.runs if run.status == "failed")
        return [
            read_record(file).model_copy(update={"label": run.request.label}) for run, file in files if file.exists()
        ]

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {
                "strategy": run.request.label or run.request.strategy,
                "scenario": run.request.scenario,
                "policy": run.request.policy,
                "options": About.of(run.request).options,
                "seed": None if run.folder is None else run.request.seed,
                "status": run.status,
                "folder": None if run.folder is None else str(run.path),
                "message": run.message,
            }
            for run in self.runs
        ]

    def summarise(self) -> None:
        counts = Counter(run.status for run in self.runs)
        say("Runs: " + ", ".join(f"{count} {status}" for status, count in sorted(counts.items())) + ".")
        problems = (run for run in self.runs if run.status in ("failed", "left out"))
        for line in dict.fromkeys(
            f"  {run.status}: {run if run.status == 'failed' else run.pair}: {run.message}" for run in problems
        ):
            say(line)


def _as_found(run: Run) -> Run:
    try:
        return run if run.folder is None or finished(run.path) is None else replace(run, status="already done")
    except UsageError as error:
        return replace(run, status="failed", message=str(error))


@dataclass(frozen=True)
class Machines:
    """Where a sweep runs."""

    jobs: int = 1
    scheduler: str | None = None
    slurm: Mapping[str, Any] | None = None

    def open(self, out: Path, *, dry: bool) -> Local | Cluster:
        if self.scheduler is not None and self.slurm is not None:
            raise UsageError(
                "Give --scheduler for a cluster that runs already, or Slurm's settings to start one. Not both."
            )
        if self.jobs != 1 and (self.scheduler is not None or self.slurm is not None):
            raise UsageError("--jobs is for local processes. On a cluster, the workers decide how many run at once.")
        if self.slurm is not None and not dry:
            return Slurm(self.slurm, out)
        return Local(self.jobs) if self.scheduler is None else Cluster(self.scheduler)


def sweep(requests: Sequence[Request], seeds: int, machines: Machines, *, dry: bool = False) -> Outcome:
    """With `dry`, nothing is trained or written."""
    grid.check_size(len(requests) * seeds)
    check_numbers(requests[0])
    with closing(machines.open(requests[0].out, dry=dry)) as executor:
        runs = [_as_found(run) for run in grid.with_seeds(executor.survey(requests), seeds)]
        if all(run.status == "left out" for run in runs):
            raise UsageError(f"No pair can work. {runs[0].pair}: {runs[0].message}")
        if dry:
            return Outcome(runs)
        # Two entries with the same options are one run.
        todo = {run.folder: run for run in reversed(runs) if run.status == "to do"}
        results = _perform(executor, [run for run in runs if todo.get(run.folder) is run])
    return Outcome(
        [replace(results[run.folder], request=run.request) if run.status == "to do" else run for run in runs]
    )


def _perform(executor: Local | Cluster, runs: list[Run]) -> dict[Path | None, Run]:
    results: dict[Path | None, Run] = {}
    if not runs:
        return results
    out = runs[0].request.out.expanduser()
    status.announce(out, runs)
    say(f"Runs to do: {len(runs)}. `cl-bench status {out}` shows how they stand.")
    meter = ProgressMeter([1] * len(runs), lines=False)
    with closing(executor.perform(runs)) as finishing:
        for count in range(1, len(runs) + 1):
            with meter.showing(f"{count - 1} of {len(runs)} runs"):
                asked, run = next(finishing)
                meter.reach(count)
            if run.status == "sent back":
                run = replace(run, status="failed")
            elif run.status == "failed":
                note_failure(asked.path, asked.request, run.message)
                run = replace(run, message=f"{run.message} Its log is {asked.path / LOG}")
            elif run.status == "left out":
                status.announce(out, [run])
            results[asked.folder] = run
            left = f", {meter.left}" if count < len(runs) else ""
            say(f"[{count}/{len(runs)}] {run}: {run.status}{left}. {run.message}".rstrip())
    return results
