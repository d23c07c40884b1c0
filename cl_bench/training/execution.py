"""From a job to its record: find the run folder, and train whatever is not yet done."""

import warnings
from typing import TYPE_CHECKING

from ..common.console import say
from ..common.process import import_avalanche
from ..encoders.precision import has_bfloat16
from ..reporting.privacy import what_is_held
from ..storage.record import FILE, Record
from ..storage.run_folder import CHECKPOINT, claimed, finished
from .job import Job

if TYPE_CHECKING:
    from .stores import MemoryStore


def execute(job: Job, *, with_model: bool = False) -> Record:
    """Return the job's record, training first if it has none or, `with_model`, if its checkpoint is gone."""
    folder, aside = job.folder, job.folder / f"earlier-{FILE}"

    def is_done(record: Record | None) -> bool:
        return record is not None and (not with_model or (folder / CHECKPOINT).exists())

    if is_done(record := finished(folder)):
        say("This run is already finished.")
    else:
        with claimed(folder):
            if (record := finished(folder)) is not None and not is_done(record):
                say("This run is finished, but its checkpoint is gone, so it is trained again.")
                (folder / FILE).replace(aside)  # a record beside the checkpoint says that the model is complete
            record = finished(folder) or train(job)
            aside.unlink(missing_ok=True)
    assert record is not None
    if record.overspent:
        warnings.warn(f"This run will not be ranked: {', and '.join(record.overspent)}.", stacklevel=1)
    return record


def train(job: Job, store: "MemoryStore | None" = None) -> Record:
    """By default the run goes into its folder."""
    from . import devices

    device = devices.choose_device(job.request.device)
    request = job.request
    name = job.strategy.name + (f" + {job.policy.spec.name}" if job.policy else "")
    say(f"{name} on {job.scenario.name}: preset {request.preset}, seed {request.seed}, {device}")
    if job.train.precision == "bfloat16" and not has_bfloat16(device):
        warnings.warn("This device has no bfloat16, so train.precision=float32 would be much faster.", stacklevel=1)
    import_avalanche()
    from .stores import FolderStore
    from .trainer import Trainer

    with devices.tuned(request.threads), devices.within_limits_of(device):
        record = Trainer(job, device, store or FolderStore(job)).run()
    for sentence in what_is_held(record):
        say(sentence)
    return record
