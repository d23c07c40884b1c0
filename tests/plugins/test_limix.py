import math
import re

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import cl_bench
from cl_bench_plugins.limix import LIMixConfig, LIMixPlugin, Mixture, gate
from support.records import part, same, weights
from support.runs import build, run
from support.samples import digits
from support.stock import stock_benchmark, stock_strategy

FULL = {"preset": "standard"}


def learn(order, epochs=5, out="runs", **options):
    options = {f"strategy.{key}": value for key, value in options.items()}
    return run("limix", options={"scenario.order": order, "train.epochs": epochs, **options}, out=out, **FULL)


def test_gate_probabilities_match_values_worked_by_hand():
    # exp(1 / K) is 4 and 2 for the components, and exp(1 / V) is 2, so the shares of n - 1 = 8 are 4, 2 and 2.
    k = torch.tensor([[1 / math.log(4), 1 / math.log(2)]])
    probabilities = gate.probabilities(k, threshold=1 / math.log(2), samples=9, concentration=2)
    assert probabilities[0].tolist() == pytest.approx([4 / 10, 2 / 10, (2 + 2) / 10])
    assert gate.distances(torch.tensor([-50.0, -20.0]), torch.tensor([-30.0, -30.0])).tolist() == [20, 10]


def test_gate_averages_probabilities_over_the_group():
    k = torch.tensor([[0.0], [1 / math.log(1.5)]])  # certain reuse, then 1.5 against 6
    choice, mean = gate.choose(k, threshold=1 / math.log(6), samples=100, concentration=0)
    assert (choice, mean) == (0, pytest.approx([0.6, 0.4]))


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=5), st.floats(1e-3, 1e4), st.floats(0, 10))
def test_gate_probabilities_are_finite_and_sum_to_one(k, threshold, concentration):
    assert float(gate.probabilities(torch.tensor([k]), threshold, 50, concentration).sum()) == pytest.approx(1)


@pytest.mark.parametrize(("k", "expected"), [(45.0, 0), (55.0, 1)])
def test_the_default_concentration_does_not_swamp_the_evidence(k, expected):
    assert gate.choose(torch.tensor([[k]]), 50.0, 300, LIMixConfig().concentration)[0] == expected


@pytest.mark.usefixtures("small_networks")
@pytest.mark.slow
def test_a_repeated_task_reuses_a_new_one_expands_and_the_rest_stay_bit_for_bit():
    before, after = learn("digits,inverted"), learn("digits,inverted,digits,scrambled")
    assert after.details["assignments"] == [0, 1, 0, 2]
    assert after.details["components"] == 3
    rule, _, added, reused, _ = after.details["explanations"]
    assert ("K is a sample's distance" in rule, "V, here 1.6" in rule) == (True, True)
    assert added.startswith("Experience 2 added component 1, as that was the most probable option.")
    shares = [float(share) for share in re.findall(r"([\d.]+)%", reused)]
    assert (len(shares), sum(shares), max(shares)) == (3, pytest.approx(100, abs=0.2), shares[0])
    assert [len(entry.get("k", ())) for entry in after.details["gate"]] == [0, 1, 2, 2]
    assert after.details["gate"][2]["k"][0] < 1.6 < after.details["gate"][2]["k"][1]
    assert same(part(before, "components.1."), part(after, "components.1."))
    assert not same(part(before, "components.0.features"), part(after, "components.0.features"))
    assert after.metrics.final_accuracy > 0.93
    assert after.cost.stored_samples == 0


@pytest.mark.usefixtures("small_networks")
@pytest.mark.slow
def test_a_shared_trunk_is_frozen_after_the_first_task():
    one, many = learn("digits", shared_trunk=True), learn("digits,inverted,digits", shared_trunk=True)
    assert many.details["assignments"] == [0, 1, 0]
    for block in ("features.1.", "encoder.1.", "decoder.0."):
        assert same(part(one, f"components.0.{block}"), part(many, f"components.0.{block}"))
    assert torch.equal(*(weights(many)[f"components.{i}.encoder.1.0.weight"] for i in (0, 1)))
    assert many.cost.parameters < 2 * one.cost.parameters


@pytest.mark.parametrize("reuse", ["distil", "replay"])
@pytest.mark.usefixtures("small_networks")
@pytest.mark.slow
def test_a_reused_component_remembers_through_its_own_replay(reuse):
    record = learn("digits,scrambled", threshold=1e6, reuse=reuse)
    assert record.details["components"] == 1
    assert min(record.accuracy_matrix[-1]) > 0.8


def test_at_the_cap_the_nearest_component_is_reused_however_small_v_is():
    assert gate.choose(torch.tensor([[9.0, 4.0]]), 1e-9, 100, 0.01)[0] == 2
    assert gate.choose(torch.tensor([[9.0, 4.0]]), 1e-9, 100, 0.01, may_expand=False)[0] == 1
    record = learn("digits,inverted,inverted", epochs=2, threshold=1e-6, max_components=2)
    assert record.details["assignments"] == [0, 1, 1]


def test_a_task_can_be_forced_onto_a_component_and_the_gate_does_the_rest():
    record = learn("digits,inverted,scrambled", epochs=3, assignments="0,0")
    assert record.details["assignments"] == [0, 0, 1]
    forced = record.details["gate"][1]
    assert forced["forced"]
    assert forced["probabilities"][1] > forced["probabilities"][0]


@pytest.mark.parametrize(
    "options", ["assignments=1", "assignments=0,2", "assignments=0,1 --set strategy.max_components=1"]
)
def test_assignments_that_cannot_be_met_are_refused(options, refused):
    assert "assignments" in refused(f"run --strategy limix --scenario digits-domains --set strategy.{options}")


def test_the_elbo_router_finds_the_right_component():
    record = learn("digits,inverted", router="elbo")
    assert record.metrics.final_accuracy == pytest.approx(record.diagnostics["oracle_accuracy"], abs=0.01)
    assert record.metrics.final_accuracy > 0.93


def test_limix_learns_in_a_stock_strategy_on_a_stock_benchmark():
    model, benchmark = Mixture((1, 8, 8), 10, backbone="mlp"), stock_benchmark(2)
    strategy = stock_strategy(model, [LIMixPlugin()], epochs=5)
    for experience in benchmark.train_stream:
        strategy.train(experience)
    assert strategy.eval(benchmark.test_stream)["Top1_Acc_Stream/eval_phase/test_stream/Task000"] > 0.9
    x = torch.from_numpy(digits().test.x[:20]) / 255
    torch.testing.assert_close(model.eval()(x), torch.cat([model(one[None]) for one in x]), atol=1e-4, rtol=1e-4)


def test_the_paper_preset_builds_and_trains():
    options = {
        "scenario.train_size": 40,
        "scenario.test_size": 10,
        "train.epochs": 1,
        "scenario.order": "digits,rotated",
    }
    config = run("limix", preset="paper", options=options).strategy.config
    assert (config["reuse"], config["router"], config["latent_size"], config["lr"]) == ("replay", "elbo", 100, 2e-4)


def test_too_many_features_for_the_router_are_refused_at_once():
    with pytest.raises(cl_bench.UsageError, match="20,000 features, and its limit is 16,384"):
        build("limix", (20_000,))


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
    model = Mixture((1, 8, 8), 10, LIMixConfig(vae_batch=vae_batch, assignments=(0, 0)), backbone="mlp")
    strategy, (first, second) = stock_strategy(model, [LIMixPlugin()], epochs=1), stock_benchmark(2).train_stream
    strategy.train(first)
    sizes = {"features": [0], "encoder": [0]}
    for name, seen in sizes.items():
        note = lambda network, inputs, seen=seen: seen.append(len(inputs[0]) * network.training)  # noqa: E731
        model.component(0).get_submodule(name).register_forward_pre_hook(note)
    strategy.train(second)
    assert (max(sizes["features"]), max(sizes["encoder"])) == (classified, encoded)
