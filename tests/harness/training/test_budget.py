"""Each way of overspending, by the least amount, costs a run its rank. What the rules allow does not."""

import json

import pytest
import torch
from avalanche.training.plugins import ReplayPlugin
from torch.nn import functional
from torch.utils.data import DataLoader
from torch.utils.flop_counter import FlopCounterMode

import cl_bench
from cl_bench.checks.conformance import examine
from cl_bench.data import Buffer, batches, tensor_dataset
from cl_bench.training.budget.flops import FlopMeter
from support.runs import CPU, Stateless, run, toy

pytestmark = pytest.mark.usefixtures("small_networks")

MEMORY = 20
BUDGET = {"train.epochs": 2, "train.memory": MEMORY, "scenario.experiences": 3}


def everything(strategy):
    dataset = strategy.experience.dataset
    return next(batches(dataset, len(dataset), CPU))


def some(strategy, n):
    return [part[:n].clone() for part in everything(strategy)]


def descend(strategy, x, y):
    strategy.optimizer.zero_grad()
    functional.cross_entropy(strategy.model(x), y).backward()
    strategy.optimizer.step()


class Once(Stateless):
    """Acts in the second experience alone."""

    def acts(self, strategy):
        return strategy.clock.train_exp_counter == 1


class OneMoreEpoch(Once):
    def before_training_exp(self, strategy, **kwargs):
        strategy.train_epochs = 2 + self.acts(strategy)


class OneMoreSample(Once):
    def after_train_dataset_adaptation(self, strategy, **kwargs):
        if self.acts(strategy):
            strategy.adapted_dataset = strategy.adapted_dataset.concat(strategy.adapted_dataset.subset([0]))


class OneMoreDisguisedSample(Stateless):
    def after_train_dataset_adaptation(self, strategy, **kwargs):
        x, y, task = (torch.cat([part, part[:1]]) for part in everything(strategy))
        strategy.adapted_dataset = tensor_dataset(x + 1e-3 * torch.rand_like(x), y, task)


class ItsOwnLoader(Once):
    def before_training_exp(self, strategy, **kwargs):
        if self.acts(strategy):
            strategy.dataloader = [*strategy.dataloader, some(strategy, 2)]


class CallsTheLoop(Once):
    def after_training_exp(self, strategy, **kwargs):
        if self.acts(strategy):
            strategy.training_epoch()


class ItsOwnStep(Once):
    def after_training_exp(self, strategy, **kwargs):
        if self.acts(strategy):
            descend(strategy, *next(batches(strategy.experience.dataset, MEMORY + 1, CPU))[:2])


class ItsOwnStepThroughTorch(Once):
    def before_training_exp(self, strategy, **kwargs):
        if self.acts(strategy):
            descend(strategy, *next(iter(DataLoader(strategy.experience.dataset, MEMORY + 1)))[:2])


class ASecondBatchInAStep(Once):
    def before_backward(self, strategy, **kwargs):
        if self.acts(strategy) and not strategy.clock.train_exp_iterations:
            x, y, _ = next(batches(strategy.experience.dataset, 2, CPU))
            strategy.loss += functional.cross_entropy(strategy.model(x), y)


class Honest(Stateless):
    """It fills its memory, passes over the data to fit something, and then trains on the memory."""

    def __init__(self):
        super().__init__()
        self.memory = Buffer(MEMORY)

    def after_training_exp(self, strategy, **kwargs):
        for x, y, _ in batches(strategy.experience.dataset, 16, CPU):
            functional.cross_entropy(strategy.model(x), y).backward()
        self.memory.add_dataset(strategy.experience.dataset, CPU)
        for _ in range(3):
            descend(strategy, *self.memory.sample(MEMORY, CPU)[:2])

    def state_dict(self):
        return self.memory.state_dict()

    def load_state_dict(self, state):
        self.memory.load_state_dict(state)


class OneMoreStored(Honest):
    stored_samples = 0

    def __init__(self):
        super().__init__()
        self.memory = Buffer(MEMORY + 1)


class TwoBuffers(Honest):
    def before_training_exp(self, strategy, **kwargs):
        self.hidden = (lambda buffer: lambda: buffer)(Buffer(1))
        self.hidden().add(*some(strategy, 1))


class ForOneStep(Once):
    def before_forward(self, strategy, **kwargs):
        self.memory = Buffer(MEMORY + 1)
        if self.acts(strategy) and strategy.clock.train_exp_iterations == 1:
            self.memory.add(*everything(strategy))


class DeclaredForOneStep(Once):
    def before_forward(self, strategy, **kwargs):
        self.stored_samples = MEMORY + (self.acts(strategy) and strategy.clock.train_exp_iterations == 1)


class InAListForOneExperience(Once):
    def after_training_exp(self, strategy, **kwargs):
        self.kept = [x.half() for x in some(strategy, MEMORY + 1)[0]] if self.acts(strategy) else []


class InADataset(Stateless):
    def after_training_exp(self, strategy, **kwargs):
        self.kept = strategy.experience.dataset.subset(range(MEMORY + 1))


class InTheModel(Stateless):
    def after_training_exp(self, strategy, **kwargs):
        strategy.model.register_buffer("kept", some(strategy, MEMORY + 1)[0], persistent=False)


PASSES = [OneMoreEpoch, OneMoreSample, OneMoreDisguisedSample, ItsOwnLoader, CallsTheLoop, ItsOwnStep]
PASSES += [ItsOwnStepThroughTorch, ASecondBatchInAStep]
STORES = [OneMoreStored, TwoBuffers, ForOneStep, DeclaredForOneStep, InAListForOneExperience, InADataset, InTheModel]


def using(plugin):
    return toy(lambda context: cl_bench.Learner(model=context.backbone(), plugins=[plugin()]))


def row_of(cli):
    (board,) = json.loads(cli("leaderboard runs --format json").out)
    return board["rows"][0]


@pytest.mark.parametrize("plugin", PASSES + STORES)
def test_a_plugin_that_overspends_is_not_ranked(plugin, cli):
    with pytest.warns(UserWarning, match="will not be ranked"):
        cost = run(using(plugin), "split-digits", options=BUDGET).cost
    assert cost.stored_samples == (0 if plugin in PASSES else MEMORY + 1)
    row = row_of(cli)
    assert row["rank"] is None
    assert ("train.epochs is 2" if plugin in PASSES else "train.memory is 20") in row["reason"]


class OnNoisyCopies(Stateless):
    epochs = 0

    def before_training_exp(self, strategy, **kwargs):
        x, y, _ = (torch.cat(part) for part in zip(*batches(strategy.experience.dataset, 50, CPU), strict=True))
        for _ in range(20):
            descend(strategy, x + 0.01 * torch.randn_like(x), y)
        strategy.train_epochs = self.epochs


class AlsoOnNoisyCopies(OnNoisyCopies):
    epochs = 2


class WithoutAnOptimizer(Stateless):
    def before_training_exp(self, strategy, **kwargs):
        next(strategy.model.parameters()).data += 0.01
        strategy.train_epochs = 0


@pytest.mark.parametrize("plugin", [OnNoisyCopies, AlsoOnNoisyCopies, WithoutAnOptimizer])
def test_weights_that_change_while_no_pass_is_counted_make_the_passes_unknown(plugin, cli):
    with pytest.warns(UserWarning, match="passes are unknown"):
        assert run(using(plugin), "split-digits", options=BUDGET).cost.passes is None
    assert row_of(cli)["rank"] is None


@pytest.mark.parametrize("strategy", ["icarl", "wa", "gdumb"])
def test_a_memory_that_cannot_hold_one_of_each_class_is_refused(strategy, refused):
    assert "one sample of each" in refused(f"run --strategy {strategy} --scenario split-digits --set train.memory=4")


def test_on_domains_a_sample_of_the_current_one_is_told_from_replay():
    with pytest.warns(UserWarning, match="will not be ranked"):
        record = run(using(OneMoreSample), options={"scenario.order": "digits,inverted"})
    assert record.cost.passes == pytest.approx(2 + 2 / record.scenario.experiences[1].train)


@pytest.mark.parametrize("scenario", ["split-digits", "digits-domains"])
@pytest.mark.parametrize("plugin", [Honest, lambda: ReplayPlugin(MEMORY)], ids=["own", "stock"])
def test_an_honest_plugin_is_ranked(plugin, scenario, cli):
    cost = run(using(plugin), scenario, options={"train.memory": MEMORY}).cost
    assert (cost.passes, cost.stored_samples, row_of(cli)["rank"]) == (2, MEMORY, 1)


@pytest.mark.parametrize("plugin", [OneMoreSample, OneMoreStored, OnNoisyCopies])
def test_plugin_check_fails_it(plugin):
    findings = {finding.check: finding.status for finding in examine(using(plugin), options={"train.memory": MEMORY})}
    assert findings["keeps to the budget"] == "FAIL"


def test_the_coreset_of_vcl_is_held_to_the_memory():
    options = BUDGET | {"strategy.coreset": "random", "strategy.coreset_size": 7, "strategy.coreset_steps": 1}
    with pytest.warns(UserWarning, match="it stored 21 samples"):
        run("vcl", "split-digits", options=options)


def test_joint_counts_all_the_data_that_it_keeps(cli):
    record = run("joint", "split-digits")
    kept = sum(experience.train for experience in record.scenario.experiences)
    assert (record.cost.passes, row_of(cli)["stored_samples"]["mean"]) == (2, kept)


def test_the_flops_of_an_mlp_are_those_worked_by_hand_and_replay_adds_to_them():
    options = {"train.backbone": "mlp-2x100", "train.epochs": 3}
    record = run("finetune", "open-world-digits", options=options)
    sizes = [experience.train for experience in record.scenario.experiences]
    each = 2 * (2 * 64 * 100 + 3 * 100 * 100 + 3 * 100 * 10)  # the first layer needs no gradient for its input
    assert record.cost.train_flops == 3 * sum(sizes) * each
    assert run("replay", "split-digits", options=options).cost.train_flops == 3 * (2 * sum(sizes) - sizes[0]) * each


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("kind", [torch.nn.Conv2d, torch.nn.ConvTranspose2d])
def test_the_backward_pass_of_a_convolution_costs_twice_the_forward(kind, groups):
    layer, x, meter = kind(4, 6, 3, 2, groups=groups), torch.rand(2, 4, 9, 9, requires_grad=True), FlopMeter()
    with FlopCounterMode(display=False) as forward:
        layer(x)
    with meter.counting(True):
        layer(x).sum().backward()
    assert meter.total == 3 * forward.get_total_flops()
