import numpy as np
import pytest
import torch

import cl_bench
from cl_bench.plugin.registry import Registry
from cl_bench_plugins.limix import LIMixPlugin, Mixture
from support.records import part, same, weights
from support.runs import without_labels
from support.samples import digits
from support.stock import stock_benchmark, stock_strategy

MEAN_IMAGE = 19  # the error of drawing a domain's mean for each of its digits
LONG = 24  # epochs: one network needs so many to draw plain and inverted digits


def artifact(record, name):
    return dict(np.load(record.folder / next(info.file for info in record.artifacts if info.name == name)))


@pytest.mark.usefixtures("small_networks")
def test_the_gate_reuses_and_expands_without_labels_and_the_rest_stay_bit_for_bit():
    before, after = without_labels("limix", "ab"), without_labels("limix", "aba")
    assert after.details["assignments"] == [0, 1, 0]
    assert same(part(before, "components.1."), part(after, "components.1."))
    assert not part(after, "components.0.features")
    errors = after.reconstruction["mse"]
    assert errors[2][1] == pytest.approx(errors[1][1], rel=1e-3)
    assert errors[0][1:] == [None, None]
    assert after.metrics.mse < 0.55 * MEAN_IMAGE


@pytest.mark.parametrize("strategy", ["limix", "limix-plus"])
def test_each_sample_finds_its_component(strategy):
    errors = without_labels(strategy).reconstruction["mse"]
    assert errors[1][0] == pytest.approx(errors[0][0], rel=0.02)


@pytest.mark.slow
def test_a_reused_component_remembers_through_its_own_replay():
    assert max(without_labels("limix", epochs=LONG, max_components=1).reconstruction["mse"][-1]) < MEAN_IMAGE


@pytest.mark.usefixtures("small_networks")
@pytest.mark.slow
def test_the_student_is_one_component_that_knows_every_domain():
    student, alone = without_labels("limix-student", "aba", LONG, shared_trunk=False), without_labels("limix", "a", 1)
    assert student.cost.parameters == alone.cost.parameters
    assert student.cost.state_bytes > 3 * 4 * alone.cost.parameters  # the mixture is counted too
    assert student.details["assignments"] == [0, 1, 0]
    assert max(student.reconstruction["mse"][-1]) < MEAN_IMAGE

    brightness = artifact(student, "interpolation")["values"][:10].mean((1, 2, 3))
    assert brightness[9] - brightness[0] > 60  # from plain digits to inverted ones
    assert (np.diff(brightness) > -5).all()


@pytest.mark.usefixtures("small_networks")
def test_the_student_has_the_shared_layers_which_only_the_first_task_trains():
    first, both = (without_labels("limix-student", order, 2) for order in ("a", "ab"))
    assert same(part(first, "vae.encoder.1."), part(both, "vae.encoder.1."))
    assert not same(part(first, "vae.encoder.2."), part(both, "vae.encoder.2."))
    mixture = torch.load(both.folder / "checkpoint.pt")["trainee"]["plugins"][0]["mixture"]["state"]
    assert torch.equal(mixture["components.1.encoder.1.0.weight"], weights(both)["vae.encoder.1.0.weight"])


def test_the_report_shows_inputs_beside_reconstructions(cli):
    record = without_labels("limix")
    shown = artifact(record, "reconstructions")
    assert shown["captions"].tolist() == ["a", "as drawn"] * 5 + ["b", "as drawn"] * 5
    inputs, drawn = shown["values"][::2].astype(float), shown["values"][1::2]
    assert np.array_equal(inputs[:5, :, ::2, ::2], digits().test.x[:5])
    assert 0 < np.abs(inputs - drawn).mean() < 40
    cli("report", record.folder)
    assert "each beside its reconstruction" in (record.folder / "report.html").read_text()


def test_it_learns_in_a_stock_strategy_and_never_reads_the_labels():
    model = Mixture((1, 8, 8), None, backbone="mlp")
    strategy = stock_strategy(model, [LIMixPlugin()], epochs=5)
    strategy._criterion = lambda output, y: output.sum()
    strategy.train(stock_benchmark(1).train_stream[0])
    x = torch.from_numpy(digits().test.x) / 255
    assert (model.eval().reconstruct(x) - x).square().mean() < x.var(0).mean() / 2


def test_a_method_that_lives_on_its_samples_has_the_higher_kl_weight():
    names = ("limix", "batch-ensemble", "limix-student", "lgm", "curl")
    configs = [Registry().get(cl_bench.Strategy, name).spec.config() for name in names]
    assert [config.vae(labelled=False)[1] for config in configs] == [0.05, 0.05, 0.3, 0.3, 0.3]
