import copy
import functools
from unittest import mock

import numpy as np
import pytest
import torch
from scipy import ndimage

from cl_bench_baselines.models import jitter
from cl_bench_baselines.models.generators import WGAN
from support.records import part, same
from support.runs import Stateless, build, run
from support.samples import digits
from support.stock import stock_benchmark, stock_strategy

pytestmark = pytest.mark.usefixtures("small_networks")


@pytest.mark.parametrize("generator", ["vae", "wgan-gp"])
def test_the_generator_really_trains(generator):
    learner = build("dgr", generator=generator)
    real = torch.from_numpy(digits().train.x) / 255

    def gap():
        with torch.no_grad():
            return (learner.model.generator.eval().generate(500).mean(0) - real.mean(0)).abs().mean()

    before = gap()
    stock_strategy(learner.model, learner.plugins, epochs=5).train(stock_benchmark(1).train_stream[0])
    assert gap() < before * 2 / 3


@pytest.mark.parametrize("labels", ["soft", "hard"])
def test_replay_changes_the_solvers_gradient(labels):
    class Probe(Stateless):
        def after_backward(self, strategy, **kwargs):
            solver = strategy.model.solver
            self.actual = solver.head.bias.grad.clone()
            real_loss = torch.nn.functional.cross_entropy(strategy.model(strategy.mb_x), strategy.mb_y)
            self.from_real_data = torch.autograd.grad(real_loss, solver.head.bias)[0]

    learner, probe, stream = build("dgr", labels=labels), Probe(), stock_benchmark(2).train_stream
    strategy = stock_strategy(learner.model, [learner.plugins[0], probe], epochs=1)
    strategy.train(stream[0])
    torch.testing.assert_close(probe.actual, probe.from_real_data)
    strategy.train(stream[1])
    from_replay = 2 * probe.actual - probe.from_real_data
    assert from_replay[:5].sum() < -0.01  # it raises the old classes, which the real batch lacks


def test_dgr_remembers_classes_without_storing_a_sample():
    record = run("dgr", "split-digits", preset="standard", options={"train.epochs": 10})
    assert record.metrics.final_accuracy > 0.6
    assert record.cost.stored_samples == 0


def test_the_pixel_generator_replays_its_own_levels():
    options = {"strategy.generator": "pixelvae", "strategy.pixel_levels": 4, "scenario.experiences": 2}
    record = run("dgr", "split-digits", options=options)
    replay = np.load(record.folder / record.artifacts[0].file)["values"]
    assert np.unique(replay).tolist() == [0, 85, 170, 255]


@pytest.mark.slow
def test_vgr_puts_a_generator_away_for_each_experience_and_keeps_its_prior():
    stream = stock_benchmark(2).train_stream
    learner = build("vgr")
    strategy, generators = stock_strategy(learner.model, learner.plugins, epochs=12), learner.model.generator

    def fixed():
        priors = {name: value for name, value in learner.model.solver.state_dict().items() if "prior" in name}
        assert priors
        return copy.deepcopy(priors | generators.kept[0].state_dict())

    strategy.train(stream[0])
    before = fixed()
    strategy.train(stream[1])
    assert len(generators.kept) == 2
    assert same(before, fixed())
    old = digits().test.of_classes(range(5))
    assert (learner.model.eval()(torch.from_numpy(old.x) / 255).argmax(1).numpy() == old.y).mean() > 0.5


def test_the_dual_models_classifier_and_vae_share_nothing():
    low, high = (
        run("dual-vae", "split-digits", options={"scenario.experiences": 1, "strategy.beta": beta}) for beta in (0.1, 1)
    )
    assert same(part(low, "solver."), part(high, "solver."))
    assert not same(part(low, "generator."), part(high, "generator."))


@pytest.mark.parametrize("backbone", ["mlp", "conv"])
def test_the_critic_sees_how_bright_an_image_is(backbone):
    critic, x = WGAN(backbone, (1, 8, 8), 4, 1).critic, torch.rand(20, 1, 8, 8)
    assert (critic(x) - critic(x / 2)).abs().mean() > 0.02


def test_jitter_scales_an_images_detail_and_its_contrast(monkeypatch):
    monkeypatch.setattr(jitter, "SHARPNESS", (2, 2))
    monkeypatch.setattr(jitter, "CONTRAST", (0.5, 0.5))
    x = 0.4 + 0.2 * torch.rand(2, 3, 9, 7)
    box = functools.partial(ndimage.uniform_filter, size=(1, 1, 3, 3), mode="nearest")
    sharp = 2 * x.numpy() - box(box(x.numpy()))
    np.testing.assert_allclose(jitter.jitter(x), (sharp + sharp.mean((1, 2, 3), keepdims=True)) / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "jittered"),
    [
        ("curl", {}, False),
        ("curl", {"strategy.jitter": True}, True),
        ("dgr", {"strategy.jitter": True, "train.backbone": "mlp"}, True),
        ("mergan", {}, False),
        ("mergan", {"strategy.jitter": True}, True),
    ],
)
def test_the_solver_sees_real_and_replayed_pixels_jittered_alike(name, options, jittered):
    small = {"scenario.order": "digits,inverted", "scenario.train_size": 40, "scenario.image_size": 16}
    with mock.patch.object(jitter, "jitter", wraps=jitter.jitter) as spy:
        record = run(name, options=small | {"train.backbone": "conv", "train.epochs": 1} | options)
    real = record.scenario.experiences[0].train
    assert [len(call.args[0]) for call in spy.call_args_list] == [real, 2 * real] * jittered
