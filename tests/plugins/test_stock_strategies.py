"""The methods inside Avalanche's own strategies, with its options and its data."""

import pytest
import torch
from avalanche.training import Naive
from avalanche.training.plugins import EarlyStoppingPlugin

import cl_bench
from cl_bench.data.tensors import detached_experience
from cl_bench_plugins.limix import LIMixPlugin, Mixture
from cl_bench_plugins.limix_plus import LIMixPlusPlugin, RoutedMixture
from cl_bench_plugins.openvae import OpenVAE, OpenVAEPlugin
from cl_bench_plugins.openvae_plus import OpenVAEPlus, OpenVAEPlusPlugin
from support.stock import stock_benchmark, stock_strategy

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]
METHODS = {
    "limix": lambda: (Mixture((1, 8, 8), 10, backbone="mlp"), LIMixPlugin()),
    "limix-plus": lambda: (RoutedMixture((1, 8, 8), 10, backbone="mlp"), LIMixPlusPlugin()),
    "openvae-plus": lambda: (OpenVAEPlus((1, 8, 8), 10), OpenVAEPlusPlugin()),
    "openvae": lambda: (OpenVAE((1, 8, 8), 10), OpenVAEPlugin()),
}


@pytest.mark.parametrize("name", METHODS)
def test_it_is_evaluated_within_an_experience_and_stopped_early(name):
    (model, plugin), benchmark = METHODS[name](), stock_benchmark(2)
    plugins = [plugin, EarlyStoppingPlugin(1, "test_stream")]
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    strategy = Naive(
        model=model,
        optimizer=optimizer,
        train_mb_size=64,
        eval_mb_size=256,
        train_epochs=4,
        plugins=plugins,
        eval_every=1,
    )
    for train, test in zip(benchmark.train_stream, benchmark.test_stream, strict=True):
        strategy.train(train, eval_streams=[[test]])
    assert strategy.eval(benchmark.test_stream[1])["Top1_Acc_Stream/eval_phase/test_stream/Task000"] > 0.5


@pytest.mark.parametrize("name", METHODS)
def test_normalised_images_are_refused_with_the_reason(name):
    model, plugin = METHODS[name]()
    tensors = torch.randn(40, 1, 8, 8), torch.arange(40) % 2, torch.zeros(40).long()
    with pytest.raises(cl_bench.UsageError, match="draws pixels from 0 to 1"):
        stock_strategy(model, [plugin], epochs=1).train(detached_experience(tensors, 0, [0, 1], [0]), eval_streams=[])
