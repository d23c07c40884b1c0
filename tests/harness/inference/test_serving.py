"""`predict` on what a web handler has, `evaluate`, and `learn` on tables and text."""

import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics

import cl_bench
from support.runs import own
from support.samples import machines, queries, saved, word_encoder, write_image_folder


@pytest.fixture
def table():
    return own(saved(machines(each=150), "machines.csv"))


def test_predict_takes_images_bytes_files_and_arrays_alike():
    record = own(str(write_image_folder(Path("digits-here"), {0: "zero", 1: "one"})), "ncm")
    model, path = cl_bench.load(record.folder), Path("digits-here/one/003.png")
    with path.open("rb") as file:
        forms = [path, Image.open(path), path.read_bytes(), io.BytesIO(path.read_bytes()), file]
        answers = model.predict([*forms, np.asarray(Image.open(path))])
    assert {answer.label for answer in answers} == {"one"}
    assert [answer.score for answer in answers] == pytest.approx([answers[0].score] * 6, rel=1e-4)
    with pytest.warns(UserWarning, match=r"\[1\]"):
        good, bad, blank = model.predict([path, path.read_bytes()[:40], Image.new("L", (8, 8), 90)])
    assert (good.label, bad.label, bool(bad.error), blank.unknown) == ("one", None, True, True)


def test_predict_matches_columns_by_name_and_names_a_wild_row(table, cli):
    fresh = machines(each=3, seed=1)
    rows = fresh.drop(columns=["label", "id"]).iloc[:, ::-1].rename(columns=str.upper)
    model = cl_bench.load(table.folder)
    for given in (rows, rows.to_dict("records")):
        assert [answer.label for answer in model.predict(given)] == fresh.label.tolist()
    rows.loc[2, "HEAT"] = 1e37
    result = cli("predict", table.folder, saved(rows, "rows.csv"), "--json --top 2")
    answers = json.loads(result.out)
    assert [answer["label"] for answer in answers] == [None if i == 2 else name for i, name in enumerate(fresh.label)]
    assert ("rows.csv" in answers[2]["error"], len(answers[0]["top"]), result.code) == (True, 2, 2)


def test_the_confidence_is_calibrated():
    noise = np.random.default_rng(0)
    y = noise.integers(0, 2, 9000)
    x = noise.normal(size=(9000, 30)) + 0.25 * y[:, None]
    np.savez("overlap.npz", x=x[:5000], y=y[:5000])
    answers = cl_bench.load(own("overlap.npz", "finetune", options={"train.epochs": 8}).folder).predict(x[5000:])
    accuracy = np.mean([answer.label == str(label) for answer, label in zip(answers, y[5000:], strict=True)])
    assert np.mean([answer.confidence for answer in answers]) == pytest.approx(accuracy, abs=0.06)


def test_evaluate_agrees_with_scikit_learn_and_names_an_untaught_class(table, cli):
    fresh = pd.concat([machines(("idle", "worn"), 20, 1), machines(("loaded", "burnt"), 5, 2)], ignore_index=True)
    fresh.loc[:2, "label"] = "loaded"
    result = cli("evaluate", table.folder, "--json --data", saved(fresh, "fresh.csv"))
    found, answers = json.loads(result.out), [p.label for p in cl_bench.load(table.folder).predict("fresh.csv")]
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(fresh.label, answers))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(fresh.label, answers))
    assert found["confusion"] == metrics.confusion_matrix(fresh.label, answers, labels=found["classes"]).tolist()
    assert (found["per_class"]["burnt"]["accuracy"], "never taught, and score 0: burnt" in result.err) == (0, True)


def test_a_threshold_is_chosen_from_several_and_kept_for_predict(table, cli):
    saved(machines(each=100, seed=1), "fresh.csv")
    saved(machines(("burnt",)).drop(columns="label"), "odd.csv")
    evaluate = ("evaluate", table.folder, "--data fresh.csv --unknowns odd.csv")
    assert "odd" in cli(*evaluate).out
    found = json.loads(cli(*evaluate, "--false-reject-rate 0.3 --keep --json").out)["open_set"]
    rejects = [row["false_rejects"] for row in found["thresholds"]]
    assert (rejects == sorted(rejects), found["detected"]) == (True, 1)
    answers = cl_bench.load(table.folder).predict("fresh.csv")
    assert np.mean([answer.unknown for answer in answers]) == found["false_rejects"] == pytest.approx(0.3, abs=0.15)


def test_learn_shows_and_warns_of_old_classes_that_fall_and_evaluate_compares_the_runs(cli):
    options = {"scenario.experiences": 1, "train.epochs": 10}
    old = own(saved(machines(), "old.csv"), "finetune", options=options)
    result = cli("learn", old.folder, "--out later --data", saved(machines(("burnt", "wet"), 200), "new.csv"))
    assert ("before %" in result.out, "old class(es) fell" in result.err) == (True, True)
    new = next(Path("later").rglob("result.json")).parent
    saved(machines(("idle", "loaded", "worn", "wet"), seed=1), "fresh.csv")
    changes = cl_bench.evaluate(new, "fresh.csv", against=old.folder)["against"]
    assert changes["better"] == ["wet"]
    assert set() < set(changes["worse"]) <= {"idle", "loaded", "worn"}


def test_text_is_learned_predicted_and_learned_on():
    record = own(saved(queries(["bank", "rain", "music"]), "queries.csv"), **word_encoder())
    later = cl_bench.learn(record.folder, saved(queries(["taxi"]), "more.csv"), plugins="words.py", quiet=True)
    model = cl_bench.load(later.folder, plugins="words.py")
    answers = model.predict(["rain rain rain1 rain2 w7", "taxi taxi taxi1 taxi3 w8", "something else"])
    assert [(answer.label, answer.unknown) for answer in answers[:2]] == [("rain", False), ("taxi", False)]
    assert answers[2].unknown


@pytest.mark.slow
def test_a_file_of_text_and_labels_needs_no_option(monkeypatch):
    import huggingface_hub

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    places = ["Oslo", "Lima", "Cairo", "Delhi", "Paris", "Tokyo", "Accra", "Quito", "Hanoi", "Perth"]
    forms = {
        "weather": ("will it rain in {}", "how cold is {} today"),
        "flight": ("book a flight to {}", "fly me to {}"),
    }
    rows = [(form.format(place), label) for label in forms for form in forms[label] for place in places]
    record = own(saved(pd.DataFrame(rows, columns=["text", "label"]), "queries.csv"))
    answers = cl_bench.load(record.folder).predict(["is it snowing in Bern", "I need a plane ticket to Rome"])
    assert [answer.label for answer in answers] == ["weather", "flight"]


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_predict_imports_no_trainer_and_a_full_disk_is_named(table):
    program = "import sys, atexit, cl_bench.cli; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    program += "; cl_bench.cli.main()"
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-c", program, "predict", table.folder, "machines.csv", "--json"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, "No space left" in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert not {"avalanche", "torchvision", "pandas", "cl_bench.training.trainer"} & set(result.stderr.split())
