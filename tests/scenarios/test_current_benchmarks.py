"""CIFAR-100's protocols, and the folders of ImageNet-R and CUB, on small made-up data."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cl_bench
from cl_bench.planning.plan import Request, resolve
from cl_bench.training.job import prepare
from support.runs import run, toy
from support.samples import write_cub


def job(scenario, preset="standard", seed=0, **options):
    return prepare(resolve(Request(strategy="replay", scenario=scenario, preset=preset, seed=seed, options=options)))


@pytest.fixture
def hundred():
    Path("data").mkdir()
    x, y = np.random.default_rng(0).integers(0, 256, (500, 8, 8, 3), dtype=np.uint8), np.arange(500) % 100
    np.savez("data/cifar100.npz", x_train=x[:400], y_train=y[:400], x_test=x[400:], y_test=y[400:])


def test_cifar100_has_ten_steps_in_the_fields_order(hundred):
    experiences = job("split-cifar100").scenario.experiences
    assert [len(experience.labels) for experience in experiences] == [10] * 10
    assert {68, 56, 78, 8, 23} <= set(experiences[0].labels)


@pytest.mark.parametrize("more", [{}, {"scenario.experiences": 6}])
def test_fifty_base_classes_are_followed_by_five_steps_of_ten(hundred, more):
    experiences = job("split-cifar100", **{"scenario.base_classes": 50}, **more).scenario.experiences
    assert [len(experience.labels) for experience in experiences] == [50, 10, 10, 10, 10, 10]


def test_the_paper_preset_is_pycils(hundred):
    train = job("split-cifar100", "paper").train
    assert (train.backbone, train.epochs, train.batch_size, train.memory) == ("resnet32", 170, 128, 2000)
    assert (train.optimizer, train.lr, train.momentum, train.weight_decay) == ("sgd", 0.1, 0.9, 2e-4)


def test_too_many_base_classes_are_refused(refused):
    assert "does not fit" in refused("run --strategy replay --scenario split-digits --set scenario.base_classes=10")


def test_with_an_order_for_each_seed_the_seeds_still_form_one_row(cli):
    options = {"scenario.order_seed": "run", "train.backbone": "mlp-2x100"}
    first, second = (run("finetune", "split-digits", seed=seed, options=options) for seed in (0, 1))
    assert first.scenario.experiences != second.scenario.experiences
    assert first.config_hash == second.config_hash
    run("finetune", "split-digits", options=options | {"scenario.order_seed": 0})
    tables = json.loads(cli("leaderboard runs --format json").out)
    assert sorted(row["seeds"] for table in tables for row in table["rows"]) == [[0], [0, 1]]


@pytest.mark.parametrize("strategy", ["replay", "icarl", "derpp"])
def test_a_memory_by_class_grows_with_the_classes(strategy, small_networks):
    record = run(strategy, "split-digits", options={"train.memory_per_class": 3})
    assert (record.cost.stored_samples, record.cost.stored_per_class, record.overspent) == (30, 3, [])


def test_spending_the_later_classes_memory_early_is_over_budget(small_networks):
    class Early(cl_bench.Method):
        stored_samples = 7

    strategy = toy(lambda context: Early(None, context).learner())
    with pytest.warns(UserWarning, match="3.5 samples a class"):
        run(strategy, "split-digits", options={"train.memory_per_class": 3})


@pytest.mark.parametrize("place", ["cub", "cub/CUB_200_2011", "CUB_200_2011"])
def test_cub_keeps_the_split_of_its_authors(place):
    write_cub(Path("data", place))
    scenario = job("split-cub", "smoke").scenario
    assert [(len(e.labels), e.train + e.validation, e.test) for e in scenario.experiences] == [(20, 80, 40)] * 2
    assert scenario.classes[:2] == ["001.Bird_0", "002.Bird_1"]


def test_imagenet_r_is_a_folder_of_classes_with_a_readme_and_can_be_learned():
    shutil.copytree(write_cub(Path("birds")) / "images", "data/imagenet-r")
    Path("data/imagenet-r/README.txt").write_text("n01443537 goldfish")
    assert run("ncm", "split-imagenet-r", options={"scenario.image_size": 4}).metrics.final_accuracy > 0.9


def test_a_missing_folder_or_another_layout_says_what_to_do(refused):
    assert "Get it from https://github.com/hendrycks" in refused("run --strategy ncm --scenario split-imagenet-r")
    (write_cub(Path("data/cub"), 2) / "images.txt").unlink()
    assert "Unpack CUB_200_2011.tgz" in refused("run --strategy ncm --scenario split-cub")
