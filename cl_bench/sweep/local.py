"""Running a sweep in processes on this machine."""

import queue
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

from ..planning.plan import Request
from ..training.launch import load_registry
from . import grid
from .grid import Run
from .snapshot import Snapshot
from .worker import Worker


def spread(device: str, jobs: int, gpus: int) -> list[str]:
    """The device of each process."""
    if gpus and device.strip().lower() in ("auto", "cuda"):
        return [f"cuda:{job % gpus}" for job in range(jobs)]
    return [device] * jobs


class Local:
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._scratch = tempfile.TemporaryDirectory(prefix="cl-bench-")

    def survey(self, requests: Sequence[Request]) -> list[Run]:
        registry = load_registry(requests[0].plugins)
        self._frozen, self._paths = Snapshot.take(requests[0].plugins, registry).unpack(
            Path(self._scratch.name), requests[0]
        )
        return grid.survey(requests, registry)

    def perform(self, runs: Sequence[Run]) -> Generator[tuple[Run, Run], None, None]:
        """Yield each run as it was asked for and as it ended."""
        device, gpus = runs[0].request.device, 0
        if device != "cpu":
            import torch

            from ..training.devices import choose_device

            choose_device(device)
            gpus = torch.cuda.device_count()
        slots = [(Worker(self._paths), name) for name in spread(device, min(self._jobs, len(runs)), gpus)]
        idle: queue.Queue[tuple[Worker, str]] = queue.Queue()
        for slot in slots:
            idle.put(slot)

        def do(run: Run) -> Run:
            worker, name = idle.get()
            try:
                result = worker.do(
                    replace(run, request=replace(run.request, device=name, plugins=self._frozen.plugins))
                )
                return replace(result, request=run.request)
            finally:
                idle.put((worker, name))

        with ThreadPoolExecutor(len(slots)) as pool:
            try:
                futures = {pool.submit(do, run): run for run in runs}
                for future in as_completed(futures):
                    yield futures[future], future.result()
            finally:
                for worker, _ in slots:
                    worker.close()

    def close(self) -> None:
        """Its processes end with `perform`."""
        self._scratch.cleanup()
