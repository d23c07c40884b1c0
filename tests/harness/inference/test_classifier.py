"""`cl_bench.Classifier`, as scikit-learn sees it."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import cl_bench
from support.runs import small
from support.samples import digits, machines, queries, word_encoder

pytestmark = pytest.mark.filterwarnings("ignore")
SMALL = small("analytic")


def apart(frame):
    return frame.drop(columns="label"), frame.label


@pytest.mark.slow
def test_it_passes_the_checks_of_scikit_learn():
    results = check_estimator(cl_bench.Classifier(options=SMALL), on_fail=None)
    assert {one["check_name"]: str(one["exception"]) for one in results if one["status"] == "failed"} == {}
    assert sum(one["status"] == "passed" for one in results) > 40


@pytest.mark.parametrize("strategy", ["analytic", "replay"])
def test_it_learns_classes_that_were_not_announced_and_writes_no_file(strategy):
    data, model = digits(train=600), cl_bench.Classifier(strategy, options=small(strategy) | {"train.backbone": "mlp"})
    for labels in ([7], [2, 3], [0]):
        part = data.train.of_classes(labels)
        model = pickle.loads(pickle.dumps(model.partial_fit(part.x[:, 0], part.y)))
    test = data.test.of_classes([0, 2, 3, 7])
    assert (model.classes_.tolist(), model.score(test.x[:, 0], test.y) > 0.9) == ([0, 2, 3, 7], True)
    assert (model.classes_[model.predict_proba(test.x[:, 0]).argmax(1)] == model.predict(test.x[:, 0])).all()
    assert [path for path in Path().rglob("*") if path.is_file()] == []


def test_a_frame_has_categories_and_gaps_and_an_untaught_class_scores_low():
    x, y = apart(machines())
    x.loc[0, "heat"] = np.nan
    model = cl_bench.Classifier(options=SMALL).fit(x, y)
    fresh, truth = apart(machines(("idle", "worn", "burnt"), seed=1))
    scores = model.score_samples(fresh[fresh.columns[::-1]])
    assert roc_auc_score(truth != "burnt", scores) > 0.99
    answers = cl_bench.load(model.save("run")).predict(fresh)
    assert [(a.label, a.unknown) for a in answers] == list(
        zip(model.predict(fresh), scores < model.offset_, strict=True)
    )
    with pytest.raises(cl_bench.UsageError, match="already holds a run"):
        model.save("run")
    with pytest.raises(ValueError, match="heat is 'hot'"):
        model.predict(fresh.assign(heat="hot"))


def test_texts_go_through_cross_validation():
    frame = queries(["bank", "rain"], 20)
    assert (
        cross_val_score(cl_bench.Classifier("ncm", **word_encoder()), frame.text.tolist(), frame.label, cv=2).min()
        > 0.9
    )


def test_an_announced_class_has_a_column_before_it_has_a_sample():
    x, y = apart(machines())
    model = cl_bench.Classifier("ncm").partial_fit(x, y, classes=["burnt", "idle"])
    assert model.classes_.tolist() == ["burnt", "idle", "loaded", "worn"]
    assert (model.predict_proba(x)[:, 0].max(), model.score(x, y)) == (0, 1)


@pytest.mark.parametrize("labels", [("1.0", "2.0"), (1.0, 2.0), (False, True), ("[a]", "b,c")])
@pytest.mark.parametrize("form", [np.asarray, lambda x: x, pyarrow.table, lambda x: x.rename_axis("heat")])
def test_labels_come_back_as_they_were_given_from_any_form_of_table(labels, form):
    x, y = apart(machines(("idle", "worn")).select_dtypes("number").assign(label=machines(("idle", "worn")).label))
    y = np.array(labels)[(y == "worn").astype(int)]
    assert cl_bench.Classifier("ncm").fit(form(x), y).predict(form(x)).tolist() == y.tolist()


def test_equal_labels_are_one_class_and_others_never_are():
    x = np.random.RandomState(0).randn(60, 2) + 9 * (np.arange(60) % 2)[:, None]
    model = cl_bench.Classifier("ncm").fit(x, x[:, 0] > 4).partial_fit(x, np.arange(60) % 2)
    assert (model.classes_.tolist(), model.score(x, x[:, 0] > 4)) == ([False, True], 1)
    with pytest.raises(ValueError, match="' a' and 'a' would be one class"):
        cl_bench.Classifier("ncm").fit(x, ["a", " a"] * 30)


def test_no_column_of_numbers_is_left_out_and_any_other_is_named():
    frame = pd.DataFrame({"id": np.arange(100), "key": [f"k{i}x" for i in range(100)]})
    with pytest.warns(UserWarning, match=r"Left out: the column\(s\) key"):
        model = cl_bench.Classifier("ncm").fit(frame, frame.id >= 50)
    assert model.score(frame, frame.id >= 50) > 0.95
