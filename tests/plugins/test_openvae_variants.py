import numpy as np
import pytest
import torch

from cl_bench.networks import kl_from_prior
from cl_bench_plugins.openvae import OpenVAE, OpenVAEPlugin
from cl_bench_plugins.openvae.config import OpenIntroVAEConfig
from cl_bench_plugins.openvae.introspection import introspection
from support.records import same, weights
from support.runs import run
from support.samples import write_flowers
from support.stock import stock_benchmark, stock_strategy

pytestmark = pytest.mark.usefixtures("small_networks")

SHORT = {"scenario.experiences": 2, "train.epochs": 1}


def test_introspection_gives_each_half_the_gradient_of_its_own_equation():
    encoder, decoder, z = torch.nn.Linear(4, 6), torch.nn.Linear(3, 4), torch.randn(20, 3)

    def encode(x):
        return encoder(x).chunk(2, 1)

    kl = kl_from_prior(*encode(decoder(z))).mean(1)
    margin = kl.detach().quantile(0.5)
    (expected_encoder,) = torch.autograd.grad(2 * (margin - kl).relu().mean(), encoder.weight, retain_graph=True)
    (expected_decoder,) = torch.autograd.grad(3 * kl.mean(), decoder.weight)
    introspection(encode, decoder(z), margin, 2, 3).backward()
    torch.testing.assert_close(encoder.weight.grad, expected_encoder)
    torch.testing.assert_close(decoder.weight.grad, expected_decoder)


def test_introspection_neither_reads_nor_feeds_the_running_statistics():
    def train(running_mean):
        torch.manual_seed(0)
        model = OpenVAE((1, 8, 8), 10, OpenIntroVAEConfig())
        norms = [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm1d)]
        for layer in norms:
            layer.running_mean.fill_(running_mean)
        strategy = stock_strategy(model, [OpenVAEPlugin()], epochs=2)
        strategy.train(stock_benchmark(2).train_stream[0])
        assert {int(layer.num_batches_tracked) for layer in norms} == {strategy.clock.train_iterations}
        return torch.nn.utils.parameters_to_vector(model.parameters())

    assert torch.equal(train(0), train(1))


def test_a_higher_margin_pushes_the_encoding_of_fakes_further_from_the_prior():
    def kl_of_fakes(margin):
        torch.manual_seed(0)
        model = OpenVAE(
            (1, 8, 8), 10, OpenIntroVAEConfig(margin=margin, encoder_weight=30, decoder_weight=0), backbone="mlp-2x100"
        )
        stock_strategy(model, [OpenVAEPlugin()], epochs=8).train(stock_benchmark(2).train_stream[0])
        fakes = model.eval().sample(200)[0]
        return kl_from_prior(*model.encode(fakes)).mean()

    assert kl_of_fakes(20) > 1.5 * kl_of_fakes(0)


@pytest.mark.parametrize("strategy", ["openpixelvae", "openintrovae"])
@pytest.mark.slow
def test_a_variant_remembers_and_its_twin_differs_only_in_replay(strategy):
    options = {"scenario.experiences": 2, "scenario.train_size": None, "train.epochs": 20}
    bounded, twin = (
        run(strategy, "split-digits", options=options | {"strategy.sampler": name}) for name in ("cone", "prior")
    )
    assert bounded.accuracy_matrix[0] == twin.accuracy_matrix[0]
    assert not same(weights(bounded), weights(twin))
    assert bounded.accuracy_matrix[1][0] > 0.5


@pytest.mark.parametrize("strategy", ["openvae", "dual-vae"])
def test_every_scorer_averages_the_passes_of_dropout_and_training_does_not(strategy):
    scorers = ["evt", "openmax", "mahalanobis", "msp", "entropy", "reconstruction"]
    options = {"scenario.experiences": 1, "scenario.train_size": 200, "train.epochs": 1, "strategy.dropout": 0.2}
    one, several = (
        run(strategy, "open-world-digits", scorers=scorers, options=options | {"strategy.passes": n}) for n in (1, 3)
    )
    assert same(weights(one), weights(several))
    assert all(one.open_set[name].threshold != several.open_set[name].threshold for name in scorers)


def test_flowers_come_one_class_at_a_time(tmp_path):
    write_flowers(tmp_path / "data/flowers")
    record = run("openvae", "split-flowers", options={"train.epochs": 15})
    assert [experience.labels for experience in record.scenario.experiences] == [[0], [1], [2], [3], [4]]
    assert record.accuracy_matrix[0][0] == 1
    assert record.metrics.final_accuracy > 0.5


@pytest.mark.slow
def test_the_record_has_base_new_and_all_and_the_report_has_figures_2_and_4(cli):
    record = run("openvae", "open-world-digits", options=SHORT | {"strategy.latent_size": 2})
    (first, _), (base, new) = record.accuracy_matrix
    assert [(s.base, s.new, s.all) for s in record.by_experience["accuracy"]] == [
        (first, first, first),
        (base, new, (base + new) / 2),
    ]
    loss = record.by_experience["reconstruction_loss"][1]
    assert loss.all == pytest.approx((loss.base + loss.new) / 2)
    assert 10 < loss.all < 64 * np.log(2)  # what a grey image would lose
    cli("report", record.folder)
    page = (record.folder / "report.html").read_text()
    assert "The posterior with 10 classes" in page
    assert "evt: outliers against the rejection prior" in page
