import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from avalanche.training.plugins import LwFPlugin

import cl_bench
from cl_bench.checks.conformance import examine
from cl_bench.data import Experience, Stream, batches
from cl_bench.plugin.registry import KINDS, Registry
from support.runs import CPU, ON_A_VIT, Stateless, toy
from support.samples import (
    machines,
    queries,
    saved,
    word_encoder,
    write_cub,
    write_esc10,
    write_flowers,
    write_named_datasets,
    write_pacs,
    write_spoken_digits,
)

BUILT_IN = [
    entry.spec.name
    for kind in KINDS.values()
    for entry in Registry().entries(kind)
    if entry.plugin.distribution == "cl-bench"
    and entry.spec.name not in ("timm", "unnormalized", "sentences", *ON_A_VIT)  # these need weights
]
SMALL = {
    "analytic": {"strategy.features": 140},
    "ewc": {"strategy.fisher_samples": 20},
    "patch-lda": {"strategy.filters": 8},
    "gdumb": {"strategy.epochs": 2},
}


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_named_datasets(folder, train=100)
    write_spoken_digits(folder / "fsdd", ["george", "yweweler"], takes=2)
    write_spoken_digits(folder / "audiomnist", ["01", "05"], takes=2)
    write_flowers(folder / "flowers")
    write_cub(folder / "cub")
    (folder / "clinc150").mkdir()
    for seed, split in enumerate(("train", "test")):
        saved(queries([f"intent{i}x" for i in range(30)], 12, seed), folder / f"clinc150/{split}.csv")
    saved(queries(["other"], 30), folder / "clinc150-out-of-scope.csv")
    shutil.copytree(folder / "cub/images", folder / "imagenet-r")
    write_pacs(folder / "pacs")
    write_esc10(folder / "esc10")
    for name in ("electricity", "weather"):
        saved(machines(), folder / f"{name}.csv")
    return folder


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.slow
def test_every_built_in_passes(name, data_dir, monkeypatch, small_networks):
    monkeypatch.setenv("XDG_CACHE_HOME", str(data_dir))
    monkeypatch.setattr("cl_bench.data.sources.check_content", lambda *_: None)  # as these files are made up
    if name.startswith("clinc150"):  # a data set of text is read with the default encoder
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    settings = word_encoder() if name.endswith("-clinc150") else {"options": {}}
    settings["options"] |= SMALL.get(name, {}) | {"train.epochs": 1}
    findings = cl_bench.check(name, data_dir=data_dir, **settings)
    assert {finding.status for finding in findings} == {"ok"}


class Crashes(Stateless):
    def before_backward(self, strategy, **kwargs):
        strategy.lose += 1


class Unseeded(Stateless):
    def before_backward(self, strategy, **kwargs):
        strategy.loss *= 1 + random.SystemRandom().random()


class Forgetful(Stateless):
    done = 0

    def before_backward(self, strategy, **kwargs):
        strategy.loss += self.done * strategy.mb_output.square().mean()

    def after_training_exp(self, strategy, **kwargs):
        self.done += 1


class Hoards(Stateless):
    stored_samples = 2

    def after_training_exp(self, strategy, **kwargs):
        self.kept = next(batches(strategy.experience.dataset, 5, CPU))[0].flatten(1).numpy()


class Adapts(Stateless):
    def after_eval(self, strategy, **kwargs):
        strategy.model.body[1][0].weight.mul_(1 + 1e-6)


class Centres(Stateless):
    def after_eval_forward(self, strategy, **kwargs):
        strategy.mb_output = strategy.mb_output - strategy.mb_output.mean(0)


def using(plugin):
    return toy(lambda context: cl_bench.Learner(model=context.backbone(), plugins=[plugin()]))


@pytest.mark.parametrize(
    ("plugin", "check", "advice"),
    [
        (Crashes, "runs", "test_conformance.py, line"),
        (Unseeded, "repeats under one seed", "unseeded generator"),
        (Forgetful, "resumes", "state_dict"),
        (Hoards, "declares the samples that it keeps", "keeps 5 training samples and declares 2"),
        (Adapts, "does not change in the exam", "Update nothing"),
        (Centres, "answers the same in any batch", "statistics of the batch"),
    ],
)
def test_each_fault_fails_its_own_check_and_says_what_to_change(plugin, check, advice):
    first, *_ = (finding for finding in examine(using(plugin)) if finding.status == "FAIL" and finding.check == check)
    assert advice in first.advice


def test_a_plugin_without_state_only_gets_a_warning():
    with pytest.warns(UserWarning, match="Give LwFPlugin state_dict"):
        findings = cl_bench.check(using(LwFPlugin))
    assert [finding.check for finding in findings if finding.status != "ok"] == ["resumes"]


def test_a_scorer_that_looks_at_its_batch_fails():
    class Ranks(Stateless):
        def score(self, model, x):
            return x.flatten(1).sum(1).argsort().to(torch.float32)

    with pytest.raises(AssertionError, match="any batch"):
        cl_bench.check(cl_bench.Scorer(name="ranks", summary="", build=lambda config, context: Ranks()))


def test_a_scenario_that_is_unseeded_and_tests_on_training_data_fails_twice():
    def build(config, sources):
        data = sources.load("digits")
        return Stream([Experience("a", data.train, data.train[np.random.default_rng().permutation(99)])], data.classes)

    with pytest.raises(AssertionError, match=r"(?s)Seed any shuffle.*training samples too"):
        cl_bench.check(cl_bench.Scenario(name="leaky", summary="", build=build))


@pytest.mark.slow
def test_scaffolds_of_every_kind_install_with_pip_show_in_the_list_and_pass_their_own_tests(cli):
    kinds = ("strategy", "scenario", "scorer", "dataset", "backbone", "encoder")
    commands = [cli(f"plugin new my-{kind} --kind {kind}").out.splitlines()[2].split()[1:] for kind in kinds]
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        "site",
    ]
    subprocess.run([*pip, *(f"./my-{kind}" for kind in kinds)], check=True, capture_output=True)
    script = (
        "import pytest; from cl_bench.cli import invoke; assert invoke(['list']) == 0\n"
        f"for command in {commands}: assert invoke([*command, '--preset', 'smoke']) == 0\n"
        "raise SystemExit(pytest.main(['--import-mode=importlib', '--ignore=site']))"
    )
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "6 passed" in result.stdout
    assert all(f"\nmy-{kind} " in result.stdout for kind in kinds)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("My_Method", "cannot name"),
        ("../up", "cannot name"),
        ("ewc", "already"),
        ("here", "exists"),
        ("a --kind method", "no kind"),
    ],
)
def test_plugin_new_overwrites_nothing(refused, arguments, message):
    Path("here").mkdir()
    assert message in refused("plugin new", arguments)
    assert [path.name for path in Path().iterdir()] == ["here"]
