"""Time the main job here and in an earlier release: `python benchmarks/main_job.py FOLDER`.

`pip install --no-deps --target FOLDER .` in a checkout of that release fills the folder. The figures are by the clock,
so the machine must be idle, and must have two cores.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import timings

RUN = "run --scenario msfirc --device cpu --json --strategy"
EIGHT = "limix,limix-plus,openvae,ewc,vcl,dgr,replay,ncm"
SWEEP = f"sweep --scenario msfirc --set scenario.encoder=patches --device cpu --seeds 1 --jobs 2 --strategy {EIGHT}"
JOBS = {f"{name}, {count}": f"{RUN} {name} --threads {count}" for name in ("limix", "limix-plus") for count in (1, 2)}


def timed(line: str, release: Path | None = None) -> dict[str, float]:
    """From an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XDG_CACHE_HOME": folder} | ({"PYTHONPATH": str(release)} if release else {})
        began, command = time.perf_counter(), [sys.executable, "-m", "cl_bench", *shlex.split(line)]
        printed = subprocess.run(command, stdout=subprocess.PIPE, cwd=folder, env=environment, check=True).stdout
        figures = {"seconds": round(time.perf_counter() - began, 1)}
    if "--json" in line:
        record = json.loads(printed)
        figures |= {"exams": round(record["cost"]["eval_seconds"], 1), "accuracy": record["metrics"]["final_accuracy"]}
    print(line, figures, file=sys.stderr)
    return figures


def main(release: Path) -> None:
    figures = {"earlier": timed(JOBS["limix, 1"], release)} | {name: timed(line) for name, line in JOBS.items()}
    timings.store("main_job", figures | {"sweep": timed(SWEEP), "methods": EIGHT.split(",")})


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
