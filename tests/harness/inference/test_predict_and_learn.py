import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cl_bench
from cl_bench.data import Sources
from support.runs import run, with_plugins
from support.samples import write_image_folder, write_tone

OLD = {0: "zero", 1: "één", 3: "three"}
OPTIONS = {"train.epochs": 8, "train.backbone": "mlp", "scenario.experiences": 2}


def trained(strategy, **options):
    write_image_folder(Path("old"), OLD, each=140)
    small = {"strategy.filters": 12} if strategy == "patch-lda" else {}
    return run(strategy, "split", data="old", options=OPTIONS | small | options)


def share(predictions, condition):
    return np.mean([condition(prediction) for prediction in predictions])


def test_predict_gives_class_confidence_and_verdict(cli):
    record = trained("patch-lda")
    shutil.copy("old/één/000.png", "known.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 70, 3), dtype=np.uint8)).save("noise.JPG")
    shutil.rmtree("old")
    known, noise = json.loads(cli("predict", record.folder, "known.png noise.JPG --json").out)
    assert (known["file"], known["label"], known["unknown"]) == ("known.png", "één", False)
    assert known["top"][0] == {"label": "één", "confidence": pytest.approx(1, abs=0.05)}
    assert (known["confidence"], known["score"] < noise["score"]) == (known["top"][0]["confidence"], True)
    assert noise["unknown"] is True
    assert "één" in cli("predict", record.folder, "known.png").out


def test_predict_agrees_with_the_exam():
    record = trained("openvae", **{"scenario.experiences": 1})
    test = Sources().own(["old"])[0][0][1].test
    predictor = cl_bench.load(record.folder)
    predictions = predictor.predict(test.x)
    right = [p.label == record.scenario.classes[label] for p, label in zip(predictions, test.y, strict=True)]
    assert np.mean(right) == record.metrics.final_accuracy
    assert share(predictions, lambda p: p.unknown) == record.open_set["evt"].false_rejects
    strict = predictor.predict(test.x, scorer="entropy", false_reject_rate=0.5)
    assert share(strict, lambda p: p.unknown) == pytest.approx(0.5, abs=0.25)


def test_too_few_validation_samples_get_a_warning_with_the_number_needed(cli):
    record = trained("patch-lda")
    result = cli("predict", record.folder, "old/zero/000.png --false-reject-rate 0.001")
    assert result.code == 0
    assert f"There are {record.calibration.scores} validation samples" in result.err
    assert "needs 999" in result.err


def test_predict_refuses_what_it_cannot_answer(refused):
    folder = trained("patch-lda").folder
    Path("broken.png").write_bytes(b"no")
    assert "broken.png" in refused("predict", folder, "broken.png")
    assert "absent.png does not exist" in refused("predict", folder, "absent.png")
    assert "holds sounds, and this run is on images" in refused("predict", folder, write_tone(Path("a.wav"), 300))
    assert "it has novelty" in refused("predict", folder, "old --scorer evt")
    assert "between 0 and 1" in refused("predict", folder, "old --false-reject-rate 5")
    assert "no finished run" in refused("predict runs old")


@pytest.mark.parametrize("strategy", ["openvae", "limix", "replay", "patch-lda"])
def test_learn_adds_classes_by_name_with_the_old_data_deleted(strategy, cli):
    old = trained(strategy)
    before = {path: path.read_bytes() for path in old.folder.rglob("*") if path.is_file()}
    shutil.rmtree("old")
    write_image_folder(Path("new"), {4: "four", 0: "zero"}, each=140)
    result = cli("learn", old.folder, "--data new")
    assert "cannot be measured" in result.out
    new = cl_bench.learn(old.folder, "new")

    assert {path: path.read_bytes() for path in old.folder.rglob("*") if path.is_file()} == before
    assert (new.parent, new.scenario.classes) == (old.folder.name, [*old.scenario.classes, "four"])
    assert new.accuracy_matrix[:2] == [[*row, None] for row in old.accuracy_matrix]
    assert new.accuracy_matrix[2] == [None, None, pytest.approx(1, abs=0.15)]
    assert (new.metrics.final_accuracy, new.metrics.forgetting) == (None, None)
    assert np.mean([change.after for change in new.old_classes.values()]) > 0.8
    scorer = next(iter(old.open_set))
    assert new.open_set[scorer].threshold != old.open_set[scorer].threshold

    write_image_folder(Path("ask"), OLD | {4: "four"})
    answers = cl_bench.load(new.folder).predict("ask")
    assert share(answers, lambda p: p.label == Path(p.file).parent.name) > 0.85
    assert share(answers, lambda p: p.unknown) < 0.3


def test_learn_goes_on_from_a_learned_run_and_refuses_what_does_not_fit(refused):
    first = trained("patch-lda")
    second = cl_bench.learn(first.folder, write_image_folder(Path("a"), {4: "four"}))
    third = cl_bench.learn(second.folder, write_image_folder(Path("b"), {5: "five"}))
    assert cl_bench.load(third.folder).classes == ["three", "zero", "één", "four", "five"]
    assert "Is 'Zero' the class 'zero'?" in refused(
        "learn", first.folder, "--data", write_image_folder(Path("d"), {0: "Zero"})
    )
    assert "past data" in refused("learn", run("joint", "split", data="old").folder, "--data a")


def test_a_spec_from_python_is_passed_to_load_again():
    spec = with_plugins()
    folder = run(spec, "split-digits").folder
    with pytest.raises(cl_bench.UsageError, match="needs the strategy toy"):
        cl_bench.load(folder)
    with pytest.warns(UserWarning, match="no scorer"):
        (prediction,) = cl_bench.load(folder, plugins=spec).predict(np.zeros((1, 8, 8)))
    assert prediction.unknown is None
