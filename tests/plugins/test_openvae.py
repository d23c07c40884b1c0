import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from cl_bench.planning.plan import Request, resolve, under_recipe
from cl_bench_plugins.evt import EVTScorer, weibull
from cl_bench_plugins.evt_plus import EVTPlusScorer
from cl_bench_plugins.openvae import OpenVAE, OpenVAEPlugin, sampling
from cl_bench_plugins.openvae.loss import joint_loss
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


@pytest.mark.slow
def test_both_plugins_work_in_a_stock_avalanche_strategy():
    model, scorer, paper, benchmark = OpenVAE((1, 8, 8), 10), EVTPlusScorer(), EVTScorer(), stock_benchmark(2)
    strategy = stock_strategy(model, [OpenVAEPlugin(), scorer, paper], epochs=12)
    for experience in benchmark.train_stream:
        strategy.train(experience)
    assert strategy.eval(benchmark.test_stream)["Top1_Acc_Stream/eval_phase/test_stream/Task000"] > 0.8
    known = torch.from_numpy(digits().test.x) / 255
    x, unknown = torch.cat([known, known.transpose(2, 3)]), [0] * len(known) + [1] * len(known)
    assert roc_auc_score(unknown, scorer.score(model, x)) > 0.95
    assert roc_auc_score(unknown, paper.score(model, x)) > 0.7


def test_equation_1_matches_a_value_worked_by_hand():
    # The KL is 2 in one dimension and (e - 2) / 2 in the other, so e / 4 + 1 / 2 in the mean.
    terms = torch.tensor(0.3), torch.tensor(0.7), torch.tensor([[2.0, 0.0]]), torch.tensor([[0.0, 1.0]])
    assert float(joint_loss(*terms, 0.1, 1)) == pytest.approx(0.3 + 0.7 + 0.1 * (math.e / 4 + 0.5))
    assert float(joint_loss(*terms, 0.1, 0.5)) == pytest.approx(2 * (0.3 + 0.5 * 0.7 + 0.1 * (math.e / 4 + 0.5)))


def test_equation_3_labels_plain_draws_of_the_prior():
    z, y = sampling.draw_from_prior(2000, 3, lambda z: (z[:, 0] > 1).long(), torch.device("cpu"))
    assert stats.kstest(z.flatten(), "norm").pvalue > 0.001
    assert float(y.float().mean()) == pytest.approx(stats.norm.sf(1), abs=0.03)


def test_by_equation_2_the_data_is_the_new_samples_and_as_many_inliers_as_were_seen():
    class Probe(Stateless):
        def before_training_exp(self, strategy, **kwargs):
            labels.append(torch.tensor(list(strategy.adapted_dataset.targets)).bincount(minlength=10))

    labels, model, stream = [], OpenVAE((1, 8, 8), 10), stock_benchmark(2).train_stream
    stock_strategy(model, [OpenVAEPlugin(), Probe()], epochs=3).train(stream)
    assert labels[1][:5].tolist() == [math.ceil(len(stream[0].dataset) / 5)] * 5
    assert labels[1][5:].sum() == len(stream[1].dataset)
    assert model.outlier_probability(model.draw(100)[0]).max() <= model.config.rejection_prior * 1.01


def test_bounded_replay_remembers_more_than_unfiltered_replay():
    bounded, ablation = (
        run(name, "split-digits", preset="standard", options={"train.epochs": 4})
        for name in ("openvae", "supervised-vae")
    )
    assert bounded.metrics.final_accuracy > max(0.7, ablation.metrics.final_accuracy + 0.05)
    assert (bounded.cost.stored_samples, bounded.cost.passes, bounded.strategy.privileges) == (0, 4, [])


@pytest.mark.parametrize("strategy", ["openvae", "dgr", "ewc"])
def test_the_paper_preset_has_the_papers_values_for_the_rivals_and_the_scorer_too(strategy):
    plan = resolve(Request(strategy=strategy, scenario="open-world-mnist", preset="paper", scorers=["evt"]))
    recipe = under_recipe(plan.strategy, plan.train)[1]
    assert (recipe.lr, recipe.schedule, recipe.epochs, recipe.batch_size) == (1e-3, "constant", 120, 128)
    assert plan.scorers[0].config.tail_size == 0.05
    if strategy == "openvae":
        config = plan.strategy.config
        assert (config.beta, config.class_weight, config.rejection_prior, config.latent_size) == (0.1, 1, 0.01, 60)
