"""Tune MSFIRC's methods on validation data, with four trials each: `python benchmarks/search.py NAME...`.

Each search is kept in `benchmarks/searches`, from where `runs.py` takes its winner.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from cl_bench.common.files import write_text

FOLDER = Path(__file__).parent / "searches"
RATES = "strategy.lr=0.003,0.006"
GRIDS = {
    "limix": "strategy.label_smoothing=0,0.1",
    "joint": "strategy.label_smoothing=0,0.1",
    "replay": "strategy.label_smoothing=0,0.1",
    "ewc": "strategy.strength=150,1000",
    "dgr": "strategy.max_replay=1,4",
}
# A sixth of the data, and a memory in proportion, so that all twenty trials take about an hour of one core.
SCALE = "--set scenario.train_size=2000 --set train.memory=83"


def search(name: str) -> None:
    command = f"tune --strategy {name} --scenario msfirc {SCALE} --grid {RATES} --grid {GRIDS[name]}"
    arguments = [*shlex.split(command), "--config", f"runs/{name}.toml", "--json"]
    output = subprocess.run([sys.executable, "-m", "cl_bench", *arguments], stdout=subprocess.PIPE, check=True).stdout
    trials = [{key: trial[key] for key in ("options", "validation")} for trial in json.loads(output)["candidates"]]
    content = {"command": f"cl-bench {command}", "trials": trials}
    write_text(FOLDER / f"msfirc-{name}.json", json.dumps(content, indent=1) + "\n")


def trials(name: str) -> list[dict]:
    return json.loads((FOLDER / f"msfirc-{name}.json").read_text(encoding="utf-8"))["trials"]


def winner(name: str) -> dict[str, str]:
    return max(trials(name), key=lambda trial: trial["validation"] or 0)["options"]


if __name__ == "__main__":
    for argument in sys.argv[1:] or GRIDS:
        search(argument)
