"""A second phase is judged by the samples that it is handed, whatever it does to them."""

import pytest
import torch
from torch.nn import functional
from torch.utils.data import DataLoader

import cl_bench
from cl_bench import data
from support.runs import CPU, run

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore:This run will not")]

MEMORY = 20
BUDGET = {"train.epochs": 2, "train.memory": MEMORY, "scenario.experiences": 2}


def frozen_features(model, x):
    with torch.no_grad():
        features = model.embed(x)
    return model.head(features)


def gathered(dataset):
    x, y, _ = (torch.cat(column) for column in zip(*data.batches(dataset, 16, CPU), strict=True))
    return zip(x.split(16), y.split(16), strict=True)


ROUTES = {
    "plain": lambda model, x: model(x),
    "augmented": lambda model, x: model(data.augment(x, "crop-flip") + 0.01 * torch.randn_like(x)),
    "in parts": lambda model, x: model.head(model.embed(x)),
    "frozen features": frozen_features,
}
LOADERS = {
    "batches": lambda dataset: data.batches(dataset, 16, CPU, shuffle=True),
    "torch": lambda dataset: DataLoader(dataset, 16, shuffle=True),
    "a copy": lambda dataset: data.batches(data.subset(dataset, torch.arange(len(dataset))), 16, CPU),
    "gathered": gathered,
}


def with_phase(phase, **options):
    @cl_bench.strategy("phased")
    class Phased(cl_bench.Method):
        def setup(self):
            self.memory = data.Buffer(self.context.train.memory)

        def after_training_exp(self, strategy, **kwargs):
            def descend(logits, y):
                strategy.optimizer.zero_grad()
                functional.cross_entropy(logits, y).backward()
                strategy.optimizer.step()

            phase(strategy.model, strategy.experience.dataset, self.memory, descend)

    return run(Phased, "split-digits", options=BUDGET | options)


@pytest.mark.parametrize(
    ("route", "loader"),
    [
        *((route, loader) for route in ROUTES for loader in ("batches", "torch")),
        ("augmented", "a copy"),
        ("in parts", "gathered"),
    ],
)
def test_three_more_epochs_are_three_more_passes(route, loader):
    def phase(model, dataset, memory, descend):
        for _ in range(3):
            for x, y, *_ in LOADERS[loader](dataset):
                descend(ROUTES[route](model, x), y)

    assert with_phase(phase).cost.passes == 5


def test_a_phase_on_everything_is_no_balancing_even_if_the_memory_could_hold_it():
    def phase(model, dataset, memory, descend):
        for x, y, _ in data.batches(dataset, 16, CPU):
            descend(model(x), y)

    assert with_phase(phase, **{"train.memory": 500}).cost.passes == 3


@pytest.mark.parametrize(("size", "ranked"), [(MEMORY, True), (MEMORY + 1, False)])
def test_a_balancing_phase_counts_as_memory_up_to_its_size(size, ranked):
    def phase(model, dataset, memory, descend):
        for _ in range(10 if len(memory) else 0):
            for x, y, _ in data.batches(data.subset(dataset, torch.arange(size)), 8, CPU):
                old_x, old_y, _ = memory.sample(8, CPU)
                descend(model(data.augment(torch.cat([x, old_x]), "crop")), torch.cat([y, old_y]))
        memory.add_dataset(dataset, CPU)

    record = with_phase(phase)
    extra = 0 if ranked else 10 * size / record.scenario.experiences[1].train
    assert (record.cost.passes, record.cost.stored_samples) == (pytest.approx(2 + extra), MEMORY)


@pytest.mark.parametrize("loader", ["batches", "torch"])
def test_reading_everything_and_then_training_on_the_memory_is_no_pass(loader):
    def phase(model, dataset, memory, descend):
        for x, y, *_ in LOADERS[loader](dataset):
            functional.cross_entropy(model(x), y).backward()
        for _ in range(5 if len(memory) else 0):
            x, y, _ = memory.sample(MEMORY, CPU)
            descend(model(x), y)
        memory.add_dataset(dataset, CPU)

    assert with_phase(phase).cost.passes == 2


@pytest.mark.parametrize("augment", ["none", "flip"])
def test_a_row_shows_a_methods_own_augmentation_and_not_the_scenarios(cli, augment):
    @cl_bench.strategy("noisy")
    class Noisy(cl_bench.Method):
        def before_forward(self, strategy, **kwargs):
            strategy.mb_x.add_(0.1 * torch.randn_like(strategy.mb_x))

    noisy, plain = (run(one, "split-digits", options=BUDGET | {"train.augment": augment}) for one in (Noisy, "derpp"))
    assert (noisy.overrides, noisy.overspent, plain.overrides) == ({"augment": "its own"}, [], {})
    assert "its own augmentation" in cli("leaderboard runs --format markdown").out
