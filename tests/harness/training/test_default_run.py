"""`cl-bench run --data X`, with no other option."""

from pathlib import Path

import numpy as np
import pytest

import cl_bench
from cl_bench.evaluation.openset import usual_scores
from support.runs import own
from support.samples import machines, saved

FEW = {"strategy.features": 140}


def learned(record):
    return int(cl_bench.load(record.folder)._model.network.ridge.counts.sum())


def test_all_classes_are_learned_at_once_and_the_first_figure_is_the_share_of_test_rows_that_are_right(cli):
    Path("rows").mkdir()
    saved(machines(), "rows/train.csv")
    test = machines(each=20, seed=1)
    test.loc[test.label == "idle", "label"] = ["worn"] * 15 + ["idle"] * 5
    saved(test, "rows/test.csv")
    result = cli("run --data rows --set strategy.features=140")
    assert result.out.split("\n\n")[0].strip() == "75.0% of the test samples are right: 45 of 60."
    assert "learned the 36 held-out samples too" in result.out


@pytest.mark.parametrize("strategy", ["analytic", "ncm", "patch-lda", "ranpac"])
def test_our_held_out_rows_are_learned_in_the_end_and_the_users_test_rows_never(strategy):
    options = {"analytic": FEW, "ranpac": {"strategy.projections": 50}}.get(strategy, {})
    Path("rows").mkdir()
    saved(machines(), "rows/train.csv")
    saved(machines(each=20, seed=1), "rows/test.csv")
    one_file, split = (own(data, strategy, options=options) for data in ("rows/train.csv", "rows"))
    assert one_file.scenario.experiences[0].train + one_file.refitted == 180
    assert split.scenario.experiences[0].train + split.refitted == 180


def test_learn_counts_every_row_once_and_measures_old_classes_on_rows_that_the_model_lacks():
    noise = machines().assign(label=lambda frame: np.random.default_rng(0).permutation(frame.label))
    first = own(saved(noise, "old.csv"))
    later = cl_bench.learn(first.folder, saved(machines(("idle", "burnt"), seed=1), "new.csv"), quiet=True)
    assert (learned(first), learned(later)) == (180, 300)
    assert (list(later.old_classes), later.old_classes["idle"].samples) == (["idle"], 12)
    assert np.mean([change.before for change in later.old_classes.values()]) < 0.6


@pytest.mark.parametrize("strategy", ["analytic", "ncm"])
def test_a_row_of_nothing_but_gaps_is_unknown(strategy):
    frame = machines().drop(columns="id")
    record = own(saved(frame, "machines.csv"), strategy, options=FEW if strategy == "analytic" else {})
    (answer,) = cl_bench.load(record.folder).predict(dict.fromkeys(frame.columns[:-1]))
    assert answer.unknown


def test_a_class_that_is_spread_out_does_not_bear_all_the_false_rejects():
    def frame(seed):
        rows = machines(("idle", "loaded", "worn", "burnt", "new", "oiled"), 300, seed).drop(columns="id")
        rows.loc[rows.label == "idle", ["heat", "noise"]] += np.random.default_rng(seed).normal(0, 2, (300, 2))
        return rows

    record, fresh = own(saved(frame(0), "machines.csv"), options=FEW), frame(1)
    rejected = fresh.assign(unknown=[answer.unknown for answer in cl_bench.load(record.folder).predict(fresh)])
    assert 0.02 < rejected.unknown.mean() < 0.08
    assert rejected.groupby("label").unknown.mean().max() < 0.22


def test_usual_scores_by_hand():
    # The means are 1 and 5, and the variance within is 2. Of their variance of 4, chance explains 1.
    usual, without_itself = usual_scores(np.array([0.0, 2, 4, 6]), np.array([0, 0, 2, 2]), 3)
    assert without_itself.tolist() == pytest.approx([-1 * 3 / 5, -3 * 3 / 5, 3 * 3 / 5, 1 * 3 / 5])
    assert usual.tolist() == pytest.approx([-2 * 6 / 8, 0, 2 * 6 / 8])
    assert not usual_scores(np.array([0.0, 9, 4]), np.array([0, 1, 1]), 2)[0].any()
