"""Compare the scorers on an encoder's features, on validation data: `python benchmarks/scorers.py`.

The result is kept in `benchmarks/searches`.
"""

import json
from statistics import fmean

from runs import FLOWERS, RUNS
from search import FOLDER

from cl_bench.common.files import write_text

FILE = FOLDER / "scorers.json"
SCORERS = ("rmds", "mahalanobis", "knn", "vim", "evt-plus", "energy", "msp")
VARIANTS = {
    "rmds, shrinkage 0.01": {"scorer.rmds.shrinkage": 0.01},
    "rmds, shrinkage 2": {"scorer.rmds.shrinkage": 2},
    "rmds, unit length": {"scorer.rmds.normalize": True},
}
SETS = {
    "flowers": [f"open-world/ncm-{flower}" for flower in FLOWERS],
    "CLINC150": ["open-world-clinc150/ncm"],
}


def near_aurocs(name: str) -> dict[str, float]:
    from cl_bench.planning.plan import Request, resolve
    from cl_bench.training import execution  # the pages read the result without torch
    from cl_bench.training.job import prepare

    run = RUNS[name]
    plain = {key: value for key, value in run.all_options.items() if not key.startswith("scorer.")}

    def aurocs(scorers: tuple[str, ...], options: dict[str, object]) -> dict[str, float]:
        settings = {"strategy": run.strategy, "scenario": run.scenario, "data": run.data, "tuning": True, "threads": 1}
        request = Request(**settings, scorers=scorers, options=plain | options)
        return {key: result.near.auroc for key, result in execution.execute(prepare(resolve(request))).open_set.items()}

    return aurocs(SCORERS, {}) | {key: aurocs(("rmds",), options)["rmds"] for key, options in VARIANTS.items()}


def means() -> dict[str, dict[str, float]]:
    """Each scorer's figure on each data set, and their mean; the best first."""
    found = json.loads(FILE.read_text(encoding="utf-8"))
    scores = {
        scorer: {data: fmean(found[name][scorer] for name in names) for data, names in SETS.items()}
        for scorer in (*SCORERS, *VARIANTS)
    }
    scores = {scorer: row | {"mean": fmean(row.values())} for scorer, row in scores.items()}
    return dict(sorted(scores.items(), key=lambda item: -item[1]["mean"]))


if __name__ == "__main__":
    write_text(
        FILE, json.dumps({name: near_aurocs(name) for names in SETS.values() for name in names}, indent=1) + "\n"
    )
    print(means())
