import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence

from cl_bench_baselines.models.bayesian import SPREAD_SCALE, Bayesian, Gaussian
from cl_bench_baselines.vcl import k_centre
from support.processes import interrupted
from support.records import same, weights
from support.runs import run

pytestmark = pytest.mark.usefixtures("small_networks")


def test_the_kl_and_its_gradient_equal_torch_distributions():
    part = Gaussian(torch.randn(4, 5), std=0.1, prior_std=2.0)
    for tensor in (part.spread.data, part.prior_mean, part.prior_log_std):
        tensor += torch.randn(4, 5) / 2
    expected = kl_divergence(
        Normal(part.mean, part.log_std.exp()), Normal(part.prior_mean, part.prior_log_std.exp())
    ).sum()
    gradients = torch.autograd.grad(0.5 * expected, [part.mean, part.spread])
    part.mean.grad, part.spread.grad = torch.zeros(2, 4, 5)
    torch.testing.assert_close(part.kl(0.5), expected)
    torch.testing.assert_close((part.mean.grad, part.spread.grad), gradients)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Linear(6, 2), (6,)),
        (nn.Conv2d(2, 2, 3, 2, 1, bias=False), (2, 4, 4)),
        (nn.Conv2d(2, 2, 3, 2, 1).to(memory_format=torch.channels_last), (2, 4, 4)),
    ],
)
def test_local_reparameterisation_has_the_moments_of_drawn_weights(layer, shape):
    bayesian, x, noise = Bayesian(layer, 0.3, 1.0), torch.rand(1, *shape), torch.Generator().manual_seed(0)
    local, drawn = bayesian(x.expand(4000, *shape)), []
    bayesian.eval()
    for _ in range(4000):
        bayesian.drawn = bayesian.draw(noise)
        drawn.append(bayesian(x))
    torch.testing.assert_close(torch.std_mean(local, 0), torch.std_mean(torch.cat(drawn), 0), atol=0.06, rtol=0)


def test_the_last_posterior_becomes_the_prior():
    state = weights(run("vcl"))
    assert torch.equal(state["network.head.weight.prior_mean"], state["network.head.weight.mean"])
    assert torch.equal(state["network.head.weight.prior_log_std"], SPREAD_SCALE * state["network.head.weight.spread"])


def test_it_learns_from_a_few_hundred_samples():
    assert run("vcl", options={"scenario.order": "digits", "train.epochs": 10}).metrics.final_accuracy > 0.8


def test_k_centre_takes_the_furthest_point_each_time():
    assert k_centre(torch.tensor([[0.0], [1.0], [10.0], [6.0], [9.0], [0.0]]), 6).tolist() == [0, 2, 3, 1, 4, 5]


@pytest.mark.parametrize("method", ["random", "k-centre"])
@pytest.mark.slow
def test_a_coreset_is_counted_helps_and_resumes(method):
    options = {"strategy.coreset": method, "strategy.coreset_size": 12, "strategy.coreset_steps": 40}
    whole = run("vcl", "split-digits", options=options, out="whole")
    assert whole.cost.stored_samples == 60
    assert whole.metrics.final_accuracy > run("vcl", "split-digits").metrics.final_accuracy + 0.2
    with interrupted(after=3):
        run("vcl", "split-digits", options=options)
    assert same(weights(run("vcl", "split-digits", options=options)), weights(whole))


@pytest.mark.parametrize(("multi_head", "heads"), [(None, 5), (False, 0)])
def test_task_ids_give_each_task_a_bayesian_head_unless_one_is_asked_for(multi_head, heads):
    state = weights(
        run("vcl", "split-digits", options={"scenario.task_labels": True, "strategy.multi_head": multi_head})
    )
    assert sum(".heads." in name and name.endswith("weight.spread") for name in state) == heads
