"""The parts of a calibration, against values worked by hand."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cl_bench.calibration import held_out
from cl_bench.calibration.calibration import rate_interval, weighted_threshold
from cl_bench.calibration.carrying import Change, carried, growing, moved_by_rank
from cl_bench.calibration.class_gaussians import ClassGaussians
from cl_bench.calibration.held_out import HeldOut
from cl_bench.calibration.refitting import folds_of
from cl_bench.data import Samples
from cl_bench_plugins.analytic.ridge import Ridge


def answers(labels, scores, leads=None):
    y = np.array(labels)
    top = torch.tensor([[0.0, -lead] for lead in leads or [1.0] * len(y)])
    return HeldOut.of(y, y, y >= 0, top, {"one": np.array(scores, float)})


def test_a_threshold_lies_between_the_ranks_and_follows_the_weights():
    assert weighted_threshold(np.arange(1.0, 10), np.ones(9), 0.25) == pytest.approx(7.5)
    # The weights 3 and 1 count as 1.6 scores of 2.5 each, and stand at 2.75 and 4.75 of 6.5.
    assert weighted_threshold(np.array([0.0, 2]), np.array([3.0, 1]), 0.5) == pytest.approx(0.5)


def test_the_interval_is_that_of_the_order_statistic():
    assert rate_interval(99) == pytest.approx(stats.beta(5, 95).interval(0.9))


def test_a_score_moves_as_the_one_of_its_rank():
    assert moved_by_rank(np.array([0.0, 2, 5]), np.array([3.0, 1]), np.array([10.0, 20])).tolist() == [9, 15, 22]


def test_a_class_follows_real_samples_or_else_its_draws_or_else_all_draws():
    draws = Change(answers([0, 1], [0, 10]), answers([0, 1], [1, 13], [2, 2]))
    real = Change(answers([1], [0]), answers([1], [-5]))
    now = carried(answers([0, 1, 2], [5, 5, 5]), draws, real)
    assert now.scores["one"].tolist() == [6, 0, 7]
    assert now.gaps[:, 0].tolist() == pytest.approx([-2, -1, -2])
    assert growing({0: 100, 1: 100, 2: 100}, {0: 200, 1: 110, 2: 100}) == [0]


@given(st.lists(st.floats(0.01, 50), min_size=1, max_size=20))
def test_answers_stay_as_they_are_if_the_model_does(leads):
    rows, draws = answers([0] * len(leads), leads, leads), answers([0] * 3, [1, 2, 3], [0.1, 5, 9])
    now = carried(rows, Change(draws, draws))
    np.testing.assert_allclose(now.gaps, rows.gaps, atol=1e-4)
    np.testing.assert_allclose(now.scores["one"], leads)


def test_a_class_weighs_as_its_size_and_its_newer_answers_most(monkeypatch):
    old = answers([0, 1], [0, 0]).standing_for({0: 10, 1: 30}, 0).answered_at({0: 10, 1: 30})
    new = answers([0], [0]).standing_for({0: 10}, 1).answered_at({0: 20})
    assert HeldOut.joined([old, new]).weights({0: 20, 1: 30}).tolist() == pytest.approx([4, 30, 16])
    monkeypatch.setattr(held_out, "MOST_ROWS", 500)
    fewer = answers([0] * 5000, range(5000)).thinned({})
    assert (len(fewer), fewer.stands_for.sum()) == (500, pytest.approx(5000, rel=0.1))


def test_gaussians_add_and_subtract_as_their_rows_do():
    noise = np.random.default_rng(0)
    x = np.float32(noise.normal(size=(100, 4)) @ noise.normal(size=(4, 4)) + 3 * (np.arange(100) >= 60)[:, None])
    samples = Samples(x, np.zeros(100, np.int64))
    both = ClassGaussians.from_dict(ClassGaussians().updated(samples[:60]).updated(samples[60:]).to_dict())
    for gaussians, rows in ((both, x), (both.updated(samples[60:], -1), x[:60])):
        _, mean, variance, directions = gaussians.of_label[0]
        np.testing.assert_allclose([mean, variance], [rows.mean(0), rows.var(0)], atol=1e-4)
        np.testing.assert_allclose(directions.T @ directions, np.cov(rows.T, ddof=0), atol=1e-4)
    assert len(ClassGaussians().updated(samples[:9]).of_label[0].directions) == 1


def test_folds_take_validation_rows_first_keep_rare_classes_and_part_no_group():
    y = np.r_[np.arange(24_995) % 2, [2] * 5]
    samples = Samples(np.zeros((25_000, 1), np.float32), y)
    fold = folds_of(samples, 20, first=1250)
    assert (fold[1250:-5] == -1).all()
    assert len(set(fold[-5:]) - {-1}) == 5
    groups = np.arange(300) // 7
    fold = folds_of(Samples(samples.x[:300], y[:300], groups), 20, 0)
    assert len(set(zip(groups, fold, strict=True))) == 43


def test_the_shortcut_of_the_ridge_is_its_regression_without_those_rows():
    features, y = torch.cat([torch.ones(40, 1), torch.randn(40, 30) / 5], 1), torch.arange(40) % 3
    ridge = Ridge([1, 30], 3)
    ridge.add(features, y)
    ridge.solve()
    rest, out = features[4:].double(), features[:4].double()
    inverse = torch.linalg.inv(rest.T @ rest + ridge.penalties[ridge.block_of].diag())
    whole = torch.linalg.inv(features.double().T @ features.double() + ridge.penalties[ridge.block_of].diag())
    usual = ridge.used / (40 - ridge.used)
    one_hot = torch.eye(3).double()[y]
    # The discriminants are the same linear map of the regression's outputs, with or without the rows.
    fitted = torch.cat([features.double() @ whole @ features.double().T @ one_hot, torch.ones(40, 1)], 1)
    turn = torch.linalg.lstsq(fitted, ridge(features).double(), driver="gelsd").solution
    expected = torch.cat([out @ inverse @ rest.T @ one_hot[4:], torch.ones(4, 1)], 1) @ turn
    with ridge.without(features[:4], y[:4]):
        torch.testing.assert_close(
            ridge.leverage(features[:4]).double(), (out @ inverse * out).sum(1) / usual, atol=1e-3, rtol=1e-3
        )
        torch.testing.assert_close(ridge(features[:4]).double(), expected, atol=0.03, rtol=0)
