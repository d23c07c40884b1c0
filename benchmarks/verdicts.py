"""False rejects and confidence after each `learn`: `python benchmarks/verdicts.py [--validation] [NAME]...`.

It needs the real data in CL_BENCH_DATA. A name picks the sequences that have it as their data, strategy or order.
With `--validation`, a quarter of the training samples takes the place of the test samples, and nothing is stored.
"""

import itertools
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timings

import cl_bench
from cl_bench.common.process import own_the_process

DATA = Path(os.environ.get("CL_BENCH_DATA", ".")).absolute()
STEPS, SEEDS, MOST_TAUGHT, MOST_FRESH = 5, 2, 4000, 2000
SEQUENCES = [
    *(
        (data, name, order)
        for data in ("letter", "dry-bean")
        for name in ("analytic", "ncm", "replay")
        for order in ("classes", "rows")
    ),
    *((data, "analytic", "classes") for data in ("soybean", "mnist", "headlines-zh", "fsdd", "JapaneseVowels")),
]


def samples(name: str) -> pd.DataFrame:
    """With the columns `label` and `test`. An image or a series is one cell of `array`."""
    for folder in (folder for folder in (DATA / "tables" / name, DATA / name) if (folder / "train.csv").exists()):
        parts = (pd.read_csv(folder / f"{split}.csv") for split in ("train", "test"))
        frames = [part.iloc[:, :-1].assign(label=part.iloc[:, -1].astype(str)) for part in parts]
        return pd.concat([frame.assign(test=bool(test)) for test, frame in enumerate(frames)], ignore_index=True)
    if name == "fsdd":
        files = sorted((DATA / name).rglob("*.wav"))
        frame = pd.DataFrame({"file": list(map(str, files)), "label": [file.name[0] for file in files]})
    else:
        arrays = np.load(next(DATA.rglob(f"{name}.npz")))
        x, y = (np.concatenate([arrays[f"{axis}_train"], arrays[f"{axis}_test"]]) for axis in "xy")
        frame = pd.DataFrame({"array": list(x), "label": y.astype(str)})
    return frame.assign(test=np.random.RandomState(0).rand(len(frame)) < 0.4)  # so that both have one source


def given(frame: pd.DataFrame) -> Any:
    return (np.stack(frame["array"]), frame.label.to_numpy(str)) if "array" in frame else frame


def measured(record: cl_bench.Record, fresh: pd.DataFrame) -> dict[str, float]:
    inputs = given(fresh)[0] if "array" in fresh else list(fresh.file) if "file" in fresh else fresh
    found = pd.DataFrame(map(vars, cl_bench.load(record.folder).predict(inputs)))
    found["right"] = found.label == fresh.label.to_numpy()
    bins = found.groupby((10 * found.confidence).clip(upper=9).astype(int))
    error = (bins.confidence.sum() - bins.right.sum()).abs().sum() / len(found)
    return {
        "false rejects": found.unknown.mean(),
        "calibration error": error,
        "scores": record.calibration.scores,
        "fresh": len(fresh),
    }


def sequence(frame: pd.DataFrame, strategy: str, order: str, seed: int) -> Iterator[dict[str, float]]:
    """Each step brings either new classes, or as many further rows of all the classes as there were."""
    train, fresh = (frame[frame.test == test].drop(columns="test").sample(frac=1, random_state=seed) for test in (0, 1))
    train = train[:MOST_TAUGHT]
    if order == "classes":
        names = np.random.RandomState(seed).permutation(sorted(set(train.label)))
        parts = [train[train.label.isin(some)] for some in np.array_split(names, min(STEPS, len(names) - 1))]
    else:
        ends = [0, *(len(train) >> shift for shift in reversed(range(STEPS)))]
        parts = [train[start:end] for start, end in itertools.pairwise(ends)]
    # Among a few of `soybean`'s classes, a column may match the label, and is then refused unless it is named.
    kinds = {"scenario.columns": dict.fromkeys(train.columns[:-1], "category")} if "leaves" in train else {}
    record = cl_bench.run(strategy, data=given(parts[0]), options=kinds, seed=seed, quiet=True)
    for step, part in enumerate(parts):
        if step:
            old, record = record, cl_bench.learn(record.folder, given(part), quiet=True)
            shutil.rmtree(old.folder)
        yield measured(record, fresh[fresh.label.isin(record.scenario.classes)][:MOST_FRESH])


def main(names: list[str], *, validation: bool) -> None:
    results = []
    for data, strategy, order in (one for one in SEQUENCES if set(names) <= set(one)):
        frame = samples(data)
        if validation:
            frame = frame[~frame.test].assign(test=lambda rows: np.arange(len(rows)) % 4 == 0)
        steps = pd.DataFrame(
            step for seed in range(1 if validation else SEEDS) for step in sequence(frame, strategy, order, seed)
        )
        results.append({"data": data, "strategy": strategy, "order": order, **steps.round(4).to_dict("list")})
        print(data, strategy, order, *((100 * steps[key]).round(1).tolist() for key in steps.columns[:2]), flush=True)
    if not validation and not names:
        timings.store("verdicts", {"sequences": results})


if __name__ == "__main__":
    own_the_process()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings(action="ignore"):
        main([word for word in sys.argv[1:] if word != "--validation"], validation="--validation" in sys.argv)
