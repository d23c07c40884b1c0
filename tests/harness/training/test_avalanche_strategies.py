"""Avalanche's own strategies, benchmarks and data sets, unchanged."""

import functools
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from avalanche.benchmarks import nc_benchmark
from avalanche.benchmarks.utils import as_classification_dataset
from avalanche.training import DER, Naive, Replay
from avalanche.training.plugins import LwFPlugin
from torch.utils.data import Dataset

import cl_bench
from cl_bench.io import lazy_images
from cl_bench.plugin import stock
from support.runs import own, run
from support.samples import digits

pytestmark = [pytest.mark.usefixtures("small_networks"), pytest.mark.filterwarnings("ignore")]
NEEDED = {
    "LwF": {"alpha": 1, "temperature": 2},
    "AGEM": {"patterns_per_exp": 20},
    "EWC": {"ewc_lambda": 1},
    "LFL": {"lambda_e": 0.1},
    "MIR": {"subsample": 20},
    "ICaRL": {"fixed_memory": True},
}
REFUSED = {*stock.CANNOT_RUN, "BiC", "GEM", "SynapticIntelligence"}
REQUIRED_BY_THE_REFUSED = {"GEM": {"patterns_per_exp": 20}, "SynapticIntelligence": {"si_lambda": 1}}
QUICK = ("DER", "ER_ACE", "Replay", "LwF", "EWC", "ICaRL", "MER")


def stock_run(name, **rest):
    options = {f"strategy.{key}": value for key, value in (NEEDED | REQUIRED_BY_THE_REFUSED).get(name, {}).items()}
    options["scenario.task_labels"] = name == "LaMAML"
    return run(f"avalanche:{name}", "split-digits", options={"train.memory": 100, **options}, **rest)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in QUICK else [pytest.mark.slow]) for n in stock.shipped_classes()]
)
def test_each_that_avalanche_ships_learns_or_is_refused_as_the_docs_say(name):
    page = (Path(__file__).parents[3] / "docs/avalanche.md").read_text()
    runs, refused = page.split("| Cannot run |")
    assert f"`{name}`" in (refused if name in REFUSED else runs)
    if name in REFUSED:
        with pytest.raises(cl_bench.IncompatibleError, match="cannot be"):
            stock_run(name)
        return
    record, test = stock_run(name), digits(test=100).test
    assert record.accuracy_matrix[0][0] > 0.8 or (name, record.cost.steps) == ("CoPE", 5)
    assert bool(record.overspent) == (name in ("Cumulative", "ICaRL"))
    if name not in ("CoPE", "LaMAML"):
        labels = [int(one.label) for one in cl_bench.load(record.folder).predict(test.x)]
        assert np.mean(labels == test.y) == pytest.approx(record.metrics.pooled_accuracy)


@pytest.mark.slow
def test_it_gets_the_budget_and_a_row_and_its_samples_are_counted(cli):
    command = "run --strategy avalanche:DER --scenario split-digits --preset smoke --json --set strategy.mem_size=60"
    record = json.loads(cli(command).out)
    assert (record["cost"]["stored_samples"], record["cost"]["passes"], record["overrides"]) == (60, 2, {})
    same = run(functools.partial(DER, mem_size=60), "split-digits")
    assert (same.config_hash, same.folder.parent.name) == (record["config_hash"], "avalanche-DER")
    assert stock_run("Replay").cost.stored_samples == 100
    assert run(functools.partial(Replay, mem_size=200), "split-digits", options={"train.memory": 100}).overspent
    assert cli("report", same.folder).code == 0
    assert "avalanche:DER" in cli("leaderboard runs").out
    tuned = cli("tune --strategy avalanche:DER --scenario split-digits --preset smoke --grid strategy.alpha=0.1,0.5")
    assert tuned.code == 0, tuned.err
    swept = cli("sweep --config sweep.toml --scenario split-digits --preset smoke --seeds 1")
    assert "avalanche:DER-tuned" in swept.out, swept.err


class Twice(Naive):
    def training_epoch(self, **kwargs):
        super().training_epoch(**kwargs)
        super().training_epoch(**kwargs)


def test_a_class_of_ones_own_keeps_its_loop_and_a_partial_its_objects():
    assert run(Twice, "split-digits").cost.passes == 4
    plain, distilled = (run(functools.partial(Naive, plugins=p), "split-digits") for p in ([], [LwFPlugin(alpha=5)]))
    assert plain.accuracy_matrix != distilled.accuracy_matrix
    with pytest.raises(cl_bench.UsageError, match=r"train\.epochs"):
        run(functools.partial(Naive, train_epochs=9), "split-digits")


def test_replay_gets_the_batches_that_avalanche_would_draw(monkeypatch):
    from cl_bench.training import stock_template

    seen = []

    class Checked(stock_template.GatheredReplay):
        def __iter__(self):
            with torch.random.fork_rng():
                theirs = list(self._loader._get_loader().batch_sampler)
            whole = torch.utils.data.ConcatDataset(self._loader.datasets)
            for rows, batch in zip(theirs, list(super().__iter__()), strict=True):
                seen.append(all(map(torch.equal, batch, torch.utils.data.default_collate([whole[i] for i in rows]))))
                yield batch

    monkeypatch.setattr(stock_template, "GatheredReplay", Checked)
    stock_run("Replay")
    assert set(seen) == {True}


class Digits(Dataset):
    def __init__(self, split, transform=lambda x: x):
        samples = getattr(digits(), split)
        self.x, self.targets, self.transform = torch.from_numpy(samples.x) / 255, samples.y.tolist(), transform

    def __len__(self):
        return len(self.targets)

    def __getitem__(self, row):
        return self.transform(self.x[row]), self.targets[row]


def normalised(x):
    return (x - 0.3) / 0.4


def noisy(x):
    return normalised(x) + 0.1 * torch.randn_like(x)


def benchmark(train=normalised, seed=0):
    parts = (as_classification_dataset(Digits(split)) for split in ("train", "test"))
    return nc_benchmark(*parts, 5, task_labels=False, seed=seed, train_transform=train, eval_transform=normalised)


class Watch(cl_bench.Method):
    seen = None

    def before_training_iteration(self, strategy, **kwargs):
        Watch.seen += strategy.mb_x.flatten(1).tolist()


WATCH = cl_bench.strategy("watch")(Watch)


@pytest.mark.parametrize("transform", [normalised, noisy])
def test_a_benchmark_is_trained_on_with_its_own_transforms(transform):
    Watch.seen = []
    record = run(WATCH, benchmark(transform), options={"train.epochs": 2})
    rows = {tuple(row) for row in Watch.seen}
    assert len(rows) == sum(one.train for one in record.scenario.experiences) * (2 if transform is noisy else 1)
    assert np.min(Watch.seen) == pytest.approx(-0.75, abs=0.6 if transform is noisy else 1e-6)
    assert (record.cost.passes, record.overrides) == (2, {})


@pytest.mark.slow
def test_equal_benchmarks_share_a_table_whether_or_not_they_are_held_in_memory(monkeypatch):
    options = {"train.epochs": 5, "train.memory": 100, "train.batch_size": 16}
    first, *others = (run("replay", one, options=options) for one in (benchmark(), benchmark(noisy), benchmark(seed=1)))
    monkeypatch.setattr(lazy_images, "LARGE", 1000)
    lazy = run("replay", benchmark(), options=options, out="other")
    assert (lazy.config_hash, lazy.accuracy_matrix) == (first.config_hash, first.accuracy_matrix)
    assert len({one.scenario.fingerprint for one in (first, *others)}) == 3
    assert (first.metrics.final_accuracy > 0.7, first.cost.stored_samples) == (True, 100)
    assert run(Replay, benchmark(noisy), options=options).cost.stored_samples == 100


@pytest.mark.slow
@pytest.mark.parametrize(
    ("transform", "medium"), [(lambda x: x, "image"), (noisy, "tensor"), (torch.flatten, "vector")]
)
def test_a_torch_dataset_is_own_data(transform, medium):
    train, test = Digits("train", transform), Digits("test", transform)
    record = own((train, test), "ncm")
    assert (record.scenario.medium, record.scenario.experiences[0].test) == (medium, len(test))
    assert cl_bench.evaluate(record.folder, test)["accuracy"] == record.saved_accuracy > 0.9
    assert cl_bench.learn(own(train, "ncm").folder, test, quiet=True).incoming.accuracy > 0.9
    assert own((train, test), "ncm", out="other").config_hash == record.config_hash


def test_specs_of_every_kind_are_plugins():
    backbone = cl_bench.Backbone(name="flat", summary="", build=lambda *_: (torch.nn.Flatten(), 64))
    data = cl_bench.Dataset(name="few", summary="", fetch=lambda _: digits(train=200), embedded=True)
    settings = {"data": "few", "options": {"train.backbone": "flat"}, "plugins": [backbone, data, WATCH]}
    Watch.seen = []
    record = run("watch", "split", **settings)
    assert cl_bench.load(record.folder, plugins=settings["plugins"]).classes == list("0123456789")
