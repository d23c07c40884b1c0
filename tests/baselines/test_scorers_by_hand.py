"""Each scorer against an independent library, or its paper's formula in numpy, after two experiences."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from sklearn.covariance import EmpiricalCovariance
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

import cl_bench
from cl_bench.data import Buffer, tensor_dataset
from cl_bench.networks.classifiers import Classifier
from cl_bench.plugin.registry import Registry
from support.runs import CPU, context, run


@pytest.fixture
def case():
    y = torch.arange(240) // 60
    model = Classifier(torch.nn.Identity(), 6, 5).requires_grad_(False).eval()
    return model, torch.randn(240, 6) @ torch.randn(6, 6) + y[:, None], y, 3 * torch.randn(20, 6)


def scores(name, case, **options):
    model, x, y, queries = case
    spec = Registry().get(cl_bench.Scorer, name).spec
    scorer = spec.build(spec.config(**options), context((6,), 5))
    for index, chosen in enumerate((y < 2, y >= 2)):
        experience = SimpleNamespace(dataset=tensor_dataset(x[chosen], y[chosen], 0 * y[chosen]))
        clock = SimpleNamespace(train_exp_counter=index)
        strategy = SimpleNamespace(model=model, device=CPU, experience=experience, clock=clock, plugins=[])
        scorer.after_training_exp(strategy)
    return scorer.score(model, queries).numpy()


def test_energy_and_max_logit_leave_out_the_untaught_label(case):
    logits = case[0](case[3])[:, :4].numpy()
    np.testing.assert_allclose(scores("energy", case, temperature=2), -2 * logsumexp(logits / 2, 1), rtol=1e-5)
    np.testing.assert_allclose(scores("max-logit", case), -logits.max(1))


def test_knn(case):
    expected = NearestNeighbors(n_neighbors=3).fit(normalize(case[1])).kneighbors(normalize(case[3]))[0][:, -1]
    np.testing.assert_allclose(scores("knn", case, k=3), expected, atol=1e-5)


def test_rmds(case):
    x, y, queries = (part.double().numpy() for part in case[1:])
    means = np.stack([x[y == label].mean(0) for label in range(4)])
    shared = EmpiricalCovariance(assume_centered=True).fit(x - means[y.astype(int)])
    nearest = np.min([shared.mahalanobis(queries - mean) for mean in means], 0)
    expected = nearest - EmpiricalCovariance().fit(x).mahalanobis(queries)
    np.testing.assert_allclose(scores("rmds", case, shrinkage=1e-9, normalize=False), expected, rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("refit", [True, False])
def test_a_scorer_follows_features_that_drift_if_the_strategy_stores_samples(case, refit):
    model, x, y, _ = case
    spec, plugin = Registry().get(cl_bench.Scorer, "mahalanobis").spec, SimpleNamespace(memory=Buffer(100))
    scorer = spec.build(spec.config(refit=refit), context((6,), 5))
    for chosen, drift in ((y < 2, 0), (y >= 2, 30)):
        model.embed = lambda x, drift=drift: x + drift
        experience = SimpleNamespace(dataset=tensor_dataset(x[chosen], y[chosen], 0 * y[chosen]))
        plugin.memory.add(x[chosen] + 50 * (y[chosen, None] < 2), y[chosen], 0 * y[chosen])
        scorer.after_training_exp(SimpleNamespace(model=model, device=CPU, experience=experience, plugins=[plugin]))
    assert bool(scorer.score(model, x[y < 2] + 50).median() < 3) == refit


@pytest.mark.parametrize(("variance", "wanted"), [("telling", 0.01), ("empty", 2.0)])
def test_rmds_shrinks_little_where_faint_features_tell_the_classes_apart_and_much_where_they_are_noise(
    variance, wanted
):
    y, width = torch.arange(400) % 8, 300 if variance == "empty" else 20
    x = torch.randn(400, width) + (0.25 if variance == "empty" else 1) * torch.randn(8, width)[y]
    if variance == "telling":
        x[:, :4] = 15 * torch.randn(400, 4)
    spec = Registry().get(cl_bench.Scorer, "rmds").spec
    scorer, experience = spec.build(spec.config(), context((width,), 8)), tensor_dataset(x, y, 0 * y)
    scorer.fit(SimpleNamespace(model=Classifier(torch.nn.Identity(), width, 8), device=CPU), experience)
    assert scorer.found == wanted


def test_vim(case):
    model, x, y, queries = case
    origin = -np.linalg.pinv(model.head.weight[:4].numpy()) @ model.head.bias[:4].numpy()
    rest = np.linalg.svd(x.numpy() - origin)[2][3:].T

    def residual(features):
        return np.linalg.norm((features.numpy() - origin) @ rest, axis=1)

    alpha = abs(model(x[y >= 2])[:, :4].numpy().max(1).mean()) / residual(x[y >= 2]).mean()
    expected = alpha * residual(queries) - logsumexp(model(queries)[:, :4].numpy(), 1)
    np.testing.assert_allclose(scores("vim", case), expected, rtol=1e-3, atol=1e-3)


def test_what_knn_keeps_is_counted_and_costs_the_strategy_no_rank(small_networks):
    plain, counted = (
        run("replay", "open-world-digits", scorers=s, options={"train.memory": 50}) for s in ("msp", "knn")
    )
    assert (counted.cost.stored_samples, counted.cost.scorer_samples, counted.overspent) == (100, 50, [])
    assert counted.cost.state_bytes > plain.cost.state_bytes + 50 * 160 * 4


@pytest.mark.parametrize("strategy", ["ncm", "fecam", "ranpac", "icarl"])
def test_every_scorer_that_can_serve_a_strategy_does(strategy, small_networks):
    registry = Registry()
    offers = set(registry.get(cl_bench.Strategy, strategy).spec.offers)
    names = [entry.spec.name for entry in registry.entries(cl_bench.Scorer) if set(entry.spec.needs) <= offers]
    record = run(strategy, "open-world-digits", scorers=names, options={"scenario.experiences": 2, "train.epochs": 8})
    assert len(names) >= 10
    assert min(result.near.auroc for result in record.open_set.values()) > 0.55


@pytest.mark.parametrize(
    "options",
    [
        {"train.memory": 20, "train.epochs": 3, "scenario.order_seed": "run"},
        {"scenario.shots": 2, "scenario.repetition": 0.9, "train.epochs": 1},
    ],
)
def test_rmds_searches_for_its_shrinkage_on_classes_of_very_few_samples(options):
    record = cl_bench.run("replay", "open-world-digits", seed=1, options=options, quiet=True)
    assert record.open_set["rmds"].near.auroc > 0.5
