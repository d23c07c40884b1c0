"""One recipe for every learner, a third party's too."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import cl_bench
from cl_bench.data import Buffer
from cl_bench.networks import classifier
from cl_bench.networks.losses import CrossEntropy
from cl_bench.planning.plan import Request, resolve
from cl_bench.plugin.registry import Registry
from support.records import same, weights
from support.runs import ON_A_VIT, Stateless, run, toy, with_plugins
from support.samples import digits

RECIPE = {
    "train.optimizer": "sgd",
    "train.lr": 0.02,
    "train.momentum": 0.5,
    "train.weight_decay": 0.01,
    "train.schedule": "cosine",
    "train.label_smoothing": 0.1,
    "train.normalize": True,
}
SHORT = {"scenario.experiences": 2, "scenario.train_size": 100, "train.backbone": "mlp-2x100"}
CLASSIFIERS = [
    entry.spec.name
    for entry in Registry().entries(cl_bench.Strategy)
    if issubclass(entry.spec.config, cl_bench.RecipeConfig)
    and "classify" in entry.spec.offers
    and entry.spec.name not in ON_A_VIT
]


class Rates(Stateless):
    def before_training_exp(self, strategy, **kwargs):
        self.rates = []

    def before_update(self, strategy, **kwargs):
        self.rates.append(strategy.optimizer.param_groups[0]["lr"])


@pytest.mark.parametrize("options", [{}, RECIPE | {"train.augment": "crop"}], ids=["default", "other"])
def test_a_third_partys_plain_replay_equals_the_built_in_one_bit_for_bit(cli, options):
    cli("plugin new mine")
    theirs = run("mine", "split-digits", plugins="mine/cl_bench_plugin_mine.py", options=options)
    ours = run("replay", "split-digits", options=options)
    assert same(weights(theirs), weights(ours))
    assert (theirs.accuracy_matrix, theirs.overrides) == (ours.accuracy_matrix, {})


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_built_in_follows_the_recipe(name, small_networks):
    from cl_bench.training.job import prepare
    from cl_bench.training.stores import MemoryStore
    from cl_bench.training.trainer import Trainer

    request = Request(strategy=name, scenario="split-digits", preset="smoke", options=RECIPE | SHORT)
    training = Trainer(prepare(resolve(request)), torch.device("cpu"), MemoryStore())
    assert training.overrides == {}
    assert any(type(layer).__name__ == "Normalize" for layer in training.runner.model.modules())


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [
        ("constant", [1, 1, 1, 1]),
        ("step", [1, 1, 0.1, 0.01]),
        ("cosine", [1, 0.5 + 0.5**1.5, 0.5, 0.5 - 0.5**1.5]),
        ("one-cycle", [0.875 / 0.9, 0.625 / 0.9, 0.375 / 0.9, 0.125 / 0.9]),
    ],
)
def test_each_schedule_starts_again_with_each_experience(schedule, shares):
    spy = Rates()
    options = SHORT | {"train.schedule": schedule, "train.lr": 0.1, "train.epochs": 4, "train.batch_size": 500}
    run(with_plugins(spy), "split-digits", options=options)
    assert spy.rates == pytest.approx([0.1 * share for share in shares])


def test_an_override_through_the_old_options_works_and_is_shown(cli):
    old = run("replay", "split-digits", options={"strategy.lr": 0.01, "strategy.schedule": "constant"})
    new = run("replay", "split-digits", options={"train.lr": 0.01, "train.schedule": "constant"}, out="other")
    assert same(weights(old), weights(new))
    assert (old.overrides, new.overrides) == ({"lr": 0.01, "schedule": "constant"}, {})
    assert "replay (lr=0.01, schedule=constant)" in cli("leaderboard runs").out


def test_the_users_recipe_wins_over_a_strategys_preset():
    options = {"train.lr": 0.5, "strategy.schedule": "step"}
    config = resolve(Request(strategy="limix", scenario="msfirc", preset="paper", options=options)).strategy.config
    assert config.overrides() == {"schedule": "step", "momentum": 0.5, "weight_decay": 0, "label_smoothing": 0}


def test_a_config_that_declares_a_rate_again_overrides_it():
    class Slow(cl_bench.RecipeConfig):
        lr: float = 1e-4

    record = run(toy(lambda context: cl_bench.Learner(model=context.backbone()), config=Slow), options={"train.lr": 1})
    assert record.overrides == {"lr": 1e-4}


def test_a_plugin_keeps_its_own_optimizer():
    def build(context):
        model = context.backbone()
        return cl_bench.Learner(model=model, plugins=[spy], optimizer=torch.optim.RMSprop(model.parameters(), 0.002))

    spy = Rates()
    record = run(toy(build))
    assert set(spy.rates) == {0.002}
    assert record.overrides == {"optimizer": "rmsprop", "lr": 0.002, "momentum": 0, "schedule": "its own"}


def test_normalisation_is_inside_the_backbone_and_survives_saving():
    class Spy(Stateless):
        def before_forward(self, strategy, **kwargs):
            assert 0 <= strategy.mb_x.min() <= strategy.mb_x.max() <= 1
            self.inner = strategy.model.body[0](strategy.mb_x).detach()

    spy, options = Spy(), {"train.normalize": True, "scenario.experiences": 1, "train.batch_size": 500}
    run(with_plugins(spy), "split-digits", options=options)
    assert (float(spy.inner.mean()), float(spy.inner.std())) == pytest.approx((0, 1), abs=1e-3)
    record, test = run("finetune", "split-digits", options=options, scorers="msp"), digits(test=100).test
    answers = np.array([int(answer.label) for answer in cl_bench.load(record.folder).predict(test.x)])
    assert (answers == test.y).mean() == record.metrics.pooled_accuracy


def test_smoothing_agrees_with_torch_on_the_labels_that_are_not_masked():
    logits, y = torch.randn(5, 4), torch.tensor([0, 1, 2, 3, 0])
    masked = torch.cat([logits, torch.full((5, 2), -1e4)], 1)
    torch.testing.assert_close(
        CrossEntropy(label_smoothing=0.2)(masked, y), functional.cross_entropy(logits, y, label_smoothing=0.2)
    )


@pytest.mark.parametrize(
    ("name", "shape", "count"), [("mlp-2x100", (1, 28, 28), 89_610), ("resnet32", (3, 32, 32), 464_154)]
)
def test_the_new_backbones_have_the_published_sizes(name, shape, count):
    model = classifier(name, shape, 10)
    assert sum(parameter.numel() for parameter in model.parameters()) == count
    assert model(torch.rand(2, shape[0], 9, 7) if name == "resnet32" else torch.rand(2, *shape)).shape == (2, 10)


@pytest.mark.parametrize("name", ["patch-lda", "openvae"])
def test_a_method_that_cannot_honour_the_backbone_says_so(name, cli):
    options = SHORT | {"train.backbone": "resnet32", "train.epochs": 1}
    with pytest.warns(UserWarning, match="network of its own in place of train.backbone=resnet32"):
        run(name, "split-digits", options=options | ({"strategy.filters": 4} if name == "patch-lda" else {}))
    assert json.loads(cli("leaderboard --format json", Path("runs")).out)[0]["rows"][0]["overrides"] == {
        "backbone": "its own"
    }


class Dot(Stateless):
    """Replays images with one bright pixel in the middle, so that how far they were shifted can be seen."""

    def __init__(self, callback, way):
        super().__init__()
        x = torch.zeros(200, 1, 8, 8)
        x[:, 0, 4, 4] = 7
        self.stored, self.memory = (x, torch.zeros(200).long(), torch.zeros(200).long()), Buffer(200)
        self.memory.add(*self.stored)
        setattr(self, callback, getattr(self, way))

    def joins(self, strategy, stored=None, **kwargs):
        strategy.mbatch = [torch.cat(pair) for pair in zip(stored or self.stored, strategy.mbatch, strict=True)]

    def joins_from_a_buffer(self, strategy, **kwargs):
        self.joins(strategy, self.memory.sample(200, strategy.device))

    def asks_the_model(self, strategy, **kwargs):
        strategy.model(self.memory.sample(200, strategy.device)[0])


@pytest.mark.parametrize(
    ("callback", "way"),
    [
        *(
            (callback, way)
            for callback in ("before_training_iteration", "before_forward")
            for way in ("joins", "joins_from_a_buffer")
        ),
        *((callback, "asks_the_model") for callback in ("before_training_iteration", "before_backward")),
    ],
)
def test_replay_is_augmented_once_whichever_callback_adds_it(callback, way):
    class Net(nn.Sequential):
        def forward(self, x):
            places.update(map(tuple, (x == 7).nonzero()[:, 2:].tolist()))
            return super().forward(x)

    places = set()
    strategy = toy(lambda _: cl_bench.Learner(model=Net(nn.Flatten(), nn.Linear(64, 10)), plugins=[Dot(callback, way)]))
    run(strategy, options={"train.augment": "crop", "scenario.order": "digits", "train.epochs": 1})
    assert places == {(row, column) for row in (3, 4, 5) for column in (3, 4, 5)}


def test_the_replay_of_dgr_is_augmented(monkeypatch, small_networks):
    from cl_bench_baselines.models.scholar import Scholar

    def answer(self, x, task=None):
        borders.extend(
            (x[:, 0, [0, -1]] == 0).all(2).any(1)[x.remainder(1 / 255).flatten(1).median(1).values > 1e-6].tolist()
        )
        return self.solve(x, task)

    borders = []  # of generated images, which have no black row unless they were shifted
    monkeypatch.setattr(Scholar, "forward", answer)
    run("dgr", "split-digits", options=SHORT | {"train.augment": "crop"})
    assert 0.4 < np.mean(borders) < 0.9


def test_generative_rivals_replay_as_much_as_openvae_plus():
    registry = Registry()
    names = ("openvae-plus", "dgr", "vgr", "dual-vae", "lgm", "curl", "mergan")
    assert {registry.get(cl_bench.Strategy, name).spec.config().max_replay for name in names} == {4}
