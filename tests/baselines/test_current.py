"""What makes each of today's baselines the method that it is."""

from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from torch.nn import functional

from cl_bench_baselines.exemplars import herd
from cl_bench_baselines.models.prototypes import ClassGaussians
from support.runs import Stateless, build, run
from support.stock import stock_benchmark, stock_strategy

pytestmark = pytest.mark.usefixtures("small_networks")


@pytest.fixture
def points():
    y = torch.arange(300) % 3
    return torch.randn(300, 5) @ torch.randn(5, 5) + y[:, None], y


def fitted(name, x, y, **options):
    model = build(name, (5,), **options).model.eval()
    for chosen in (y < 2, y == 2):
        model.fit(x[chosen], y[chosen])
    return model


@pytest.mark.parametrize(
    ("options", "reference"),
    [({"shrinkage": 1e-6}, LinearDiscriminantAnalysis()), ({"distance": "euclidean"}, NearestCentroid())],
)
def test_ncm_agrees_with_scikit_learn(points, options, reference):
    x, y = points
    assert (fitted("ncm", x, y, **options)(x).argmax(1).numpy() == reference.fit(x, y).predict(x)).mean() > 0.995


def test_ranpac_is_ridge_regression_on_its_projections(points):
    x, y = points
    model = fitted("ranpac", x, y, projections=40, ridge=0.1)
    hidden = (x @ model.projection).relu().double().numpy()
    ridge = Ridge(0.1 * np.square(hidden).sum(0).mean(), fit_intercept=False).fit(hidden, functional.one_hot(y))
    np.testing.assert_allclose(model(x)[:, :3] / 10, ridge.predict(hidden), atol=1e-3)


@pytest.mark.parametrize(("diagonal", "off"), [(1, 0), (10, 10)])
def test_fecam_is_the_mahalanobis_distance_under_each_classs_shrunk_correlations(points, diagonal, off):
    x, y = points
    unit, eye = functional.normalize(x).double().numpy(), np.eye(5, dtype=bool)
    covariance = np.cov(unit[y == 2].T, bias=True)
    covariance += np.where(eye, diagonal * covariance[eye].mean(), off * covariance[~eye].mean())
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    expected = distance.cdist(unit, unit[y == 2].mean(0)[None], "mahalanobis", VI=np.linalg.inv(correlation))[:, 0]
    model = fitted("fecam", x, y, shrinkage=diagonal, off_diagonal=off)
    np.testing.assert_allclose(-2 / 5 * model(x)[:, 2], expected**2, rtol=5e-3)


@pytest.mark.parametrize(("samples", "expected"), [(3, (10, 10)), (300, (1, 0))])
def test_fecam_shrinks_more_with_few_samples(points, samples, expected):
    assert fitted("fecam", *(part[:samples] for part in points))._shrinkages() == expected


def test_ncm_by_cosine_is_that_of_scipy(points):
    x, y = points
    means = [x[y == label].mean(0) for label in range(3)]
    expected = distance.cdist(x, np.stack(means), "cosine")
    np.testing.assert_allclose(-fitted("ncm", x, y, distance="cosine")(x)[:, :3] / 5, expected, atol=1e-4)


@given(st.integers(1, 29))
def test_a_label_that_comes_again_is_pooled(cut):
    x, y, gaussians = torch.randn(30, 3) + 5, torch.full((30,), 4), ClassGaussians(3)
    gaussians.update(x[:cut], y[:cut])
    gaussians.update(x[cut:], y[cut:])
    torch.testing.assert_close(gaussians.covariances[0], x.T.cov(correction=0), atol=1e-4, rtol=0)


def test_herding_matches_a_case_worked_by_hand():
    # The mean is 4. The running means are then 3, 4.5 (3, 6), 3.33 (3, 6, 1) and 5.
    assert herd(torch.tensor([[0.0], [1], [3], [6], [10]]), 4) == [2, 3, 1, 4]


@pytest.mark.parametrize("name", ["derpp", "mir", "icarl", "wa", "slca", "ncm", "fecam", "ranpac"])
def test_each_is_far_above_the_floor_within_its_budget(name):
    record = run(name, "split-digits", options={"train.epochs": 12, "train.memory": 100})
    assert record.metrics.final_accuracy > (0.4 if name in ("mir", "wa") else 0.7)  # the floor is 0.2
    assert (record.cost.stored_samples, record.overspent) == (100 if name in ("derpp", "mir", "icarl", "wa") else 0, [])


def test_the_stored_logits_alone_hold_the_old_classes_of_derpp():
    options = {"train.epochs": 12, "train.memory": 100, "strategy.beta": 0}
    with_logits, without = (run("derpp", "split-digits", options=options | {"strategy.alpha": a}) for a in (1, 0))
    assert with_logits.metrics.final_accuracy > without.metrics.final_accuracy + 0.3


def test_mir_finds_the_loss_that_a_real_step_would_raise():
    class Probe(Stateless):
        def before_backward(self, strategy, **kwargs):
            self.x, self.y = strategy.mb_x, (strategy.mb_y + torch.arange(len(strategy.mb_y)) % 2) % 5
            self.foreseen = learner.plugins[0].interference(strategy, self.x, self.y, None)
            self.before = functional.cross_entropy(strategy.model(self.x), self.y, reduction="none")

    learner, probe = build("mir"), Probe()
    strategy = stock_strategy(learner.model, [probe], epochs=1)
    strategy.optimizer = torch.optim.SGD(learner.model.parameters(), 0.1)
    strategy.train(stock_benchmark(2).train_stream[0])
    after = functional.cross_entropy(learner.model(probe.x), probe.y, reduction="none")
    torch.testing.assert_close(probe.foreseen, after - probe.before, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("length", "stretch", "aligned"), [(5.0, False, 2.0), (1.0, False, 1.0), (1.0, True, 2.0)])
def test_wa_gives_the_new_classes_weights_the_old_ones_length(length, stretch, aligned):
    learner = build("wa", stretch=stretch)
    (plugin,), weight = learner.plugins, learner.model.head.weight.detach()
    weight[:2], weight[2:4] = (size * torch.nn.functional.normalize(weight[:2]) for size in (2, length))
    plugin.old, plugin._taught = [0, 1], [0, 1, 2, 3]
    with mock.patch("cl_bench_baselines.exemplars.Exemplars.after_training_exp"):
        plugin.after_training_exp(learner)
    assert weight[:4].norm(dim=1).tolist() == pytest.approx([2, 2, aligned, aligned])


def test_the_alignment_of_slca_is_what_tells_the_experiences_apart():
    aligned, plain = (
        run("slca", "split-digits", options={"strategy.alignment_epochs": n, "train.epochs": 12}) for n in (5, 0)
    )
    assert aligned.metrics.final_accuracy > plain.metrics.final_accuracy + 0.1


def test_a_step_of_derpp_is_one_pass_over_the_batch_and_both_draws():
    learner, sizes = build("derpp"), []
    learner.model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    strategy = stock_strategy(learner.model, list(learner.plugins), epochs=1)
    strategy.train(stock_benchmark(2).train_stream[0])
    assert (sizes[:3], len(sizes)) == ([64, 192, 192], strategy.clock.train_iterations)
