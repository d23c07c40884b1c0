"""From a plan to its record: read the data, find the run folder, and train whatever is not yet done."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import provenance
from ..console import say
from ..data.sources import Sources
from ..data.streams import Stream
from ..errors import IncompatibleError, RunError
from ..plan import Part, Plan
from ..results.record import Described, ExperienceInfo, Record, ScenarioInfo, StrategyInfo
from ..specs import PRIVILEGES
from .folder import claimed, finished


@dataclass(frozen=True)
class Job:
    """A plan with its data, and the parts of its record that are known before it runs."""

    plan: Plan
    stream: Stream
    strategy: StrategyInfo
    scenario: ScenarioInfo
    scorers: list[Described]

    @property
    def config_hash(self) -> str:
        """Covers all that can change a result, except the seed, the device and the thread count."""
        request = self.plan.request
        parts = [part.model_dump() for part in (self.strategy, self.scenario, *self.scorers)]
        settings = [self.plan.train.model_dump(), request.preset, request.tuning, provenance.hash_harness()]
        return provenance.digest([json.dumps([parts, settings], sort_keys=True).encode()])[:10]

    @property
    def folder(self) -> Path:
        request = self.plan.request
        out = request.out.expanduser()
        return out / self.scenario.name / self.strategy.name / f"seed{request.seed}-{self.config_hash}"


def describe(part: Part[Any]) -> dict[str, Any]:
    return {
        "name": part.spec.name,
        "version": part.spec.version,
        "config": part.config.model_dump(mode="json"),
        "provider": part.plugin.provider,
    }


def describe_experiences(stream: Stream) -> list[ExperienceInfo]:
    return [
        ExperienceInfo(name=e.name, labels=e.labels, train=len(e.train), validation=len(e.validation), test=len(e.test))
        for e in stream.experiences
    ]


def prepare(plan: Plan) -> Job:
    request = plan.request
    sources = Sources(request.data_dir, request.data, plan.registry)
    stream = plan.scenario.spec.build(plan.scenario.config, sources)
    if not isinstance(stream, Stream):
        raise RunError(f"build of {plan.scenario.spec.name} must return a cl_bench.data.Stream.")
    stream = stream.without_test_data() if request.tuning else stream
    _check_stream(plan, stream)
    privileges = [privilege for privilege in PRIVILEGES if privilege in plan.strategy.spec.needs]
    scenario = ScenarioInfo(
        **describe(plan.scenario),
        fingerprint=stream.fingerprint(),
        classes=list(stream.classes),
        experiences=describe_experiences(stream),
        datasets=sources.used,
    )
    strategy = StrategyInfo(**describe(plan.strategy), privileges=privileges)
    return Job(plan, stream, strategy, scenario, [Described(**describe(part)) for part in plan.scorers])


def _check_stream(plan: Plan, stream: Stream) -> None:
    strategy, scenario = plan.strategy.spec, plan.scenario.spec
    if "task_id" in strategy.needs and not stream.task_labels:
        switch = "task_labels" in scenario.config.model_fields
        remedy = "Add --set scenario.task_labels=true." if switch else "Choose a scenario that gives them."
        raise IncompatibleError(f"{strategy.name} needs task ids, and {scenario.name} gives none. {remedy}")
    if plan.scorers and (stream.task_labels or not scenario.labels):
        raise IncompatibleError(
            f"Scorers need a scenario with labels and without task ids, which {scenario.name} is not. Drop --scorer."
        )
    if plan.train.augment != "none" and stream.medium == "vector":
        raise IncompatibleError("train.augment needs images, and these are vectors. Set train.augment=none.")


def execute(job: Job) -> Record:
    """Return the job's record, training first if it has none."""
    folder = job.folder
    record = finished(folder)
    if record is None:
        with claimed(folder):
            return finished(folder) or _train(job)
    say("This run is already finished.")
    return record


def _train(job: Job) -> Record:
    from . import devices

    device = devices.choose_device(job.plan.request.device)
    request = job.plan.request
    say(f"{job.strategy.name} on {job.scenario.name}: preset {request.preset}, seed {request.seed}, {device}")
    devices.import_avalanche()
    from .training import Training

    with devices.tuned(request.threads):
        return Training(job, device).run()
