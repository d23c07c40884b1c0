"""A method in one class, and a scorer in one function."""

import collections
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench import data, networks
from cl_bench.plugin.registry import Registry
from support.processes import interrupted
from support.records import numbers, same, weights
from support.runs import context, run
from support.stock import stock_benchmark, stock_strategy

pytestmark = pytest.mark.usefixtures("small_networks")


@cl_bench.strategy("hoarder")
class Hoarder(cl_bench.Method):
    """Carries state of every kind, and lets all of it bear on the loss.

    This paragraph is no part of the summary.
    """

    def setup(self):
        self.teacher = None
        self.memories = {}
        self.counts = collections.defaultdict(int)
        self.probe = torch.nn.Linear(10, 1)
        self.optimizer = torch.optim.Adam(self.probe.parameters())

    def before_backward(self, strategy, **kwargs):
        self.optimizer.zero_grad()
        strategy.loss += self.probe(strategy.mb_output).square().mean()
        for memory in self.memories.values():
            x, _, _ = memory.sample(4, strategy.device)
            weight = float(self.history.sum()) * len(self.labels) * self.counts["experiences"] * self.pair[1].item()
            strategy.loss += 1e-3 * weight * networks.distillation(strategy.model(x), self.teacher(x))

    def after_update(self, strategy, **kwargs):
        self.optimizer.step()

    def after_training_exp(self, strategy, **kwargs):
        self.teacher = networks.frozen_copy(strategy.model)
        self.counts["experiences"] += 1
        self.labels = {*getattr(self, "labels", ()), *data.labels_of(strategy.experience.dataset)}
        self.history, self.pair = np.random.rand(3), (np.float32(1), torch.rand(()))
        self.memories[len(self.memories)] = memory = data.Buffer(5, balanced=True)
        memory.add_dataset(strategy.experience.dataset, strategy.device)


def test_state_of_every_kind_resumes_exactly_with_no_state_dict():
    whole = run(Hoarder, "split-digits", out="whole")
    with interrupted(after=3):
        run(Hoarder, "split-digits")
    resumed = run(Hoarder, "split-digits")
    assert "Resuming after experience 3" in (resumed.folder / "run.log").read_text()
    assert numbers(resumed) == numbers(whole)
    assert same(weights(resumed), weights(whole))
    assert whole.cost.stored_samples == 25


def test_it_is_a_real_avalanche_plugin():
    plugin = Hoarder(Hoarder.Options(), context())
    stock_strategy(plugin.make_model(), [plugin], epochs=1).train(stock_benchmark(2).train_stream)
    assert plugin.counts["experiences"] == 2


def test_state_that_cannot_be_saved_is_named_at_once():
    @cl_bench.strategy("odd")
    class Odd(cl_bench.Method):
        def setup(self):
            self.where = [Path()]

    with pytest.raises(cl_bench.RunError, match=r"Odd.where holds a PosixPath.*_where"):
        run(Odd)


def test_a_module_that_is_made_along_the_way_is_restored():
    @cl_bench.strategy("late")
    class Late(cl_bench.Method):
        def after_training_exp(self, strategy, **kwargs):
            self.extra = getattr(self, "extra", None) or torch.nn.Linear(2, 3)

        def details(self):
            return {"extra": self.extra.weight}

    with interrupted(after=2):
        run(Late, out="again")
    assert run(Late, out="again").details == run(Late).details


def test_a_scorer_gets_what_its_parameters_name_and_only_the_taught_logits():
    class Options(cl_bench.Config):
        factor: float = 1

    @cl_bench.scorer("widths", config=Options)
    def widths(logits, features, config):
        return torch.full((len(features),), config.factor * logits.shape[1])

    result = run("finetune", "open-world-digits", scorers=widths, options={"scorer.widths.factor": 3}).open_set[
        "widths"
    ]
    assert [exam.threshold for exam in result.by_experience] == [6, 12, 18, 24, 30]
    with pytest.raises(TypeError, match="cannot be given labels"):
        cl_bench.scorer("cheat")(lambda labels: labels)


SOURCE = """
import lazy_loader

import cl_bench
from cl_bench_baselines.replay import Replay

torch = lazy_loader.load("torch")


@cl_bench.strategy("mine")
class Mine(Replay):
    '''My own replay.'''


@cl_bench.scorer("energy")
def energy(logits):
    return -torch.logsumexp(logits, 1)
"""


def test_a_file_provides_what_it_decorates_and_not_what_it_imports():
    Path("mine.py").write_text(SOURCE)
    specs = Registry([Path("mine.py")]).plugins[-1].specs
    assert [(spec.name, spec.summary) for spec in specs] == [("mine", "My own replay"), ("energy", "")]


def test_listing_it_wakes_no_lazy_torch():
    Path("mine.py").write_text(SOURCE)
    code = "import sys, cl_bench.cli as c; c.invoke(['list', '--plugin', 'mine.py']); print('torch.nn' in sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "My own replay" in output
    assert output.endswith("False\n")
