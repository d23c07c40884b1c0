"""What makes each of LIMix's rivals the method that it is."""

import math

import pytest
import torch
from torch import distributions, nn

from cl_bench.networks import frozen_copy
from cl_bench_baselines.models import curl, ensemble, lgm, mergan
from cl_bench_baselines.models.generators import ReplayBatch, category_codes
from cl_bench_baselines.strategies import CURL, LGM, MeRGAN
from support.records import part, same
from support.runs import CPU, run, without_labels
from support.samples import digits

SHAPE = (1, 8, 8)
DATA = digits().train
X, Y = torch.from_numpy(DATA.x) / 255, torch.from_numpy(DATA.y)


def teach(generator, x, steps, previous=None, y=Y):
    optimizers = generator.make_optimizers(None)
    for _ in range(steps):
        index = torch.randint(len(x), (32,))
        codes = previous.draw(32) if previous else torch.zeros(0)
        batch = torch.cat([x[index], previous.decode(codes)]) if previous else x[index]
        generator.update(
            ReplayBatch(batch, torch.full((len(batch),), 1 / len(batch)), y[index], codes, previous), optimizers
        )


@pytest.mark.parametrize("strategy", ["lgm", "curl", "batch-ensemble"])
@pytest.mark.slow
def test_each_remembers_a_domain_without_labels_or_stored_samples(strategy):
    record = without_labels(strategy)
    assert record.reconstruction["mse"][-1][0] < 15  # a model that forgot it would have about 100
    assert record.cost.stored_samples == 0


def test_categories_keep_their_codes_as_more_are_added():
    assert torch.equal(category_codes(3, CPU), category_codes(50, CPU)[:3])


def test_lgms_regulariser_matches_a_value_worked_by_hand():
    student, teacher = torch.tensor([[0.25, 0.25, 0.5]]).log(), torch.tensor([[0.5, 0.5]]).log()
    assert float(lgm.inconsistency(student, teacher)) == pytest.approx(math.log(2))


def test_lgms_student_keeps_its_teachers_samples_in_the_old_categories():
    def share_in_old_categories(consistency):
        model = lgm.CategoricalVAE("mlp", SHAPE, LGM.Options(consistency=consistency), labelled=False)
        model.begin([])
        teach(model, X, 40)
        teacher = frozen_copy(model)
        model.begin([])
        teach(model, 1 - X, 40, teacher)
        assert (teacher.categories, model.categories) == (1, 2)
        return model.eval().encode(teacher.generate(200))[2].exp()[:, 0].mean()

    assert share_in_old_categories(10) > 0.9 > share_in_old_categories(0)


def test_curls_loss_is_the_elbo_with_the_cluster_summed_out(monkeypatch):
    monkeypatch.setattr(curl, "reparameterise", lambda mean, _: mean)
    model = curl.MixtureVAE("mlp", SHAPE, CURL.Options(min_share=0, kl_weight=1, latent_size=4), labelled=False).eval()
    model.set_extra_state(3)
    for parameter in model.clusters.parameters():
        nn.init.normal_(parameter, std=0.3)
    log_q, mean, log_variance = model.infer(model.encoder(X[:5]))
    q = distributions.Categorical(logits=log_q)
    expected = distributions.kl_divergence(q, distributions.Categorical(torch.ones(5, 3)))
    for y, cluster in enumerate(model.clusters):
        posterior = distributions.Normal(mean[:, y], (log_variance[:, y] / 2).exp())
        prior = distributions.Normal(cluster.prior[0], (cluster.prior[1] / 2).exp())
        error = (model.decode(mean[:, y]) - X[:5]).square().sum((1, 2, 3))
        expected = expected + q.probs[:, y] * (error + distributions.kl_divergence(posterior, prior).sum(1))
    torch.testing.assert_close(model.losses(X[:5])[0], expected)


def test_curl_expands_for_data_that_it_explains_poorly_and_replays_clusters_as_they_were_used():
    model = curl.MixtureVAE("mlp", SHAPE, CURL.Options(), labelled=False)
    teach(model, X, 130)
    assert len(model.clusters) == 1
    teach(model, 1 - X, 10, frozen_copy(model))
    assert len(model.clusters) == 2
    with torch.no_grad():
        for cluster, usage, place in zip(model.clusters, (3, 1), (-50, 50), strict=True):
            cluster.usage.fill_(usage)
            cluster.prior[0] = place
    assert float((model.draw(4000)[:, 0] > 0).float().mean()) == pytest.approx(0.25, abs=0.03)


@pytest.fixture(scope="module")
def zeros_and_ones():
    torch.manual_seed(0)
    model = mergan.ConditionalWGAN("mlp", SHAPE, MeRGAN.Options())
    model.begin([0, 1])
    teach(model, X[Y < 2], 120, y=Y[Y < 2])
    return frozen_copy(model)


def test_mergan_draws_the_label_that_it_is_asked_for(zeros_and_ones):
    codes = zeros_and_ones.draw(200)
    means = torch.stack([X[label == Y].mean(0).flatten() for label in (0, 1)])
    nearest = torch.cdist(zeros_and_ones.decode(codes).flatten(1), means).argmin(1)
    assert (nearest == zeros_and_ones.label_of(codes)).float().mean() > 0.9


@pytest.mark.slow
def test_mergans_replay_keeps_old_categories(zeros_and_ones):
    def drift(**options):
        model = mergan.ConditionalWGAN("mlp", SHAPE, MeRGAN.Options(**options))
        model.load_state_dict(zeros_and_ones.state_dict())
        model.begin([0, 1])
        teach(model, 1 - X[Y < 2], 80, zeros_and_ones, Y[Y < 2])
        codes = zeros_and_ones.draw(200)
        return (model.eval().decode(codes) - zeros_and_ones.decode(codes)).square().mean()

    assert drift(alignment=3) < drift(alignment=0) / 3
    assert drift(replay="joint") < drift(alignment=0)


@pytest.mark.parametrize("layer", [nn.Linear(3, 4), nn.Conv2d(3, 4, 3), nn.ConvTranspose2d(3, 4, 3)])
def test_a_rank_one_layer_scales_the_slow_ones_inputs_and_outputs(layer):
    wrapped = ensemble.RankOne(layer, speed=1)
    for vector in (wrapped.r, wrapped.s):
        nn.init.normal_(vector)
    x = torch.randn(2, 3) if isinstance(layer, nn.Linear) else torch.randn(2, 3, 5, 5)
    inward, outward = sorted((1 + wrapped.r, 1 + wrapped.s), key=len)
    shape = (-1, *[1] * (x.ndim - 2))
    expected = layer(x * inward.view(shape)) * outward.view(shape) + wrapped.bias.view(shape)
    torch.testing.assert_close(wrapped(x), expected)


def test_batch_ensemble_trains_the_slow_weights_once_and_routes_without_task_ids():
    def learn(order):
        return run("batch-ensemble", preset="standard", options={"scenario.order": order, "train.epochs": 5})

    one, two = learn("digits"), learn("digits,scrambled")
    assert same(part(one, "members.0."), part(two, "members.0."))
    assert two.cost.parameters < 1.05 * one.cost.parameters
    assert two.strategy.privileges == []
    assert min(two.accuracy_matrix[-1]) > 0.85
    assert two.metrics.final_accuracy == pytest.approx(two.diagnostics["oracle_accuracy"], abs=0.02)
