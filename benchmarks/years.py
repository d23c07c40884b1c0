"""A model over years: `python benchmarks/years.py [NAME]...`. It needs the real data in CL_BENCH_DATA."""

import json
import os
import shutil
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Iterable, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import timings
from PIL import Image

import cl_bench
from cl_bench.api import open_model
from cl_bench.common.process import own_the_process
from cl_bench.inference.inputs import converted
from cl_bench.io.typed_tables import from_frame

DATA = Path(os.environ.get("CL_BENCH_DATA", ".")).absolute()


def splits(folder: str) -> list[pd.DataFrame]:
    return [pd.read_csv(DATA / folder / f"{split}.csv") for split in ("train", "test")]


def answers(record: cl_bench.Record, test: pd.DataFrame) -> tuple[Any, Any]:
    """The labels and the verdicts of `predict`, but with the texts' features from the cache."""
    model = open_model(record.folder, (), "cpu")
    limit = model.threshold(None)
    with model.working():
        (found,) = model.answer(converted(model.transform, from_frame(test, Path()), "", cache=True), limit.scorer)
    return np.array(model.classes)[found.logits.argmax(1)], found.scores > limit.value


def months() -> dict[str, Any]:
    """CLINC150 as ten intents and 14 `learn`s of ten; and again with a mislabelled month, which is forgotten."""
    train, test = splits("clinc150")
    names, rejects = np.random.RandomState(1993).permutation(sorted(set(train.label))), []
    for month, new in enumerate(np.split(names, 15)):
        part = train[train.label.isin(new)]
        if month == 0:
            record = cl_bench.run(data=part)
        else:
            if month > 1:
                shutil.rmtree(record.folder.with_name(str(record.parent)))
            before, record = record, cl_bench.learn(record.folder, part)
        given, unknown = answers(record, test[test.label.isin(names[: 10 * month + 10])])
        rejects.append(float(unknown.mean()))
        print(f"month {month}: {rejects[-1]:.1%} are rejected", file=sys.stderr)
    wrong = train.sample(1000, random_state=0)
    wrong = wrong.assign(label=np.random.RandomState(0).permutation(wrong.label.to_numpy()))
    cured = cl_bench.forget(cl_bench.learn(cl_bench.learn(before.folder, wrong).folder, part).folder, wrong)
    return {
        "learned": float(np.mean(given == test.label)),
        "at once": float(np.mean(answers(cl_bench.run(data=train), test)[0] == test.label)),
        "false rejects": rejects,
        "agreement after forget": float(np.mean(answers(cured, test)[0] == given)),
    }


def hundred() -> dict[str, Any]:
    """A first run on 2,000 rows of `letter`, and 100 `learn`s of 100 further rows."""
    train, test = splits("tables/letter")
    train, seconds = train.sample(frac=1, random_state=0), []
    record = cl_bench.run(data=train[:2000], options={"strategy.features": 512})
    for start in range(2000, 12_000, 100):
        began, old = time.process_time(), record
        record = cl_bench.learn(old.folder, train[start : start + 100])
        seconds.append(round(time.process_time() - began, 2))
        shutil.rmtree(old.folder)
    found = cl_bench.evaluate(record.folder, test)
    return {"seconds": seconds, "accuracy": found["accuracy"], "false rejects": found["open_set"]["false_rejects"]}


def estimator() -> dict[str, Any]:
    """Milliseconds for `predict` on one row of `letter`."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    frame = splits("tables/letter")[0]
    figures: dict[str, Any] = {}
    for form, x in {"frame": frame.drop(columns="label"), "array": frame.drop(columns="label").to_numpy()}.items():
        models = {"ours": cl_bench.Classifier(), "boosting": HistGradientBoostingClassifier(l2_regularization=1)}
        figures[form] = {name: _one_row(model.fit(x, frame.label), x[:1]) for name, model in models.items()}
    return figures


def updates() -> dict[str, Any]:
    """Milliseconds for each `partial_fit` of one row of `letter`, after a first fit to 2,000."""
    from sklearn.linear_model import SGDClassifier

    frame = splits("tables/letter")[0]
    x, y = frame.drop(columns="label").to_numpy(float), frame.label.to_numpy(str)
    models = {"ours": cl_bench.Classifier(), "sgd": SGDClassifier(), "ours, with answers": cl_bench.Classifier()}
    figures: dict[str, Any] = {}
    for name, model in models.items():
        model.fit(x[:2000], y[:2000])
        seconds = []
        for row in range(2000, 3400):
            began = time.process_time()
            model.partial_fit(x[row : row + 1], y[row : row + 1])
            if name.endswith("answers") and row % 50 == 49:
                model.predict(x[:1])
            seconds.append(time.process_time() - began)
        figures[name] = {key: round(1000 * float(getattr(np, key)(seconds)), 2) for key in ("mean", "median", "max")}
    return figures


def from_thirty() -> dict[str, Any]:
    """The share of an untaught class of `segment` that is detected after twelve `learn`s, and after one run."""
    train, test = (frame.iloc[:, :-1].assign(label=frame.iloc[:, -1].astype(str)) for frame in splits("tables/segment"))
    grown, at_once = [], []
    for untaught in sorted(set(train.label)):
        known, strange = train[train.label != untaught].sample(frac=1, random_state=0), test[test.label == untaught]
        record = cl_bench.run(data=known[:30], options={"strategy.features": 512})
        for start in range(30, 1230, 100):
            record = cl_bench.learn(record.folder, known[start : start + 100])
        grown.append(answers(record, strange)[1].mean())
        at_once.append(answers(cl_bench.run(data=known[:1230], options={"strategy.features": 512}), strange)[1].mean())
    return {"grown": float(np.mean(grown)), "at once": float(np.mean(at_once))}


def _one_row(model: Any, row: Any) -> float:
    return round(
        1000 * min(timeit.repeat(lambda: model.predict(row), number=20, repeat=10, timer=time.process_time)) / 20, 3
    )


def _agreement(record: cl_bench.Record, feeds: Any, given: Any) -> dict[str, Any]:
    """`feeds` makes the inputs of the exported model from its metadata, as a caller would."""
    import onnxruntime  # after cl_bench, which turns its telemetry off

    session = onnxruntime.InferenceSession(cl_bench.export(record.folder, "model.onnx"))
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    logits, scores = map(np.concatenate, zip(*(session.run(None, feed) for feed in feeds(facts)), strict=True))
    served = zip(
        logits.argmax(1), scores > facts["threshold"], cl_bench.load(record.folder).predict(given), strict=True
    )
    same = [(facts["classes"][best], unknown) == (answer.label, answer.unknown) for best, unknown, answer in served]
    return {"agreement": float(np.mean(same)), "compared": len(same)}


def _columns(frame: pd.DataFrame, facts: dict[str, Any]) -> Iterable[dict[str, Any]]:
    kinds = {column["name"]: column["kind"] for column in facts["columns"]}
    yield {
        name: frame[name].to_numpy(object) if kind == "category" else pd.to_numeric(frame[name]).to_numpy(np.float32)
        for name, kind in kinds.items()
    }


def _tokens(texts: Sequence[str], facts: dict[str, Any]) -> Iterable[dict[str, Any]]:
    from tokenizers import Tokenizer

    yield {"input_ids": np.array([one.ids for one in Tokenizer.from_file(facts["tokenizer"]).encode_batch(texts)])}


def exports() -> dict[str, Any]:
    """How often each medium's exported model gives the label and the verdict of `predict`, from the raw input."""
    import soundfile

    soybean = pd.concat(
        pd.read_csv(file, dtype=str, keep_default_na=False) for file in (DATA / "tables/soybean").glob("*.csv")
    )
    train, test = splits("clinc150")
    texts = [*test.text[::4], *(" ".join(test.text[start : start + 60]) for start in range(0, 600, 60))]
    sounds, photos = sorted((DATA / "fsdd").rglob("*.wav"))[::3], sorted((DATA / "flowers").rglob("*.jpg"))[::10]
    clips = pd.DataFrame({"file": list(map(str, sounds)), "label": [file.name[0] for file in sounds]})
    noise = np.random.RandomState(0)
    y = np.arange(1500) % 4
    series = np.float32(np.sin((1 + y[:, None, None]) * np.arange(64)[:, None] / 9) + noise.randn(1500, 64, 2))
    waves = (
        {"waveform": wave[None], "rate": np.array([rate])}
        for wave, rate in (soundfile.read(f, dtype="float32") for f in sounds)
    )
    pixels = ({"x": np.asarray(Image.open(file).convert("RGB"))[None]} for file in photos)
    run = cl_bench.run
    return {
        "`soybean`, with categories": _agreement(
            run(data=DATA / "tables/soybean"), lambda facts: _columns(soybean, facts), soybean
        ),
        "CLINC150, and ten texts of many windows": _agreement(
            run(data=train[train.label < "c"]), lambda facts: _tokens(texts, facts), texts
        ),
        "Spoken digits": _agreement(run(data=clips), lambda _: waves, sounds),
        "Flowers": _agreement(run(data="flowers"), lambda _: pixels, photos),
        "Made-up time series": _agreement(
            run(data=(series[:500], y[:500])), lambda _: [{"x": series[500:]}], series[500:]
        ),
    }


JOBS = {job.__name__: job for job in (months, hundred, from_thirty, estimator, updates, exports)}

if __name__ == "__main__":
    own_the_process()
    for name in sys.argv[1:] or JOBS:
        with (
            tempfile.TemporaryDirectory() as scratch,
            chdir(scratch),
            warnings.catch_warnings(action="ignore"),
        ):
            figures = JOBS[name]()
        timings.store(name, figures)
        print(name, figures)
