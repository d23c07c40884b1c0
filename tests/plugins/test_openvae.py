import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

import cl_bench
from cl_bench.data import Stream, class_incremental, resize
from cl_bench.networks import evaluating
from cl_bench_plugins.evt import EVTScorer, weibull
from cl_bench_plugins.openvae import OpenVAE, OpenVAEConfig, OpenVAEPlugin, sampling
from support.runs import Stateless, run
from support.samples import digits
from support.stock import stock_benchmark, stock_strategy

pytestmark = pytest.mark.usefixtures("small_networks")


def distance(z, axis):
    return weibull.cosine_distances(z, axis[None])[:, 0]


@pytest.mark.parametrize(("dimensions", "bound"), [(2, 0.3), (3, 0.1), (5, 0.4), (4, 1.5)])
def test_the_exact_sampler_agrees_with_plain_rejection(dimensions, bound):
    axis, prior = torch.randn(dimensions), torch.randn(200_000, dimensions)
    rejected, exact = prior[distance(prior, axis) <= bound], sampling.draw_in_cone(axis, bound, 5000)
    for statistic in (
        lambda z: distance(z, axis),
        lambda z: z.norm(dim=1),
        lambda z: z[:, 0],
        lambda z: z[:, 0] * z[:, 1],
    ):
        assert stats.ks_2samp(statistic(rejected), statistic(exact)).pvalue > 0.001


@given(st.sampled_from([2, 60, 2000]), st.floats(0, 3))
def test_any_cone_gives_finite_draws_inside_it(dimensions, bound):
    axis = torch.randn(dimensions)
    z = sampling.draw_in_cone(axis, bound, 20)
    assert z.isfinite().all()
    assert distance(z, axis).max() <= bound + 1e-5


def region(location=0.05):
    return sampling.Region(3, torch.ones(8), 0.3 * torch.eye(8), weibull.Tail(location, 1.0, 0.01))


@pytest.mark.parametrize("sampler", ["posterior", "cone"])
def test_replay_is_inside_the_bound_and_of_the_right_class(sampler):
    z = sampling.draw(region(), 500, sampler, 0.01, lambda z: torch.where(z[:, 0] > z[:, 1], 3, 4))
    assert len(z.unique(dim=0)) == 500
    assert (z[:, 0] > z[:, 1]).all()
    assert distance(z, torch.ones(8)).max() <= region().tail.bound(0.01) + 1e-6


@pytest.mark.parametrize("sampler", ["posterior", "cone", "prior"])
def test_sampling_ends_even_if_nothing_is_accepted(sampler):
    with pytest.warns(UserWarning, match="no draw for class 3"):
        z = sampling.draw(region(0.0), 700, sampler, 0.01, lambda z: torch.zeros(len(z)))
    assert z.shape == (700, 8)


def test_a_region_has_the_moments_of_the_aggregate_posterior():
    mean = torch.tensor([[1.0, 0.0], [3.0, 2.0]]).repeat(50, 1)
    fitted = sampling.fit_region(0, mean, torch.full((100, 2), 0.25).log(), 0.1)
    assert fitted.mean.tolist() == [2, 1]
    torch.testing.assert_close(fitted.factor @ fitted.factor.T, torch.tensor([[1.25, 1.0], [1.0, 1.25]]))


def test_bounded_replay_remembers_more_than_unfiltered_replay():
    ours, ablation = (
        run(name, "split-digits", preset="standard", options={"train.epochs": 6})
        for name in ("openvae", "supervised-vae")
    )
    assert ours.metrics.final_accuracy > max(0.9, ablation.metrics.final_accuracy + 0.05)
    assert ours.cost.stored_samples == 0


def test_the_paper_preset_is_the_papers_recipe():
    record = run("openvae", "split-digits", preset="paper", options={"train.epochs": 10, "train.backbone": "mlp"})
    config = record.strategy.config
    assert (config["sampler"], config["beta"], config["class_weight"], config["alignment"]) == ("cone", 0.1, 1, 0)
    assert record.accuracy_matrix[1][0] > 0.5


@pytest.mark.slow
def test_both_plugins_work_in_a_stock_avalanche_strategy():
    model, scorer, benchmark = OpenVAE((1, 8, 8), 10), EVTScorer(), stock_benchmark(2)
    strategy = stock_strategy(model, [OpenVAEPlugin(), scorer], epochs=12)
    for experience in benchmark.train_stream:
        strategy.train(experience)
    assert strategy.eval(benchmark.test_stream)["Top1_Acc_Stream/eval_phase/test_stream/Task000"] > 0.8
    known = torch.from_numpy(digits().test.x) / 255
    scores = scorer.score(model, torch.cat([known, known.transpose(2, 3)]))
    assert roc_auc_score([0] * len(known) + [1] * len(known), scores) > 0.95


def large_digits(config, sources):
    data = sources.load("digits", train=600, test=200).map(lambda x: resize(x, (1, 16, 16)))
    return Stream(class_incremental(data, 3, range(6)), data.classes)


LARGE = cl_bench.Scenario(name="large", summary="", build=large_digits)


@pytest.mark.parametrize(
    "name", ["openvae", *(pytest.param(n, marks=pytest.mark.slow) for n in ("dgr", "lgm", "curl"))]
)
def test_on_a_convolutional_backbone_replay_is_made_of_features_and_still_drawn_as_images(name, small_networks):
    options = {"train.backbone": "conv", "train.epochs": 8, "train.batch_size": 16}
    record = run(name, LARGE, options=options | ({"strategy.space": "features"} if name in ("lgm", "curl") else {}))
    assert (record.overrides, record.metrics.final_accuracy > 0.65) == ({"backbone": "its own"}, True)
    assert any(info.kind == "images" for info in record.artifacts)
    if name != "openvae":
        on_pixels = run(name, LARGE, options=options | {"strategy.space": "pixels", "train.epochs": 1})
        assert on_pixels.overrides == {"augment": "its own"}  # the jitter of sharpness and contrast


def test_a_model_from_before_the_feature_space_opens_as_one_of_pixels(small_networks):
    record = run("openvae", LARGE, options={"train.backbone": "conv", "train.epochs": 1, "strategy.space": "pixels"})
    content = json.loads(record.path.read_text())
    del content["strategy"]["config"]["space"]
    record.path.write_text(json.dumps(content))
    assert cl_bench.load(record.folder).classes == list("012345")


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

    model, plugin, probe = OpenVAE((1, 8, 8), 10, OpenVAEConfig(residual=weight)), OpenVAEPlugin(), Probe()
    stock_strategy(model, [plugin, probe], epochs=1).train(stock_benchmark(2).train_stream)
    assert max(probe.misfits) < 1e-5


def test_by_default_only_replayed_features_get_residuals():
    assert [OpenVAE((1, side, side), 10).residual for side in (16, 8)] == [1, 0]
