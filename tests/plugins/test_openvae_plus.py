import pytest
import torch

from cl_bench.data.tensors import detached_experience
from cl_bench.networks import evaluating
from cl_bench.training.avalanche_compat import in_stream
from cl_bench_plugins.evt import weibull
from cl_bench_plugins.openvae_plus import OpenVAEPlus, OpenVAEPlusConfig, OpenVAEPlusPlugin, regions
from cl_bench_plugins.openvae_plus.rehearsal import Rehearsal
from support.runs import Stateless, run
from support.stock import stock_benchmark, stock_strategy

pytestmark = pytest.mark.usefixtures("small_networks")


def distance(z, axis):
    return weibull.cosine_distances(z, axis[None])[:, 0]


def region(location=0.05):
    return regions.Region(3, torch.ones(8), 0.3 * torch.eye(8), weibull.Tail(location, 1.0, 0.01))


@pytest.mark.parametrize("sampler", ["posterior", "cone"])
def test_replay_is_inside_the_bound_and_of_the_right_class(sampler):
    z = regions.draw(region(), 500, sampler, 0.01, lambda z: torch.where(z[:, 0] > z[:, 1], 3, 4))
    assert len(z.unique(dim=0)) == 500
    assert (z[:, 0] > z[:, 1]).all()
    assert distance(z, torch.ones(8)).max() <= region().tail.bound(0.01) + 1e-6


@pytest.mark.parametrize("sampler", ["posterior", "cone", "prior"])
def test_sampling_ends_even_if_nothing_is_accepted(sampler):
    with pytest.warns(UserWarning, match="class 3 had no draw"):
        z = regions.draw(region(0.0), 700, sampler, 0.01, lambda z: torch.zeros(len(z)))
    assert z.shape == (700, 8)


def test_a_region_has_the_moments_of_the_aggregate_posterior():
    mean = torch.tensor([[1.0, 0.0], [3.0, 2.0]]).repeat(50, 1)
    fitted = regions.fit_region(0, mean, torch.full((100, 2), 0.25).log(), 0.1)
    assert fitted.mean.tolist() == [2, 1]
    torch.testing.assert_close(fitted.factor @ fitted.factor.T, torch.tensor([[1.25, 1.0], [1.0, 1.25]]))


@pytest.mark.parametrize("weight", [0, 0.5])
def test_each_replayed_sample_gets_the_residual_of_a_real_one_less_the_mean_of_its_class(weight):
    class Probe(Stateless):
        misfits = ()

        def before_forward(self, strategy, **kwargs):
            if len(drawn := plugin._rehearsal._drawn):
                real, replay = strategy.mb_x[: -len(drawn)], strategy.mb_x[-len(drawn) :]
                with torch.no_grad(), evaluating(model):
                    residuals = real - model.reconstruct(real)
                assert residuals.abs().mean() > 0.01
                labels = strategy.mb_y[: len(real)]
                for label in labels.unique():
                    residuals[labels == label] -= residuals[labels == label].mean(0)
                gaps = (replay - drawn)[:, None] - weight * residuals
                self.misfits += (float(gaps.abs().flatten(2).amax(2).amin(1).max()),)

    model, plugin, probe = OpenVAEPlus((1, 8, 8), 10, OpenVAEPlusConfig(residual=weight)), OpenVAEPlusPlugin(), Probe()
    stock_strategy(model, [plugin, probe], epochs=1).train(stock_benchmark(2).train_stream)
    assert max(probe.misfits) < 1e-5


def test_by_default_only_patches_get_residuals():
    assert [OpenVAEPlus((8,), 10, whitened=whitened).residual for whitened in (True, False)] == [1, 0]


def test_among_whitened_features_replay_has_the_mean_of_each_real_class():
    y, model = torch.arange(200) % 2, OpenVAEPlus((20,), 3, whitened=True)
    x = torch.randn(200, 20) + y[:, None]
    experience = in_stream(detached_experience((x, y, torch.zeros_like(y)), 0, [0, 1], [0]), "train")
    stock_strategy(model, [OpenVAEPlusPlugin()], epochs=5).train(experience, eval_streams=[])
    replay = Rehearsal(model, [2], 100).replay
    torch.testing.assert_close(replay.x[replay.y == 1].float().mean(0), x[y == 1].mean(0), atol=0.02, rtol=0)


def test_it_remembers_more_than_unfiltered_replay():
    ours, ablation = (
        run(name, "split-digits", preset="standard", options={"train.epochs": 6})
        for name in ("openvae-plus", "supervised-vae")
    )
    assert ours.metrics.final_accuracy > max(0.9, ablation.metrics.final_accuracy + 0.05)
    assert ours.cost.stored_samples == 0
