"""The default on time series and on sounds: `python benchmarks/signals.py`.

It needs `series` and `esc10` in CL_BENCH_DATA, and the package aeon, whose MiniRocket it runs beside ours.
"""

import os
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import timings
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cl_bench

DATA = Path(os.environ.get("CL_BENCH_DATA", ".")).absolute()


def series(file: Path) -> dict[str, float]:
    """MiniRocket has its authors' classifier, and the mean of three seeds."""
    arrays, scores = np.load(file), []
    train, test = ((arrays[f"x_{split}"].transpose(0, 2, 1), arrays[f"y_{split}"]) for split in ("train", "test"))
    for seed in range(3):
        parts = (
            MiniRocket(random_state=seed),
            StandardScaler(with_mean=False),
            RidgeClassifierCV(np.logspace(-3, 3, 10)),
        )
        scores.append(make_pipeline(*parts).fit(*train).score(*test))
    return {"ours": cl_bench.run(data=file, quiet=True).saved_accuracy, "MiniRocket": float(np.mean(scores))}


def sounds(encoder: str) -> float:
    """ESC-10's folds 1 to 3 against 4 and 5."""
    rows = [
        (file, file.parent.name, "train" if file.name < "4" else "test") for file in (DATA / "esc10").glob("*/*.ogg")
    ]
    frame = pd.DataFrame(sorted(rows), columns=["file", "label", "split"]).astype(str)
    return cl_bench.run(data=frame, options={"scenario.encoder": encoder}, quiet=True).saved_accuracy


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings(action="ignore"):
        figures = {
            "series": {file.stem: series(file) for file in sorted((DATA / "series").glob("*.npz"))},
            "sounds": {encoder: sounds(encoder) for encoder in ("auto", "none")},
        }
    timings.store("signals", figures)
    print(figures)
