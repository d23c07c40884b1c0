"""What each change to the process buys on a whole command: `python benchmarks/tricks.py`."""

import shlex
import tempfile
from pathlib import Path
from statistics import median

import timings

SHORT = "run --strategy finetune --scenario split-digits --preset smoke"
PRODUCTS = "run --strategy finetune --scenario split-mnist --set train.epochs=4"
TRICKS = {
    "import hook": (SHORT, 5, "import cl_bench.common.libraries as m; m.LightAvalanche.find_spec = lambda *_: None"),
    "gc.freeze": (SHORT, 5, "import gc; gc.freeze = lambda: None"),
    "oneDNN": (PRODUCTS, 2, "import os; os.environ['CL_BENCH_MATMUL'] = 'torch'"),
}
"""A command that it is meant for, the number of rounds, and the code that turns it off."""


def seconds(command: str, prelude: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        code = f"{prelude}; from cl_bench.cli import main; main()"
        return timings.usage("-c", code, *shlex.split(command), folder=Path(folder)).seconds


def measure(command: str, rounds: int, off: str) -> dict[str, object]:
    pairs = [(seconds(command, "pass"), seconds(command, off)) for _ in range(rounds)]
    return {"command": command, "with": median(a for a, _ in pairs), "without": median(b for _, b in pairs)}


if __name__ == "__main__":
    timings.store("tricks", {"tricks": {name: measure(*trick) for name, trick in TRICKS.items()}})
