"""`analytic` beside River's adaptive random forest: `python benchmarks/drift.py`.

It needs River, and `drift` in CL_BENCH_DATA.
Both learn 200 rows, and then answer each 50 before they learn them. Times are of one core, and leave out the imports.
"""

import os
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timings
from river import forest
from sklearn.datasets import load_svmlight_files, make_blobs

import cl_bench
from cl_bench.common.process import own_the_process

WARM_UP, DELAY = 200, 50


def ours(files: list[Path]) -> tuple[Any, float]:
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        record = cl_bench.run("analytic", "drift", data=files, out=out, threads=1, quiet=True)
        return record.prequential, time.process_time() - start


def rows_of(files: list[Path]) -> pd.DataFrame:
    if files[0].suffix == ".csv":
        return pd.read_csv(files[0])
    parts = load_svmlight_files(files)
    return pd.DataFrame(np.vstack([np.c_[x.toarray(), y] for x, y in zip(parts[::2], parts[1::2], strict=True)]))


def theirs(files: list[Path]) -> dict[str, float]:
    start, frame = time.process_time(), rows_of(files)
    x, y = frame.iloc[:, :-1].to_dict("records"), frame.iloc[:, -1].astype(int).tolist()
    model, right, first = forest.ARFClassifier(seed=0), 0, 0
    for end in [*range(WARM_UP, len(y), DELAY), len(y)]:
        right += sum(model.predict_one(x[row]) == y[row] for row in range(first, end) if first)
        for row in range(first, end):
            model.learn_one(x[row], y[row])
        first = end
    return {"accuracy": right / (len(y) - WARM_UP), "seconds": time.process_time() - start}


def recovery(folder: Path, seed: int, rows: int = 6000) -> int:
    """Two of four classes swap in mid-stream. The rows until a chunk has nine tenths of the former accuracy again."""
    x, y = make_blobs(rows, 8, centers=4, cluster_std=3.5, random_state=seed)
    y[rows // 2 :] = np.array([1, 0, 2, 3])[y[rows // 2 :]]
    pd.DataFrame(x).add_prefix("x").assign(label=y).to_csv(folder / "swap.csv", index=False)
    found, _ = ours([folder / "swap.csv"])
    ends, accuracies = np.array(found.edges[1:]) - rows // 2, np.array(found.by_part)
    return int(ends[(ends > 0) & (accuracies >= 0.9 * accuracies[ends <= 0][-20:].mean())][0])


if __name__ == "__main__":
    own_the_process()
    data, sets = Path(os.environ["CL_BENCH_DATA"], "drift"), {}
    with tempfile.TemporaryDirectory() as scratch:
        swaps = [recovery(Path(scratch), seed) for seed in range(3)]
    for name in ("electricity", "weather", "gas"):
        files = sorted(data.glob(f"{name}.csv")) or sorted((data / name).iterdir())
        found, seconds = ours(files)
        sets[name] = {
            "analytic": {"accuracy": found.accuracy, "seconds": seconds},
            "forest": theirs(files),
            "last-label": found.last_label_right / found.samples,
        }
        print(name, sets[name], swaps, flush=True)
    timings.store("drift", {"river": metadata.version("river"), "sets": sets, "swaps": swaps})
