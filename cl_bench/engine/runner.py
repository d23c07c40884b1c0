"""From a job to its record: find the run folder, and train whatever is not yet done."""

import warnings

from ..common.console import say
from ..results.record import Record
from .folder import claimed, finished
from .job import Job


def execute(job: Job) -> Record:
    """Return the job's record, training first if it has none."""
    folder = job.folder
    record = finished(folder)
    if record is None:
        with claimed(folder):
            record = finished(folder) or _train(job)
    else:
        say("This run is already finished.")
    if record.overspent:
        warnings.warn(f"This run will not be ranked: {', and '.join(record.overspent)}.", stacklevel=1)
    return record


def _train(job: Job) -> Record:
    from . import devices

    device = devices.choose_device(job.request.device)
    request = job.request
    name = job.strategy.name + (f" + {job.policy.spec.name}" if job.policy else "")
    say(f"{name} on {job.scenario.name}: preset {request.preset}, seed {request.seed}, {device}")
    if job.train.precision == "bfloat16" and not devices.has_bfloat16(device):
        warnings.warn("This device has no bfloat16, so train.precision=float32 would be much faster.", stacklevel=1)
    devices.import_avalanche()
    from .training import Training

    with devices.tuned(request.threads):
        return Training(job, device).run()
