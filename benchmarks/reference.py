"""Make the reference records, and put them in the package: `python benchmarks/reference.py NAME[:SEED]...`.

Without a seed, a name stands for all of its seeds. Without a name, it lists the work for `make results`, and with
`--missing` only the part of it that has no record.
"""

import sys
from pathlib import Path

from runs import RUNS

from cl_bench.common.files import write_text
from cl_bench.common.process import own_the_process
from cl_bench.planning.plan import Request, resolve
from cl_bench.training import execution
from cl_bench.training.job import prepare

RECORDS = Path(__file__).parent.parent / "cl_bench" / "reference"


def make(name: str, seed: int) -> None:
    run = RUNS[name]
    settings = {
        key: getattr(run, key) for key in ("strategy", "scenario", "scorers", "data", "risk", "policy", "preset")
    }
    settings["options"] = run.all_options
    record = execution.execute(prepare(resolve(Request(**settings, label=run.label, seed=seed, threads=1))))
    write_text(RECORDS / name / f"seed{seed}" / "result.json", record.model_dump_json() + "\n")
    print(name, seed, getattr(record.metrics, record.measure), flush=True)


def main(arguments: list[str]) -> None:
    if arguments in ([], ["--missing"]):
        for name, seed in ((name, seed) for name, run in RUNS.items() for seed in run.seeds):
            if not (arguments and (RECORDS / name / f"seed{seed}").exists()):
                print(f"{name}:{seed}")
        return
    for name, _, only in (argument.partition(":") for argument in arguments):
        for seed in [int(only)] if only else RUNS[name].seeds:
            make(name, seed)


if __name__ == "__main__":
    own_the_process()
    main(sys.argv[1:])
