import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cl_bench_plugins.limix import LIMixConfig, LIMixPlugin, Mixture, gate
from cl_bench_plugins.limix.component import elbo
from cl_bench_plugins.limix.student import objective
from support.records import part, same, weights
from support.runs import run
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
    assert gate.shares(k, 1 / math.log(2))[0].tolist() == pytest.approx([1 / 2, 1 / 4, 1 / 4])
    assert gate.distance(torch.tensor([-50.0, -20.0]), torch.tensor([-30.0, -30.0])) == 5


def test_v_lies_a_third_of_the_way_from_the_same_to_other_tasks():
    assert gate.derived_threshold([2, 8], []) == pytest.approx(1.05 * 4)
    assert gate.derived_threshold([2, 8], [250, 1000]) == pytest.approx(4 * 5)


def test_the_elbo_and_the_students_objective_match_values_worked_by_hand():
    # The squared error is 1 + 4. The KL is 4 / 2 for the first dimension, and (e - 2) / 2 for the second.
    x, drawn = torch.tensor([[1.0, 2.0]]), torch.zeros(1, 2)
    value = elbo(x, drawn, torch.tensor([[2.0, 0.0]]), torch.tensor([[0.0, 1.0]]))
    assert float(value) == pytest.approx(-5 - 2 - (math.e - 2) / 2)
    assert objective(torch.tensor([-1.0, -3.0]), [torch.tensor([-4.0]), torch.tensor([-5.0, -7.0])]) == -12


@pytest.mark.usefixtures("small_networks")
def test_a_reused_component_trains_on_as_many_of_its_own_samples_which_are_no_pass():
    alone, reused = (learn("digits,scrambled", epochs=4, assignments=choice) for choice in ("0,1", "0,0"))
    assert reused.cost.steps == pytest.approx(1.5 * alone.cost.steps, abs=4)
    assert (reused.cost.passes, reused.cost.stored_samples, reused.strategy.privileges) == (4, 0, [])
    assert min(reused.accuracy_matrix[-1]) > 0.7


@pytest.mark.parametrize(("option", "replacement"), [("router", "limix-plus"), ("patches", "scenario.encoder=patches")])
def test_an_option_that_is_gone_names_its_replacement(option, replacement, refused):
    assert replacement in refused(f"run --strategy limix --scenario digits-domains --set strategy.{option}=x")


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
    assert "K is a task's distance" in rule
    assert added.startswith("Experience 2 added component 1, as that was the nearest option.")
    assert reused.startswith("Experience 3 reused component 0")
    assert [len(entry.get("k", ())) for entry in after.details["gate"]] == [0, 1, 2, 2]
    assert after.details["gate"][2]["k"][0] < after.details["gate"][2]["threshold"] < after.details["gate"][2]["k"][1]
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
    assert (config["shared_trunk"], config["latent_size"], config["lr"], config["momentum"]) == (True, 100, 2e-4, 0.5)
