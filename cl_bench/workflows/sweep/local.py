"""Running a sweep in processes on this machine."""

import queue
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

from ...planning.plan import Request
from ..api import load_registry
from . import grid
from .grid import Run
from .worker import Worker


def spread(device: str, jobs: int, gpus: int) -> list[str]:
    """The device of each process."""
    if gpus and device.strip().lower() in ("auto", "cuda"):
        return [f"cuda:{job % gpus}" for job in range(jobs)]
    return [device] * jobs


class Local:
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs

    def survey(self, requests: Sequence[Request]) -> list[Run]:
        return grid.survey(requests, load_registry(requests[0].plugins))

    def perform(self, runs: Sequence[Run]) -> Generator[tuple[Run, Run], None, None]:
        """Yield each run as it was asked for and as it ended."""
        device, gpus = runs[0].request.device, 0
        if device != "cpu":
            import torch

            from ...engine.devices import choose_device

            choose_device(device)
            gpus = torch.cuda.device_count()
        slots = [(Worker(), name) for name in spread(device, min(self._jobs, len(runs)), gpus)]
        idle: queue.Queue[tuple[Worker, str]] = queue.Queue()
        for slot in slots:
            idle.put(slot)

        def do(run: Run) -> Run:
            worker, name = idle.get()
            try:
                return worker.do(replace(run, request=replace(run.request, device=name)))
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
