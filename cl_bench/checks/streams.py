"""The checks for a scenario or a data set."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, get_args

from ..common.errors import UsageError
from ..data.arrays import ArrayData, Samples
from ..data.assembly import write_npz
from ..data.sources import Sources
from ..planning.plan import Request, resolve
from ..plugin.config import Preset
from ..plugin.registry import Registry
from ..plugin.specs import Dataset, Scenario
from ..training import execution
from ..training.job import Job, prepare
from . import bench
from .findings import Finding, attempt

MAX_SHARED = 0.1  # real data sets do have a few duplicates
_SEED_IT = "Seed any shuffle or noise with a constant, so that every run is examined on the same data."


def _overlap(train: Iterable[Samples], test: Iterable[Samples]) -> str | None:
    seen = {hash(row.tobytes()) for part in train for row in part.x}
    shared = [hash(row.tobytes()) in seen for part in test for row in part.x]
    if sum(shared) <= MAX_SHARED * len(shared):
        return None
    return f"{sum(shared)} of its {len(shared)} test samples are training samples too. Keep the two apart."


def examine_scenario(spec: Scenario[Any], request: Request, registry: Registry) -> Iterator[Finding]:
    request = replace(request, scenario=spec)
    if spec.takes_data and not request.data:
        write_npz(request.out / "patterns.npz", bench.patterns())
        request = replace(request, data=[str(request.out / "patterns.npz")])
    jobs: list[Job] = []

    def presets() -> str | None:
        for preset in get_args(Preset):
            try:
                resolve(replace(request, preset=preset), registry)
            except UsageError as error:
                return f"Correct the preset {preset}: {error}"
        return None

    def runs() -> None:
        jobs.append(prepare(resolve(request, registry)))
        execution.execute(jobs[0])

    def repeats() -> str | None:
        again = prepare(resolve(request, registry))
        return None if again.scenario == jobs[0].scenario else f"Two builds give different streams. {_SEED_IT}"

    def apart() -> str | None:
        experiences = jobs[0].stream.experiences
        return _overlap((e.train for e in experiences), (e.test for e in experiences))

    for name, check in (("has valid presets", presets), ("runs", runs)):
        finding = attempt(name, check)
        yield finding
        if finding.status != "ok":
            return
    yield attempt("repeats", repeats)
    yield attempt("keeps test data out of training", apart)


def examine_dataset(spec: Dataset, request: Request, registry: Registry) -> Iterator[Finding]:
    loaded: list[ArrayData] = []

    def loads() -> str | None:
        data = Sources(request.data_dir, (), registry).read(spec)
        if not isinstance(data, ArrayData):
            return "Return what cl_bench.data.from_arrays makes, from fetch and from read."
        loaded.append(data)
        named = set(range(len(data.classes))) >= {*data.train.labels, *data.test.labels}
        return None if named else "Some labels have no name. Label i must stand for classes[i]."

    def repeats() -> str | None:
        return loads() or (
            None if len({data.content_hash() for data in loaded}) == 1 else f"Two loads differ. {_SEED_IT}"
        )

    finding = attempt("loads", loads)
    yield finding
    if finding.status == "ok":
        yield attempt("repeats", repeats)
        yield attempt("keeps test data out of training", lambda: _overlap([loaded[0].train], [loaded[0].test]))
