"""How a run starts, and how it grows with experiences and classes: `python benchmarks/growth.py`."""

import json
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import timings

FIRST_STEP = """
import os, cl_bench

@cl_bench.strategy("first-step")
class FirstStep(cl_bench.Method):
    def after_update(self, strategy, **kwargs):
        os._exit(0)
"""
BARE_STEP = """
import os, torch
model = torch.nn.Linear(2, 2)
model(torch.ones(2)).sum().backward()
torch.optim.AdamW(model.parameters()).step()
os._exit(0)
"""


def start(folder: Path) -> dict[str, float]:
    (folder / "first.py").write_text(FIRST_STEP)
    ways = {
        "import torch": lambda: timings.usage("-c", "import os, torch; os._exit(0)"),
        "bare step": lambda: timings.usage("-c", BARE_STEP),
        "first step": lambda: timings.command(
            "run --plugin first.py --strategy first-step --scenario split-mnist", folder
        ),
    }
    rounds = [{name: way().seconds for name, way in ways.items()} for _ in range(3)]
    return {name: median(one[name] for one in rounds) for name in ways}


def stream(folder: Path, classes: int, experiences: int, train: int, test: int) -> dict[str, float]:
    """`finetune` for one epoch on Gaussian classes of 32 features, with so many samples of each."""
    noise, arrays = np.random.default_rng(0), {}
    centres = noise.normal(0, 2, (classes, 32))
    for split, each in (("train", train), ("test", test)):
        y = np.repeat(np.arange(classes), each)
        arrays |= {f"x_{split}": np.float32(centres[y] + noise.normal(size=(len(y), 32))), f"y_{split}": y}
    np.savez(folder / "classes.npz", **arrays)
    options = f"--set scenario.experiences={experiences} --set train.epochs=1 --scorer max-logit"
    used = timings.command(f"run --strategy finetune --data classes.npz {options} --json", folder)
    cost = json.loads(used.printed)["cost"]
    answered = (experiences + 1) * classes * test // 2
    return {"seconds": used.seconds, "megabytes": used.megabytes, "answers": answered, "steps": cost["steps"]}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = {
            "20": (400, 20, 20, 10),
            "200": (400, 200, 20, 10),
            "500": (500, 500, 20, 5),
            "wide": (10_000, 1, 2, 20),
        }
        figures = {"start": start(folder), "streams": {name: stream(folder, *size) for name, size in sizes.items()}}
    timings.store("growth", figures)
    print(figures)


if __name__ == "__main__":
    main()
