"""From real runs to their tables: who shares one, and what is said of each row."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import cl_bench
from cl_bench.data import Experience, Samples, Sources, Stream
from support.runs import Stateless, run, toy
from support.samples import write_named_datasets

pytestmark = pytest.mark.usefixtures("small_networks")


@pytest.fixture
def tables(cli):
    return lambda: json.loads(cli("leaderboard runs --format json").out)


def rewrite(name, change):
    with np.load(f"data/{name}.npz") as file:
        arrays = dict(file)
    np.savez(f"data/{name}.npz", **arrays | change(arrays))


def shuffled(arrays):
    return {key: value[np.random.default_rng(1).permutation(len(value))] for key, value in arrays.items()}


def test_cifar_is_put_in_canonical_order_and_other_sets_keep_theirs():
    write_named_datasets(Path("data"))
    keys = [hashlib.sha256(x.transpose(1, 2, 0).tobytes()).hexdigest() for x in Sources().load("cifar10").test.x]
    assert keys == sorted(keys)
    assert Sources().load("mnist").train.y[:3].tolist() == [0, 1, 2]


def test_the_shared_copies_of_cifar_are_in_that_order_already(real_data):
    with np.load(real_data / "cifar100.npz") as file:
        if len(file["y_test"]) == 10_000:
            pytest.skip("The whole of CIFAR-100 may come in any order.")
        assert np.array_equal(Sources(real_data).load("cifar100").test.x.transpose(0, 2, 3, 1), file["x_test"])


def test_split_cifar10_has_one_fingerprint_in_any_order_of_the_file():
    write_named_datasets(Path("data"))
    options = {"scenario.train_size": 150, "scenario.test_size": 50, "scenario.experiences": 2, "train.epochs": 1}
    first = run("finetune", "split-cifar10", options=options)
    rewrite("cifar10", shuffled)
    assert run("finetune", "split-cifar10", options=options).folder == first.folder


def test_another_copy_of_a_source_of_unknowns_costs_only_that_sources_figures(tables):
    write_named_datasets(Path("data"))
    rewrite("kmnist", lambda arrays: {key: arrays[key][:0] for key in ("x_train", "y_train")})
    options = {"scenario.experiences": 2, "train.epochs": 1}
    first = run("finetune", "open-world-mnist", options=options, scorers="msp")
    write_named_datasets(Path("data"))  # in which KMNIST has a training split
    for name in ("cifar10", "cifar100"):
        rewrite(name, shuffled)
    rewrite("svhn", lambda arrays: {"x_test": 255 - arrays["x_test"]})
    run("replay", "open-world-mnist", options=options, scorers="msp")
    (table,) = tables()
    assert table["unknowns"] == ["cifar10", "cifar100", "fashion-mnist", "kmnist"]
    assert "same samples of svhn" in table["notes"][0]
    expected = np.mean([first.open_set["msp"].by_source[name].auroc for name in table["unknowns"]])
    row = next(row for row in table["rows"] if row["strategy"] == "finetune")
    assert row["auroc"]["mean"] == pytest.approx(expected)


def test_a_twin_and_options_spelled_out_at_their_defaults_share_a_table_and_a_row(tables):
    spelled = {"scenario.experiences": 5, "scenario.class_order": "0,1,2,3,4,5,6,7,8,9", "train.lr": "3e-3"}
    run("finetune", "split-digits")
    run("finetune", "split-digits", seed=1, options=spelled | {"strategy.lr": 0.003, "strategy.schedule": "one-cycle"})
    run("replay", "open-world-digits")
    (table,) = tables()
    assert {row["name"]: row["seeds"] for row in table["rows"]} == {"finetune": [0, 1], "replay": [0]}
    run("finetune", "split-digits", options={"scenario.task_labels": True})
    assert len(tables()) == 2


def test_a_model_that_knows_only_the_last_pair_of_ten_classes_scores_a_fifth():
    class LastPair(nn.Module):
        def forward(self, x):
            return x * (torch.arange(10) >= 8) + 0.5 * (torch.arange(10) == 8)

    def build(config, sources):
        y = np.repeat(np.arange(10), [10] * 9 + [110])
        samples = Samples(np.eye(10, dtype=np.float32)[y], y)
        parts = [samples.of_classes(labels) for labels in (range(6), (6, 7), (8, 9))]
        return Stream([Experience(str(i), part, part) for i, part in enumerate(parts)], list("0123456789"))

    strategy = toy(lambda context: cl_bench.Learner(model=LastPair(), step=lambda x, y, task: None))
    record = run(strategy, cl_bench.Scenario(name="uneven", summary="", build=build))
    assert record.accuracy_matrix[-1] == [0, 0, 1]
    metrics = record.metrics
    assert (metrics.final_accuracy, metrics.balanced_accuracy, metrics.pooled_accuracy) == pytest.approx(
        (0.2, 0.2, 0.6)
    )
    assert metrics.average_incremental_accuracy == pytest.approx((1 / 6 + 1 / 8 + 0.2) / 3)


class Fragile(Stateless):
    """Spoils the loss, or only the weights, or crashes on them, by the seed."""

    def __init__(self, seed):
        super().__init__()
        self.seed = seed

    def before_backward(self, strategy, **kwargs):
        strategy.loss += torch.nan if self.seed == 1 else 0

    def after_training_exp(self, strategy, **kwargs):
        if self.seed > 1:
            strategy.model.head.weight.data.fill_(torch.nan)
        if self.seed > 2:
            raise ValueError("no fit")


def test_a_row_with_a_seed_that_diverged_says_so_and_is_not_ranked(tables, monkeypatch, cli):
    strategy = toy(
        lambda context: cl_bench.Learner(model=context.backbone(), plugins=[Fragile(int(os.environ["SEED"]))])
    )
    for seed in (1, 2, 3):
        monkeypatch.setenv("SEED", str(seed))
        with pytest.raises(cl_bench.RunError, match="NaN"):
            run(strategy, "open-world-digits", seed=seed)
    assert cli("leaderboard runs --format html").code == 0
    monkeypatch.setenv("SEED", "0")
    run(strategy, "open-world-digits")
    run("finetune", "open-world-digits")
    sound, fragile = tables()[0]["rows"]
    assert (sound["rank"], fragile["rank"], fragile["diverged"], fragile["n"]) == (1, None, [1, 2, 3], 1)
    assert "toy is not ranked: 3 of its 4 seeds diverged" in " ".join(cli("leaderboard runs").out.split())
