"""The default on real tables, beside scikit-learn's trees: `python benchmarks/boosting.py [--validation] [TABLE]...`.

It needs `tables` in CL_BENCH_DATA. With `--validation`, a quarter of each train.csv takes the place of its test.csv,
and nothing is stored.
"""

import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timings
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import cl_bench

TABLES = ("dry-bean", "letter", "satellite", "segment", "shuttle", "soybean", "vehicle", "vowel")
STEPS = 5
RUN: dict[str, Any] = {"quiet": True, "threads": 1}


def trees(train: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    x = pd.get_dummies(pd.concat([train, test]).drop(columns="label")).to_numpy(float)
    models = {
        "boosting": HistGradientBoostingClassifier(l2_regularization=1, random_state=0),
        "forest": RandomForestClassifier(random_state=0),
    }
    with threadpool_limits(1):
        fitted = {name: model.fit(x[: len(train)], train.label) for name, model in models.items()}
        return {name: model.score(x[len(train) :], test.label) for name, model in fitted.items()}


def saved(frame: pd.DataFrame) -> str:
    frame.to_csv("rows.csv", index=False)
    return "rows.csv"


def answers(record: cl_bench.Record, test: pd.DataFrame) -> pd.DataFrame:
    found = pd.DataFrame(map(vars, cl_bench.load(record.folder).predict(test.drop(columns="label"))))
    return found.assign(truth=test.label.to_numpy(), right=found.label == test.label.to_numpy())


def in_steps(train: pd.DataFrame, test: pd.DataFrame, classes: list[str]) -> dict[str, float]:
    """A first run, which needs two classes, and then a `learn` for each further part of the classes."""
    first = max(2, len(classes) // (STEPS + 1))
    record = cl_bench.run(data=saved(train[train.label.isin(classes[:first])]), **RUN)
    for part in filter(len, np.array_split(classes[first:], STEPS)):
        record = cl_bench.learn(record.folder, saved(train[train.label.isin(part)]), **RUN)
    return {"learns": answers(record, test).right.mean()}


def with_unknowns(train: pd.DataFrame, test: pd.DataFrame, untaught: list[str]) -> dict[str, float]:
    found = answers(cl_bench.run(data=saved(train[~train.label.isin(untaught)]), **RUN), test)
    known = found[~found.truth.isin(untaught)]
    bins = known.groupby((10 * known.confidence).clip(upper=9).astype(int))
    by_class = known.groupby("truth").unknown.agg(["mean", "size"])
    return {
        "auroc": roc_auc_score(found.truth.isin(untaught), found.score),
        "false rejects": known.unknown.mean(),
        "worst class": by_class["mean"][by_class["size"] >= 15].max(),
        "calibration error": (bins.confidence.sum() - bins.right.sum()).abs().sum() / len(known),
    }


def measure(name: str, validation: bool) -> dict[str, float]:
    folder = Path(os.environ["CL_BENCH_DATA"], "tables", name)
    train, test = (pd.read_csv(folder / f"{split}.csv") for split in ("train", "test"))
    train, test = (frame.iloc[:, :-1].assign(label=frame.iloc[:, -1].astype(str)) for frame in (train, test))
    if validation:
        train, test = train[train.index % 4 > 0], train[::4]
    # The classes that are never taught must be in the test split, or there would be nothing to detect.
    classes = np.random.RandomState(1993).permutation(sorted(set(train.label))).tolist()
    tested = [one for one in classes if one in set(test.label)]
    start = time.process_time()
    record = cl_bench.run(data=saved(train), **RUN)
    figures = {"seconds": time.process_time() - start, "analytic": answers(record, test).right.mean()}
    if name == "letter":
        record = cl_bench.run(data=saved(train[train.label != classes[-1]]), **RUN)
        start = time.process_time()
        cl_bench.learn(record.folder, saved(train[train.label == classes[-1]]), **RUN)
        figures["one more class"] = time.process_time() - start
    figures |= trees(train, test) | in_steps(train, test, classes)
    figures |= with_unknowns(train, test, tested[-round(len(classes) / 4) :])
    return {key: round(float(value), 4) for key, value in figures.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    validation, names = "--validation" in sys.argv, [name for name in sys.argv[1:] if name in TABLES]
    results = {}
    for name in names or TABLES:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            results[name] = measure(name, validation)
        print(name, results[name], flush=True)
    print(pd.DataFrame(results).mean(axis=1).round(4).to_dict())
    if not validation and not names:
        timings.store("boosting", {"tables": results})
