"""A toy of each kind of method that the plugin interface has to carry."""

import pytest
import torch
from avalanche.models import IncrementalClassifier, MTSimpleMLP
from avalanche.training.plugins import LwFPlugin, ReplayPlugin
from torch import nn
from torch.nn import functional

import cl_bench
from support.processes import interrupted
from support.records import numbers, same, weights
from support.runs import UNLABELLED, Stateless, run, toy, with_plugins


class AutoEncoder(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(256, 64), nn.ReLU(), nn.Linear(64, 256), nn.Unflatten(1, (1, 16, 16)))

    def reconstruct(self, x):
        return self(x).sigmoid()


def without_labels(context):
    assert context.num_labels is None
    model = AutoEncoder()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)

    def step(x, y, task):
        assert set(y.tolist()) == {-100}
        loss = functional.binary_cross_entropy_with_logits(model(x), x)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return cl_bench.Learner(model=model, optimizer=optimizer, step=step)


class NearestMean(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("sums", torch.zeros(10, 64))

    def forward(self, x):
        return x.flatten(1) @ functional.normalize(self.sums).T

    def step(self, x, y, task):
        self.sums.index_add_(0, y, x.flatten(1))


def without_gradients(context):
    model = NearestMean()
    return cl_bench.Learner(model=model, step=model.step)


class TwoOptimizers(Stateless):
    def __init__(self, model):
        super().__init__()
        self.model = model
        self.optimizers = [
            torch.optim.Adam(model.body.parameters()),
            torch.optim.SGD(model.head.parameters(), 0.1, 0.9),
        ]

    def step(self, x, y, task):
        for optimizer in self.optimizers:
            self.model.zero_grad()
            loss = functional.cross_entropy(self.model(x), y)
            loss.backward()
            optimizer.step()
        return loss

    def state_dict(self):
        return [optimizer.state_dict() for optimizer in self.optimizers]

    def load_state_dict(self, state):
        for optimizer, saved in zip(self.optimizers, state, strict=True):
            optimizer.load_state_dict(saved)


def with_two_optimizers(context):
    plugin = TwoOptimizers(context.backbone())
    return cl_bench.Learner(model=plugin.model, plugins=[plugin], step=plugin.step)


def with_task_ids(context):
    return cl_bench.Learner(model=MTSimpleMLP(input_size=64, hidden_size=64))


def with_a_growing_head(context):
    return cl_bench.Learner(model=nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), IncrementalClassifier(64)))


TASKS = {"scenario.task_labels": True, "train.epochs": 20}
KINDS = {
    "no labels": (
        toy(without_labels, needs=()),
        UNLABELLED,
        {"train.epochs": 20},
        lambda r: r.reconstruction["mse"][0][0] < 8,
    ),
    "no gradients": (toy(without_gradients), "split-digits", {}, lambda r: r.metrics.final_accuracy > 0.8),
    "two optimizers": (
        toy(with_two_optimizers),
        "digits-domains",
        {"train.epochs": 6},
        lambda r: r.accuracy_matrix[0][0] > 0.7,
    ),
    "task ids": (
        toy(with_task_ids, needs=("labels", "task_id")),
        "split-digits",
        TASKS,
        lambda r: r.metrics.final_accuracy > 0.8,
    ),
    "a growing head": (
        toy(with_a_growing_head),
        "split-digits",
        {"train.epochs": 20},
        lambda r: r.accuracy_matrix[0][0] > 0.9,
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_method_learns_and_resumes_exactly(kind):
    strategy, scenario, options, has_learned = KINDS[kind]
    whole = run(strategy, scenario, options=options, out="whole")
    assert has_learned(whole)
    with interrupted(after=len(whole.scenario.experiences) - 1):
        run(strategy, scenario, options=options)
    resumed = run(strategy, scenario, options=options)
    assert "Resuming" in (resumed.folder / "run.log").read_text()
    assert numbers(resumed) == numbers(whole)
    assert same(weights(resumed), weights(whole))


def test_a_scenario_without_labels_is_marked_on_reconstructions():
    record = run(toy(without_labels, needs=()), UNLABELLED)
    assert record.accuracy_matrix is None
    assert record.metrics.final_accuracy is None
    assert record.metrics.mse == pytest.approx(sum(record.reconstruction["mse"][-1]) / 2)
    assert 0 < record.metrics.ssim < 1


@pytest.mark.parametrize(
    ("strategy", "scenario", "reason"),
    [
        ("ewc", UNLABELLED, "needs labels"),
        (toy(without_gradients, needs=()), UNLABELLED, "reconstruct"),
        (toy(without_labels, needs=(), offers=("reconstruct",)), "split-digits", "classify"),
        (toy(with_task_ids, needs=("labels", "task_id")), "split-digits", "scenario.task_labels=true"),
    ],
)
def test_a_pair_that_cannot_work_is_refused_up_front(strategy, scenario, reason, tmp_path):
    with pytest.raises(cl_bench.UsageError, match=reason):
        run(strategy, scenario)
    assert not list(tmp_path.rglob("checkpoint.pt"))


def test_a_stock_plugin_with_its_own_loader_keeps_avalanches_path():
    options = {"train.epochs": 5}
    strategy = toy(lambda context: cl_bench.Learner(model=context.backbone(), plugins=[ReplayPlugin(mem_size=100)]))
    assert run(strategy, "split-digits", options=options).metrics.final_accuracy > 0.6


def test_a_plugin_that_swaps_the_data_is_obeyed():
    class Few(Stateless):
        def after_train_dataset_adaptation(self, strategy, **kwargs):
            strategy.adapted_dataset = strategy.adapted_dataset.subset(range(33))
            self.brightest = 0

        def before_training_iteration(self, strategy, **kwargs):
            assert len(strategy.mb_x) == 32  # a last batch of one would crash batch norm
            self.brightest = float(strategy.mb_x.max())

    plugin = Few()
    assert run(with_plugins(plugin), "split-digits").cost.steps == 5 * 2
    assert plugin.brightest == 1


def test_a_plugin_without_state_starts_again_and_its_memory_is_unknown():
    strategy = toy(lambda context: cl_bench.Learner(model=context.backbone(), plugins=[LwFPlugin()]))
    whole = run(strategy, "split-digits", out="whole")
    with interrupted(after=2):
        run(strategy, "split-digits")
    again = run(strategy, "split-digits")
    assert "Starting again: LwFPlugin" in (again.folder / "run.log").read_text()
    assert numbers(again) == numbers(whole)
    assert (again.cost.state_bytes, again.cost.stored_samples) == (None, None)


def test_state_bytes_count_the_model_and_what_plugins_keep():
    class Keeper(Stateless):
        stored_samples = 3

        def state_dict(self):
            kept = torch.zeros(3, 64, dtype=torch.uint8)
            return {"kept": kept, "the same again": kept}

    def build(context):
        model = NearestMean()
        return cl_bench.Learner(model=model, step=model.step, plugins=[Keeper()])

    cost = run(toy(build)).cost
    assert (cost.state_bytes, cost.stored_samples, cost.parameters) == (10 * 64 * 4 + 3 * 64, 3, 0)


def test_a_nan_loss_stops_the_run_and_names_the_experience(tmp_path):
    class Poison(Stateless):
        def before_backward(self, strategy, **kwargs):
            if strategy.clock.train_exp_counter == 2:
                strategy.loss += torch.nan

    with pytest.raises(cl_bench.RunError, match=r"NaN or infinite in experience 3 of 4 \(scrambled\)"):
        run(with_plugins(Poison()))
    assert {path.name for path in tmp_path.rglob("*.json")} == {"run.json", "diverged.json"}


def test_state_that_could_not_be_loaded_again_is_never_written(tmp_path):
    class Odd(Stateless):
        def state_dict(self):
            return {"where": tmp_path}

    with pytest.raises(cl_bench.RunError, match="PosixPath"):
        run(with_plugins(Odd()))
    assert not list(tmp_path.rglob("checkpoint.pt"))
