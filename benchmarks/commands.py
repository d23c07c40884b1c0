"""Time every command and public function on a small and a large table: `python benchmarks/commands.py [SIZE]`.

The figures are seconds of one processor. A command's include its start-up, and a function's do not.
"""

import contextlib
import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import timings

SIZES = {"small": (300, 6, 3), "large": (50_000, 40, 30)}
"""The rows, columns and classes. Each later file has a fifth as many rows."""
SCENARIOS = {"small": "open-world-digits", "large": "open-world-mnist"}
"""For the commands that compare methods."""
MODEL = "model/*/*/*"
COMMANDS = {
    "run": "run --data first.csv --out model",
    "predict": f"predict {MODEL} fresh.csv",
    "evaluate": f"evaluate {MODEL} --data fresh.csv",
    "learn": f"learn {MODEL} --data later.csv --out later",
    "forget": "forget later/*/*/* --data later.csv --out less",
    "edit": f"edit {MODEL} --rename c0=first --out edited",
    "discover": f"discover {MODEL} --data later.csv --labels 6 --output groups",
    "export": f"export {MODEL} --output model.onnx",
    "report": f"report {MODEL}",
    "reproduce": f"reproduce {MODEL} --data first.csv --out again",
    "sweep": "sweep --strategy ncm --scenario {} --seeds 3",
    "tune": "tune --strategy ncm --scenario {} --grid strategy.shrinkage=0.01,0.1 --config tuned.toml",
    "status": "status runs",
    "leaderboard": "leaderboard runs",
    "submit": "submit runs --strategy ncm --output bundle",
    "verify": "verify bundle",
}
WITHOUT_INPUT = {
    "list": "list",
    "describe": "describe analytic",
    "data status": "data status",
    "plugin new": "plugin new mine",
    "plugin check": "plugin check ncm",
}


def write_tables(folder: Path, rows: int, columns: int, classes: int) -> None:
    noise = np.random.default_rng(0)
    centres = noise.normal(0, 2, (classes + 2, columns))
    files = {"first": (rows, 0, classes), "fresh": (rows // 5, 0, classes), "later": (rows // 5, classes, classes + 2)}
    for name, (count, low, high) in files.items():
        y = noise.integers(low, high, count)
        frame = pd.DataFrame(centres[y] + noise.normal(size=(count, columns))).add_prefix("x").round(4)
        frame.assign(label=[f"c{label}" for label in y]).to_csv(folder / f"{name}.csv", index=False)


def command(line: str, folder: Path) -> float:
    words = [str(next(folder.glob(word))) if "*" in word else word for word in line.split()]
    return timings.usage("-m", "cl_bench", *words, folder=folder).seconds


def functions() -> dict[str, float]:
    """In a process that has made a run already, as a notebook has."""
    import cl_bench

    seconds: dict[str, float] = {}

    def timed(name: str, work: Callable[..., object], *arguments: object, **keywords: object):
        start = time.process_time()
        result = work(*arguments, **keywords)
        seconds[name] = round(time.process_time() - start, 2)
        return result

    cl_bench.run("finetune", "split-digits", preset="smoke", out="warm", quiet=True)
    run = timed("run", cl_bench.run, data="first.csv", out="python", quiet=True).folder
    timed("predict", timed("load", cl_bench.load, run).predict, "fresh.csv")
    timed("evaluate", cl_bench.evaluate, run, "fresh.csv")
    later = timed("learn", cl_bench.learn, run, "later.csv", out="python", quiet=True).folder
    timed("forget", cl_bench.forget, later, "later.csv", out="python", quiet=True)
    timed("edit", cl_bench.edit, run, rename={"c0": "first"}, out="python", quiet=True)
    timed("discover", cl_bench.discover, run, "later.csv", labels=6, output="python-groups")
    timed("export", cl_bench.export, run, "python.onnx")
    timed("frame", cl_bench.frame, "python")
    first, fresh, later = (pd.read_csv(f"{name}.csv") for name in ("first", "fresh", "later"))
    model = timed("Classifier.fit", cl_bench.Classifier().fit, first.drop(columns="label"), first.label)
    timed("Classifier.predict", model.predict, fresh.drop(columns="label"))
    timed("Classifier.partial_fit", model.partial_fit, later.drop(columns="label"), later.label)
    return seconds


def measure(size: str) -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_CACHE_HOME"] = name
        write_tables(folder, *SIZES[size])
        lines = COMMANDS | (WITHOUT_INPUT if size == "small" else {})
        commands = {name: command(line.format(SCENARIOS[size]), folder) for name, line in lines.items()}
        printed = timings.usage(Path(__file__).resolve(), "--functions", folder=folder).printed
    return {"commands": commands, "functions": json.loads(printed)}


if __name__ == "__main__":
    if sys.argv[1:] == ["--functions"]:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
            figures = functions()
        print(json.dumps(figures))
    elif sys.argv[1:]:
        print(measure(sys.argv[1]))
    else:
        timings.store("commands", {"sizes": SIZES, "scenarios": SCENARIOS} | {size: measure(size) for size in SIZES})
