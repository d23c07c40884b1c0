"""Methods that add layers as they go."""

import pytest
import torch
from torch import nn

import cl_bench
from cl_bench import data, networks
from support.processes import interrupted
from support.records import same, weights
from support.runs import run
from support.samples import digits


class Columns(nn.Module):
    def __init__(self):
        super().__init__()
        self.columns, self.old_heads, self.head = nn.ModuleList(), nn.ModuleList(), None

    def embed(self, x):
        return torch.cat([column(x) for column in self.columns], 1)

    def forward(self, x):
        return self.head(self.embed(x))


class Column(nn.Module):
    """No fresh model has one."""

    def __init__(self, width):
        super().__init__()
        self.layer, self.activation, self.gain = nn.Linear(64, width), nn.functional.relu, 1 + width / 100

    def forward(self, x):
        return self.gain * self.activation(self.layer(x.flatten(1)))


@cl_bench.strategy("columns")
class Expand(cl_bench.Method):
    """A new column for each experience, whose width depends on the data, and a new head over all of them."""

    def setup(self):
        self.memory, self.teacher, self.rates = data.Buffer(self.context.train.memory), None, []

    def make_model(self):
        return Columns()

    def before_training_exp(self, strategy, **kwargs):
        model = strategy.model
        if model.head is not None:
            self.teacher = networks.frozen_copy(model)
            model.old_heads.append(model.head)
        model.requires_grad_(False).columns.append(Column(20 + len(strategy.experience.dataset) % 7))
        model.head = nn.Linear(sum(column.layer.out_features for column in model.columns), self.context.labels)
        self.add_to_optimizer(strategy)

    def add_to_optimizer(self, strategy):
        pass

    def before_training_iteration(self, strategy, **kwargs):
        if len(self.memory):
            data.join_replay(strategy, *self.memory.sample(64, strategy.device)[:2])

    def after_update(self, strategy, **kwargs):
        bias = strategy.model.head.bias
        self.rates += [g["lr"] for g in strategy.optimizer.param_groups if any(p is bias for p in g["params"])]

    def after_training_exp(self, strategy, **kwargs):
        self.memory.add_dataset(strategy.experience.dataset, strategy.device)

    def details(self):
        return {"rates": self.rates}


@cl_bench.strategy("grouped-columns")
class ExpandInGroups(Expand):
    def add_to_optimizer(self, strategy):
        strategy.optimizer.add_param_group({"params": strategy.model.head.parameters(), "lr": 0.01})


@pytest.mark.parametrize(("method", "peak"), [(Expand, 0.003), (ExpandInGroups, 0.01)])
def test_layers_that_a_plugin_adds_are_trained_on_the_schedule_and_resume_and_load(method, peak):
    settings = {"options": {"train.epochs": 30}, "scorers": "msp"}
    record = run(method, "split-digits", **settings)
    assert record.metrics.final_accuracy > 0.7
    rates = record.details["rates"]
    assert (len(rates), max(rates), rates[-1] < peak / 10) == (record.cost.steps, pytest.approx(peak, rel=0.05), True)

    with interrupted(after=3):
        run(method, "split-digits", out="again", **settings)
    assert same(weights(run(method, "split-digits", out="again", **settings)), weights(record))

    test = digits(test=100).test
    answers = cl_bench.load(record.folder, plugins=method).predict(test.x)
    assert ([int(answer.label) for answer in answers] == test.y).mean() == record.metrics.pooled_accuracy


def test_a_growing_method_passes_the_conformance_kit():
    @cl_bench.strategy("deeper")
    class Deeper(cl_bench.Method):
        def before_training_exp(self, strategy, **kwargs):
            model = strategy.model
            model.old = nn.ModuleList([*getattr(model, "old", ()), model.head])
            model.head = nn.Sequential(nn.Linear(400, 16), nn.ReLU(), nn.Linear(16, self.context.labels))

    assert {finding.status for finding in cl_bench.check(Deeper)} == {"ok"}


def test_a_trainable_parameter_that_no_optimizer_holds_is_an_error():
    @cl_bench.strategy("forgetful")
    class Forgetful(cl_bench.Method):
        def learner(self):
            model = self.make_model()
            optimizer = torch.optim.SGD(model.body.parameters(), 0.1)

            def step(x, y, task):
                nn.functional.cross_entropy(model(x), y).backward()
                optimizer.step()
                model.zero_grad()

            return cl_bench.Learner(model=model, step=step)

    with pytest.raises(cl_bench.RunError, match=r"No optimizer holds 2 trainable .* head\.weight"):
        run(Forgetful, "split-digits")
