"""Compare the scorers on an encoder's features, on validation data: `python benchmarks/scorers.py`.

The result is kept in `benchmarks/searches`.
"""

import json
from statistics import fmean

from runs import FLOWERS, RUNS
from search import FOLDER

from cl_bench.common.files import write_text

FILE = FOLDER / "flowers-scorers.json"
SCORERS = ("rmds", "mahalanobis", "knn", "vim", "evt", "energy", "msp")


def near_aurocs(flower: str) -> dict[str, float]:
    from cl_bench.engine import runner  # the pages read the result without torch
    from cl_bench.engine.job import prepare
    from cl_bench.planning.plan import Request, resolve

    run = RUNS[f"open-world/ncm-{flower}"]
    settings = {"strategy": run.strategy, "scenario": run.scenario, "data": run.data, "options": run.all_options}
    record = runner.execute(prepare(resolve(Request(**settings, scorers=SCORERS, tuning=True, threads=1))))
    return {name: result.near.auroc for name, result in record.open_set.items()}


def means() -> dict[str, float]:
    """Each scorer's mean over the flowers, the best first."""
    found = json.loads(FILE.read_text(encoding="utf-8")).values()
    scores = {name: fmean(aurocs[name] for aurocs in found) for name in SCORERS}
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


if __name__ == "__main__":
    write_text(FILE, json.dumps({flower: near_aurocs(flower) for flower in FLOWERS}, indent=1) + "\n")
    print(means())
