import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.data import Experience, Stream
from cl_bench_plugins.limix_plus import LIMixPlusConfig, LIMixPlusPlugin, RoutedMixture, gate
from support.records import weights
from support.runs import build, run, without_labels
from support.stock import stock_benchmark, stock_strategy


def learn(order, epochs=5, **options):
    options = {f"strategy.{key}": value for key, value in options.items()}
    return run("limix-plus", options={"scenario.order": order, "train.epochs": epochs, **options}, preset="standard")


def test_the_shift_matches_a_value_worked_by_hand():
    # The mean 4 lies 3 from the old one. The variance is 2, so chance explains 2 x 2 x (1 / 2 + 1 / 4) of those 9.
    x, y, means = torch.tensor([[3.0], [5.0]]), torch.tensor([7, 7]), torch.tensor([[1.0], [4.0]])
    assert gate.shift(x, y, means, torch.tensor([7, 8]), torch.tensor([4.0, 4.0])) == pytest.approx(6**0.5)
    assert gate.shift(x, y, means, torch.tensor([5, 8]), torch.tensor([4.0, 4.0])) == 0  # the nearest class stands in


def returning(config, sources):
    """Three domains twice over, with fresh samples each time."""
    data = sources.load("digits")
    changes = [lambda x: x, np.invert, lambda x: x[:, :, ::-1, ::-1].copy()] * 2
    parts = [(data.map(change), slice(i // 3, None, 2)) for i, change in enumerate(changes)]
    return Stream([Experience(str(i), one.train[rows], one.test) for i, (one, rows) in enumerate(parts)], data.classes)


@pytest.mark.slow
@pytest.mark.usefixtures("small_networks")
@pytest.mark.parametrize("options", [{}, {"scenario.encoder": "patches"}, {"train.backbone": "conv"}], ids=str)
def test_it_ends_with_a_component_for_each_domain_on_any_input(options):
    scenario = cl_bench.Scenario(name="returning", summary="", build=returning)
    record = run("limix-plus", scenario, options={"train.epochs": 4, "train.batch_size": 32} | options)
    assert (record.details["assignments"], record.strategy.privileges) == ([0, 1, 2, 0, 1, 2], [])
    assert record.metrics.final_accuracy > 0.8


@pytest.mark.usefixtures("small_networks")
def test_without_labels_it_does_so_too():
    assert without_labels("limix-plus", "aba", 4).details["assignments"] == [0, 1, 0]


@pytest.mark.usefixtures("small_networks")
@pytest.mark.parametrize(("router", "privileges"), [("layers", []), ("elbo", []), ("patches", ["own_features"])])
def test_each_router_finds_the_component_and_only_patches_are_a_privilege(router, privileges):
    record = learn("digits,inverted", router=router)
    assert record.metrics.final_accuracy == pytest.approx(record.diagnostics["oracle_accuracy"], abs=0.01)
    assert (record.metrics.final_accuracy > 0.9, record.strategy.privileges) == (True, privileges)


@pytest.mark.parametrize("reuse", ["distil", "replay"])
@pytest.mark.usefixtures("small_networks")
@pytest.mark.slow
def test_a_reused_component_remembers_through_its_own_replay(reuse):
    record = learn("digits,scrambled", threshold=1e6, reuse=reuse)
    assert record.details["components"] == 1
    assert min(record.accuracy_matrix[-1]) > 0.8


def test_too_many_features_for_the_router_are_refused_at_once():
    with pytest.raises(cl_bench.UsageError, match="20,000 features, and its limit is 16,384"):
        build("limix-plus", (20_000,), router="patches")


@pytest.mark.slow
def test_a_new_component_starts_from_the_nearest_one():
    def distances(warm_start):
        record = learn("digits,inverted,rotated", epochs=3, assignments="0,1,2", warm_start=warm_start)
        k = record.details["gate"][2]["k"]
        assert k[0] < k[1]
        first = [weights(record)[f"components.{i}.features.1.0.weight"] for i in range(3)]
        return [float(torch.dist(first[2], other) / other.norm()) for other in first[:2]]

    warm, cold = distances(True), distances(False)
    assert warm[0] < warm[1] < min(cold)


@pytest.mark.parametrize(("vae_batch", "classified", "encoded"), [(16, 80, 32), (None, 128, 128), (500, 128, 128)])
def test_the_classifier_learns_from_the_whole_batch_and_the_vae_from_a_part(vae_batch, classified, encoded):
    model = RoutedMixture((1, 8, 8), 10, LIMixPlusConfig(vae_batch=vae_batch, assignments=(0, 0)), backbone="mlp")
    strategy, (first, second) = stock_strategy(model, [LIMixPlusPlugin()], epochs=1), stock_benchmark(2).train_stream
    strategy.train(first)
    sizes = {"features": [0], "encoder": [0]}
    for name, seen in sizes.items():
        note = lambda network, inputs, seen=seen: seen.append(len(inputs[0]) * network.training)  # noqa: E731
        model.component(0).get_submodule(name).register_forward_pre_hook(note)
    strategy.train(second)
    assert (max(sizes["features"]), max(sizes["encoder"])) == (classified, encoded)


def test_the_answers_that_it_remembers_hold_no_training_sample(monkeypatch):
    monkeypatch.setattr("cl_bench.networks.routing.MAX_LAYER_FEATURES", 1)  # so the router reads the input alone
    options = {"scenario.encoder": "patches", "scenario.experiences": 2}
    assert run("limix-plus", "open-world-digits", options=options, scorers="rmds").cost.stored_samples == 0
