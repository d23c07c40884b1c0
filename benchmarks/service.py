"""The engineer's jobs at full size: `python benchmarks/service.py [NAME]...`. It needs clinc150 in CL_BENCH_DATA."""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timings
from PIL import Image

READ = "import sys; from cl_bench.data import Sources; Sources().own([sys.argv[1]])"
READ_AGAIN = f"{READ}; import time; start = time.process_time(); Sources().own([sys.argv[1]]); " + (
    "print(round(time.process_time() - start, 3))"
)
ONE_ROW = """
import json, sys, timeit, cl_bench, pandas
model, frame = cl_bench.load(sys.argv[1]), pandas.read_csv("one.csv")
forms = {"dict": frame.to_dict("records")[0], "data frame": frame, "array": frame.to_numpy()}
times = {name: min(timeit.repeat(lambda: model.predict(row), number=200)) for name, row in forms.items()}
print(json.dumps({name: round(1000 * seconds / 200, 2) for name, seconds in times.items()}))
"""


def spent(used: timings.Usage) -> dict[str, float]:
    return {"seconds": used.seconds, "megabytes": used.megabytes}


def trained(folder: Path, out: str) -> Path:
    return next((folder / out).rglob("result.json")).parent


def tables(folder: Path) -> dict[str, Any]:
    """Reading a CSV of 50 columns."""
    noise, figures = np.random.default_rng(0), {}
    block = (
        pd.DataFrame(noise.normal(size=(100_000, 49)).round(3))
        .add_prefix("f")
        .assign(label=noise.choice([*"abcde"], 100_000))
    )
    header, _, rows = block.to_csv(index=False).partition("\n")
    for copies in (1, 10):
        (folder / "table.csv").write_text(f"{header}\n{rows * copies}")
        figures[str(copies * len(block))] = spent(timings.usage("-c", READ, folder / "table.csv"))
    return figures


def answers(folder: Path) -> dict[str, Any]:
    """`predict` with ncm on a table of 100 columns: one row from Python, and the whole command."""
    noise = np.random.default_rng(0)
    y = np.arange(20_000) % 5
    rows = pd.DataFrame(noise.normal(size=(20_000, 100)) + noise.normal(size=(5, 100))[y]).round(4).add_prefix("f")
    rows[:2000].assign(label=y[:2000]).to_csv(folder / "train.csv", index=False)
    rows[:1].to_csv(folder / "one.csv", index=False)
    rows.to_csv(folder / "many.csv", index=False)
    timings.command("run --strategy ncm --data train.csv", folder)
    run = trained(folder, "runs")
    commands = {
        "import torch": lambda: timings.usage("-c", "import torch"),
        "one row": lambda: timings.command(f"predict {run} one.csv", folder),
        "20000 rows": lambda: timings.command(f"predict {run} many.csv", folder),
    }
    seconds = {name: min(command().seconds for _ in range(5)) for name, command in commands.items()}
    return {"seconds": seconds, "milliseconds": json.loads(timings.usage("-c", ONE_ROW, run, folder=folder).printed)}


def wide(folder: Path) -> dict[str, Any]:
    """Reading 200 rows of more and more columns, after the imports."""
    noise, figures = np.random.default_rng(0), {}
    for count in (100, 1000, 10_000):
        frame = pd.DataFrame(noise.normal(size=(200, count)).round(2)).add_prefix("f").assign(label=np.arange(200) % 2)
        frame.to_csv(folder / "wide.csv", index=False)
        figures[str(count)] = float(timings.usage("-c", READ_AGAIN, folder / "wide.csv").printed)
    return figures


def embedded(folder: Path) -> dict[str, Any]:
    """`discover` on 100,000 vectors of 384 features, a fifth of them of 20 new classes."""
    noise = np.random.default_rng(0)
    centres, old, pool = noise.normal(size=(100, 384)), np.arange(8000) % 80, noise.integers(0, 100, 100_000)
    np.savez(folder / "old.npz", x=np.float32(centres[old] + noise.normal(size=(8000, 384))), y=old)
    np.savez(folder / "pool.npz", x=centres.astype("f4")[pool] + noise.standard_normal((100_000, 384), "f4"))
    timings.command("run --data old.npz --set scenario.experiences=1", folder)
    return spent(
        timings.command(f"discover {trained(folder, 'runs')} --data pool.npz --labels 60 --output found", folder)
    )


def intents(folder: Path) -> dict[str, Any]:
    """Ten new intents beside 60 old ones, with 30 labels from the true ones."""
    source = Path(os.environ["CL_BENCH_DATA"], "clinc150")
    train, test = (pd.read_csv(source / f"{split}.csv") for split in ("train", "test"))
    names = np.random.RandomState(1993).permutation(sorted(set(train.label)))
    old, new, later = names[:60], names[60:70], train.groupby("label").cumcount() % 10 < 3
    pool = train[train.label.isin(new) | (train.label.isin(old) & later)]
    train[train.label.isin(old) & ~later].to_csv(folder / "old.csv", index=False)
    pool[["text"]].to_csv(folder / "pool.csv", index=False)
    test[test.label.isin([*old, *new])].to_csv(folder / "fresh.csv", index=False)
    timings.command("run --data old.csv", folder)
    first = trained(folder, "runs")
    timings.command(f"discover {first} --data pool.csv --labels 30 --output found", folder)
    sheet = pd.read_csv(folder / "found/groups.csv")
    sheet.assign(label=np.where(sheet.ask, pool.label, "")).to_csv(folder / "found/groups.csv", index=False)
    timings.command(f"learn {first} --data found/groups.csv --out later", folder)
    second = trained(folder, "later")
    found = json.loads(timings.command(f"evaluate {second} --data fresh.csv --against {first} --json", folder).printed)

    def mean(classes: Any, when: str) -> float:
        return float(np.mean([found["against"]["per_class"][name][when] for name in classes]))

    return {"new": mean(new, "after"), "old before": mean(old, "before"), "old after": mean(old, "after")}


def photographs(folder: Path) -> dict[str, Any]:
    """A pass over made-up JPEG files at 224 x 224, with a narrow network, as the data is what is measured."""
    noise, figures = np.random.default_rng(0), {}
    options = "--set scenario.image_size=224 --set train.epochs=1 --set strategy.width=0.1 --set scenario.experiences=2"
    for count in (3_000, 30_000):
        for i in range(count):
            (folder / f"{count}/{i % 4}").mkdir(parents=True, exist_ok=True)
            Image.fromarray(noise.integers(0, 256, (8, 8, 3), np.uint8)).resize((224, 224), 0).save(
                folder / f"{count}/{i % 4}/{i}.jpg"
            )
        figures[str(count)] = spent(
            timings.command(
                f"run --strategy finetune --data {count} --scorer msp --set scenario.encoder=none {options}", folder
            )
        )
    return figures


JOBS = {job.__name__: job for job in (tables, wide, answers, embedded, intents, photographs)}

if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ |= {"XDG_CACHE_HOME": scratch} if name == "photographs" else {}  # 5 GB of decoded images
            figures = JOBS[name](Path(scratch))
        timings.store(name, figures)
        print(name, figures)
