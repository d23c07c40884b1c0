"""Time `limix` on `msfirc` as a whole command, now and at an earlier commit: `python benchmarks/main_job.py COMMIT`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import timings

ROOT = Path(__file__).parent.parent
JOB = "run --strategy limix --scenario msfirc --device cpu --threads 1 --json"


def install(commit: str, folder: Path) -> Path:
    site = folder / "site"
    source = f"git+{ROOT.as_uri()}@{commit}"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, source], check=True)
    return site


def timed(folder: Path) -> dict[str, float]:
    used = timings.command(JOB, folder)
    return {"seconds": used.seconds, "accuracy": json.loads(used.printed)["metrics"]["final_accuracy"]}


def main(commit: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with mock.patch.dict(os.environ, PYTHONPATH=str(install(commit, folder))):
            figures = {"before": timed(folder)}
        figures["now"] = timed(folder)
    timings.store("main-job", figures | {"commit": commit})
    print(figures)


if __name__ == "__main__":
    main(sys.argv[1])
