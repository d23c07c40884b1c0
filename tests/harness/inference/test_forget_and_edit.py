"""Taking rows out of a model, and renaming, merging and retiring its classes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cl_bench
from support.runs import own, small
from support.samples import digits, machines, saved

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]
FRESH = machines(("idle", "loaded", "worn", "burnt"), 30, seed=9)


def after(record, *months):
    for month in months:
        record = cl_bench.learn(record.folder, month, quiet=True)
    return record


def forget(record, data):
    return cl_bench.forget(record.folder, data, quiet=True)


def edit(record, **changes):
    return cl_bench.edit(record.folder, quiet=True, **changes)


def answers(record, data=FRESH):
    return cl_bench.load(record.folder).predict(data)


def outputs(record):
    """The logits and the scores before any calibration, for some inputs."""
    model = cl_bench.load(record.folder)._model
    x = np.random.default_rng(0).normal(size=(50, model.context.input_shape[0])).astype(np.float32)
    logits, scores = model.outputs(x, list(model.scorers))
    return logits.numpy(), scores


@pytest.mark.parametrize("name", ["analytic", "ncm", "patch-lda", "fecam", "ranpac"])
def test_a_forgotten_month_leaves_the_model_that_never_had_it(name):
    options = small(name) | ({"strategy.ridge": 0.1} if name == "ranpac" else {})
    first, good = own(machines(), name, options=options), machines(("idle", "burnt"), seed=2)
    bad = machines(seed=1).replace({"idle": "worn", "worn": "junk"})
    cured, clean = forget(after(first, bad, good), bad), after(first, good)
    assert cl_bench.load(cured.folder).classes == ["idle", "loaded", "worn", "burnt"]
    np.testing.assert_allclose(outputs(cured)[0], outputs(clean)[0], rtol=2e-3, atol=2e-3)
    assert np.mean([answer.unknown for answer in answers(cured)]) < 0.2
    assert "junk" in cl_bench.load(after(cured, bad).folder).classes


def test_some_rows_of_any_file_are_taken_out_of_the_model_and_its_scorer():
    first, month = own(machines(), "ncm", scorers="mahalanobis"), machines(seed=1)
    cured, clean = forget(after(first, month), month[:25]), after(first, month[25:])
    (logits, scores), (expected, expected_scores) = outputs(cured), outputs(clean)
    np.testing.assert_allclose(logits, expected, rtol=1e-4)
    np.testing.assert_allclose(scores["mahalanobis"], expected_scores["mahalanobis"], rtol=1e-4)


def test_a_month_is_taken_out_as_it_was_read_before_its_category_was_known():
    first, bad, later = own(machines(), options=small("analytic")), machines(seed=1), machines(seed=2)
    bad.loc[:2, "site"] = later.loc[:40, "site"] = "west"
    runs = forget(after(first, bad, later), bad), after(first, later)
    cured, clean = (cl_bench.load(run.folder)._model.network.ridge for run in runs)
    np.testing.assert_allclose(cured.gram, clean.gram, atol=1e-4)


def test_forget_says_what_is_not_undone_and_leaves_the_old_run_alone(cli):
    record = own(frame := machines(), options=small("analytic"))
    before = {file: file.read_bytes() for file in record.folder.rglob("*") if file.is_file()}
    result = cli("forget", record.folder, "--data", saved(frame[:9], "customer.csv"))
    assert (result.code, "9 samples are taken out" in result.err, "Not undone: the scales" in result.err) == (0, 1, 1)
    assert f"{record.folder}, the runs before it and their exports still hold" in result.err
    assert {file: file.read_bytes() for file in before} == before
    assert cli("report", result.out.split("Record: ")[1].strip().removesuffix("result.json")).code == 0


def test_forget_refuses_what_cannot_have_been_learned_and_models_that_cannot_forget(refused):
    record = own(frame := machines(), options=small("analytic"))

    def refusal(run, rows):
        return refused("forget", run.folder, "--data", saved(rows, "rows.csv"))

    assert "no class 'burnt'" in refusal(record, machines(("burnt",)))
    assert "has learned only 60" in refusal(record, machines(("idle",), 61))
    assert "no rows have the sums" in refusal(record, frame[:5].assign(heat=300))
    assert "no rows have the sums" in refusal(record, frame[frame.label == "idle"][:20].assign(label="worn"))
    assert "without a class" in refusal(record, frame)
    assert "already forgotten" in refusal(forget(record, frame[:9]), frame[:9])
    assert "replay cannot forget" in refusal(own(frame, "replay", preset="smoke"), frame[:9])
    assert "scenario.refit=true" in refusal(own(frame, "ncm", options={"scenario.refit": False}), frame[:9])


@pytest.mark.parametrize("name", ["analytic", "replay"])
def test_merged_classes_add_up_and_a_retired_one_is_unknown_and_never_named(name):
    record = own(machines(("idle", "loaded", "worn", "burnt")), name, options=small(name))
    new = edit(record, rename={"idle": "fine", "loaded": "fine"}, retire=["burnt"])
    assert cl_bench.load(new.folder).classes == ["fine", "worn"]
    for old, now in zip(cl_bench.load(record.folder).predict(FRESH, top=4), answers(new), strict=True):
        chances = dict(old.top)
        assert {label for label, _ in now.top} == {"fine", "worn"}
        if old.label == "burnt":
            assert now.unknown
        else:
            assert dict(now.top)["fine"] == pytest.approx(
                (chances["idle"] + chances["loaded"]) / (1 - chances["burnt"]), abs=1e-5
            )
    result = cl_bench.evaluate(new.folder, FRESH)
    assert (result["per_class"]["fine"]["accuracy"], result["untaught"]) == (1, ["burnt"])


def test_edits_last_through_learn_and_forget_and_a_retired_class_can_come_back():
    frame = machines()
    record = edit(own(frame, options=small("analytic")), rename={"idle": "loaded"}, retire="worn")
    record = after(record, machines(("idle", "worn", "burnt"), seed=1))
    assert (cl_bench.load(record.folder).classes, list(record.old_classes)) == (["loaded", "burnt"], ["loaded"])
    assert record.accuracy_matrix[-1][-1] == 1
    record = edit(forget(record, frame[:30]), rename={"worn": "old"})
    expected = FRESH.label.replace({"idle": "loaded", "worn": "old"}).tolist()
    assert np.mean(np.array([answer.label for answer in answers(record)]) == expected) > 0.95


def test_names_can_be_swapped_and_may_hold_an_equals_sign(cli):
    record = own(machines().replace("idle", "a=b"), "ncm")
    result = json.loads(cli("edit", record.folder, "--rename a=b=worn --rename worn=a=b --json").out)
    assert result["scenario"]["classes"] == ["worn", "loaded", "a=b"]
    assert result["metrics"]["final_accuracy"] is None


def test_without_a_scorer_only_a_retired_class_is_unknown():
    record = edit(own(machines(), "ncm", scorers=[]), retire="worn")
    known = FRESH[FRESH.label != "burnt"]
    assert [answer.unknown for answer in answers(record, known)] == (known.label == "worn").tolist()


def test_edit_refuses_what_is_unclear(refused):
    folder = own(machines(), "ncm").folder
    for flags, reason in {
        "": "needs --rename",
        "--rename idel=x": "Did you mean idle?",
        "--rename idle": "OLD=NEW",
        "--rename idle=": "needs a name",
        "--rename idle=Worn": "Is 'Worn' the class 'worn'?",
        "--rename idle=x --retire idle": "both",
        "--rename idle=worn --retire worn": "is a retired class",
        "--retire idle --retire worn --retire loaded": "every class",
    }.items():
        assert reason in refused("edit", folder, flags)


@pytest.mark.parametrize("stored", ["format-1/replay", "format-2/derpp"])
def test_a_stored_run_is_edited_and_learns_beyond_its_room_without_copying_its_samples(stored):
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / stored, "old")
    first = cl_bench.load("old").classes[0]
    record = cl_bench.edit("old", rename={first: "renamed"}, quiet=True)
    x = digits().test.x[:180, 0]
    new = after(record, (x, pd.Series(range(180)) % 60 + 100))
    assert (len(cl_bench.load(new.folder).classes), "renamed" in new.scenario.classes) == (
        len(record.scenario.classes) + 60,
        True,
    )
    assert not list(Path("runs").rglob("validation.npz"))
