"""The analytic learner: its mathematics, and what it does for a user's table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge as LibraryRidge

import cl_bench
from cl_bench_plugins.analytic import features, ridge
from cl_bench_plugins.analytic.model import AnalyticClassifier
from support.runs import context, own
from support.samples import machines, saved

FEW = {"strategy.features": 350}


def rows(count=120, width=12, classes=3):
    y = torch.arange(count) % classes
    x = torch.randn(count, width) + 2 * torch.randn(classes, width)[y]
    return torch.cat([torch.ones(count, 1), x / width**0.5], 1), y


def solved(x, y, *parts, blocks=(1, 6, 6)):
    model = ridge.Ridge(blocks, int(y.max()) + 1)
    for part in parts or [slice(None)]:
        model.add(x[part], y[part])
        model.solve()
    return model


def right(record, frame):
    answers = cl_bench.load(record.folder).predict(frame.drop(columns="label"))
    return np.mean([answer.label == label for answer, label in zip(answers, frame.label, strict=True)])


def test_the_regression_is_scikit_learns_with_the_same_penalties(monkeypatch):
    monkeypatch.setattr(ridge, "_PANEL", 5)
    monkeypatch.setattr(ridge.Ridge, "_answering", lambda _, weight, *rest: (weight, None))
    x, y = rows()
    model = solved(x, y)
    scaled = x.double() / model.penalties[model.block_of].sqrt()
    expected = LibraryRidge(alpha=1, fit_intercept=False).fit(scaled, np.eye(3)[y]).predict(scaled)
    np.testing.assert_allclose(model(x), expected, atol=1e-5)
    hat = (scaled @ torch.linalg.inv(scaled.T @ scaled + torch.eye(13)) * scaled).sum(1)
    np.testing.assert_allclose(model.leverage(x), hat * (120 - model.used) / model.used, rtol=1e-3)


def test_a_step_of_the_evidence_by_hand():
    used, norms = torch.tensor([2.0, 8.0]), torch.tensor([4.0, 1e-9])
    # The noise is 45 / (100 - 10), and no penalty moves by more than 30 times.
    assert ridge.evidence_update(torch.ones(2), used, norms, torch.tensor(45.0), 100).tolist() == [0.25, 30]


def test_a_block_of_noise_is_penalised_more_than_one_that_tells_the_classes_apart():
    x, y = rows(600)
    x[:, 7:] = torch.randn(600, 6) / 12**0.5
    _, useful, noise = solved(x, y).penalties
    assert noise > 20 * useful


def test_balanced_classes_get_the_answers_of_linear_discriminant_analysis():
    x, y = rows(900, classes=5)
    x[:, 1:] += 0.4 * torch.randn(900, 12)
    expected = LinearDiscriminantAnalysis().fit(x, y).predict(x)
    assert (solved(x, y)(x).argmax(1).numpy() == expected).mean() > 0.97


def test_more_classes_than_features_get_the_discriminants_of_all_their_outputs():
    x, y = rows(1200, classes=40)
    model = solved(x, y)
    x, hot = x.double(), torch.eye(40).double()[y]
    outputs = x @ torch.linalg.solve(x.T @ x + model.penalties[model.block_of].diag(), x.T @ hot)
    means = hot.T @ outputs / 30
    scatter = (outputs - means[y]).T.cov(correction=0)
    weight, bias = ridge.discriminants(means, scatter, means.diagonal(), 0.05 * 40 / 13)
    torch.testing.assert_close(model(x.float()).double(), outputs @ weight + bias, atol=2e-3, rtol=0)


def test_with_two_rows_of_each_class_the_discriminants_do_no_worse_than_the_regression(monkeypatch):
    centres, y = torch.randn(300, 256), torch.arange(300).repeat(5)
    x = torch.cat([torch.ones(1500, 1), (centres[y] + 1.8 * torch.randn(1500, 256)) / 32], 1)

    def accuracy():
        return (solved(x, y, slice(600), blocks=(1, 256))(x[600:]).argmax(1) == y[600:]).float().mean()

    discriminated = accuracy()
    monkeypatch.setattr(ridge.Ridge, "_answering", lambda _, weight, *rest: (weight, None))
    assert discriminated > accuracy()


@given(st.permutations(range(3)), st.integers(1, 119))
def test_neither_the_order_of_the_classes_nor_rows_that_are_taken_out_again_leave_a_trace(order, cut):
    torch.manual_seed(0)
    x, y = rows()
    whole, stepwise = solved(x, y), solved(x, y, *(y == label for label in order))
    torch.testing.assert_close(stepwise(x), whole(x), atol=1e-4, rtol=0)
    stepwise.add(5 * x[:cut], y[:cut].roll(1))
    stepwise.add(5 * x[:cut], y[:cut].roll(1), -1)
    torch.testing.assert_close(stepwise(x), whole(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize("error", [-1e-5, -1e-8, 0, 1e-8])
def test_a_perfect_fit_gives_the_right_answers_whatever_its_rounding_error(error):
    means = torch.eye(3).double()
    weight, bias = ridge.discriminants(means, error * (means - 1 / 3), means.diagonal(), 0.05)
    torch.testing.assert_close(means @ weight + bias, 1.5 * means - 0.5)


def test_waves_approximate_the_gaussian_kernel():
    u = 0.5 * torch.randn(6, 3)
    waves = features.Waves(3, 40_000)(u)
    torch.testing.assert_close(2 * waves @ waves.T, (-torch.cdist(u, u).square() / 2).exp(), atol=0.03, rtol=0)


def rings(count, seed=0):
    noise = np.random.default_rng(seed)
    y, angle = np.arange(count) % 3, noise.uniform(0, 2 * np.pi, count)
    radius = 1 + y + noise.normal(0, 0.1, count)
    return pd.DataFrame({"across": radius * np.cos(angle), "down": radius * np.sin(angle), "label": y.astype(str)})


@pytest.mark.parametrize(
    ("groups", "samples", "waves"),
    [
        ([("embedding", 8)], None, 2048),
        ([("embedding", 8)], 1000, 2048),
        ([("embedding", 8)], 1600, 3200),
        ([("embedding", 8)], 50_000, 10_000),
        ([("embedding", 5), ("counts", 3)], 50_000, 2048),
    ],
)
def test_an_embedding_alone_gets_more_waves_with_more_samples(groups, samples, waves):
    model = AnalyticClassifier(replace(context((8,)), feature_groups=groups, first_samples=samples), None)
    assert model.parts["embedding"].blocks == [groups[0][1], waves]


def test_it_is_the_default_stores_nothing_and_learns_what_no_line_separates():
    record = own(saved(rings(600), "rings.csv"), options=FEW)
    assert (record.strategy.name, record.cost.stored_samples, record.strategy.privileges) == ("analytic", 0, [])
    assert right(record, rings(300, 1)) > 0.97


def test_a_few_wild_cells_change_little():
    frame = rings(600)
    frame.loc[::50, "across"] = -999_999
    assert right(own(saved(frame, "rings.csv"), options=FEW), rings(300, 1)) > 0.95


def test_a_rare_class_is_served_and_takes_little_from_the_others():
    frame = rings(900)
    frame = frame[(frame.label != "0") | (frame.index < 24)]
    record, fresh = own(saved(frame, "rings.csv"), options=FEW), rings(300, 1)
    assert right(record, fresh[fresh.label == "0"]) > 0.85
    assert right(record, fresh[fresh.label != "0"]) > 0.97


@pytest.mark.parametrize(
    ("column", "old", "new"), [("site", None, ("east", "west")), ("alarm", 0.0, (4.0, -4.0))], ids=str
)
def test_learn_takes_up_a_new_category_and_a_column_that_was_constant(column, old, new):
    def twins(seed):
        parts = [
            machines(["idle"], 60, seed + i).assign(**{column: value}, label=f"new{i}") for i, value in enumerate(new)
        ]
        return pd.concat(parts).drop(columns="id")

    frame = machines().drop(columns="id")
    frame = frame if old is None else frame.assign(**{column: old})
    later = cl_bench.learn(own(saved(frame, "old.csv"), options=FEW).folder, saved(twins(1), "new.csv"), quiet=True)
    assert right(later, twins(5)) == 1
    assert right(later, frame) == 1


def test_it_runs_online():
    record = own(saved(rings(600), "rings.csv"), "analytic", scenario="online", options=FEW)
    assert (record.metrics.final_accuracy > 0.95, record.overspent) == (True, [])


def test_a_log_whose_slow_columns_have_moved_is_answered_as_a_linear_model_does():
    def log(days, shift, noise):
        time = np.arange(days * 300)
        busy = (time % 300 >= 100) & (time % 300 < 190)
        glow, air = busy * noise.normal(450, 30, len(time)), np.convolve(busy, np.exp(-np.arange(60) / 15))[: len(time)]
        levels = noise.normal(size=(3, days + 1)) + shift * np.array([[1], [-1], [1]])
        slow = np.transpose([np.interp(time / 300, np.arange(days + 1), level) for level in levels])
        breaks = (time % 300 // 10 == 14) & (time // 300 % 2 == 0)
        return np.c_[glow, slow + np.outer(air, [1, 0.3, 2]) / 15], busy & ~breaks

    for noise in map(np.random.default_rng, range(3)):
        model = cl_bench.Classifier(options={"strategy.features": 500}).fit(*log(6, 0, noise))
        assert model.score(*log(3, 1.5, noise)) > 0.95


def test_a_rare_class_that_cannot_be_learned_is_seldom_answered():
    noise = np.random.default_rng(0)
    x = noise.integers(1, 14, (12_000, 10)).astype(float)
    y = np.where(np.arange(12_000) % 1200 == 0, 2, noise.random(12_000) < 0.4 + x[:, 0] / 70)
    model = cl_bench.Classifier(options={"strategy.features": 500}).fit(x[:6000], y[:6000])
    assert (model.predict(x[6000:]) == 2).sum() <= 10
