"""Time cl-bench, stock Avalanche and a bare loop, in turn on one thread: `python benchmarks/throughput.py`.

With the names of some races, it repeats only those, which is for the machine that the others were timed on.
"""

import functools
import sys
from collections.abc import Callable, Mapping
from statistics import fmean, median

import timings
import torch
from loops import Job, Outcome

from cl_bench.common.process import own_the_process
from cl_bench.encoders.precision import has_bfloat16
from cl_bench.training import matmul

EPOCHS, ROUNDS = 2, 3
CLOSE_ROUNDS = 9  # for the two that are a few percent apart
AGREEMENT = {"learned": 0.02, "final": 0.05}

Ways = Mapping[str, Callable[[int], Outcome]]


def race(ways: Ways, rounds: int = ROUNDS) -> dict[str, dict[str, float]]:
    """Run the ways in turn, with a new seed each round. Stop if they did not do the same work."""
    outcomes: dict[str, list[Outcome]] = {name: [] for name in ways}
    for seed in range(rounds):
        for name, way in ways.items():
            outcomes[name].append(way(seed))
            print(name, outcomes[name][-1], file=sys.stderr)
    figures = {
        name: {"seconds": median(one.seconds for one in each), "steps": each[0].steps, "rounds": rounds}
        | {key: fmean(getattr(one, key) for one in each) for key in AGREEMENT}
        for name, each in outcomes.items()
    }
    for key, allowed in (AGREEMENT | {"steps": 0}).items():
        values = [figure[key] for figure in figures.values()]
        if max(values) - min(values) > allowed:
            sys.exit(f"They differ in {key}: {dict(zip(figures, values, strict=True))}")
    return figures


def faster_steps(job: Job) -> Ways:
    ways = {"bare": job.bare, "compiled": functools.partial(job.bare, compiled=True)}
    precisions = ("float32", "bfloat16") if has_bfloat16(torch.device("cpu")) else ()
    return ways | {name: functools.partial(job.ours, "finetune", precision=name) for name in precisions}


def against_stock(job: Job, name: str) -> Ways:
    ways = {"ours": functools.partial(job.ours, name), "stock": functools.partial(job.stock, name)}
    if name == "finetune":
        ways["loader"] = functools.partial(job.ours, name, without=("optimizer", "products"))
        if matmul.kernel() == "onednn":
            ways["loader and optimizer"] = functools.partial(job.ours, name, without=("products",))
    return ways


def main(names: list[str]) -> None:
    own_the_process()
    torch.set_num_threads(1)
    job = Job(EPOCHS)
    Job(1, train_size=2000).ours("ewc", 0)  # what a process does only once is not timed
    races = {name: functools.partial(race, against_stock(job, name)) for name in ("finetune", "ewc", "replay")} | {
        "bare": lambda: race({"ours": functools.partial(job.ours, "finetune"), "bare": job.bare}, CLOSE_ROUNDS),
        "mlp": lambda: race(faster_steps(job)),
        "conv": lambda: race(faster_steps(Job(EPOCHS, "conv", train_size=10_000))),
    }
    kept = {name: figure for name, figure in (timings.load("throughput") or {}).items() if name in races}
    timings.store("throughput", kept | {name: races[name]() for name in names or races} | {"epochs": EPOCHS})


if __name__ == "__main__":
    main(sys.argv[1:])
