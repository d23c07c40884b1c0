"""Every strategy on every kind of scenario: it runs and resumes exactly, or is refused up front with a reason."""

import shutil
from pathlib import Path
from unittest import mock

import pytest

import cl_bench
from cl_bench.storage import checkpoint
from support.records import numbers, same, weights
from support.runs import ON_A_VIT, UNLABELLED, built_in, run, small
from support.samples import write_named_datasets, write_spoken_digits

pytestmark = pytest.mark.usefixtures("small_networks")

TWO = {"scenario.experiences": 2, "scenario.train_size": 100}
KINDS = {
    "classes": ("split-digits", {"scenario.experiences": 3, "scenario.train_size": 100}),
    "tasks": ("split-digits", {"scenario.experiences": 3, "scenario.train_size": 100, "scenario.task_labels": True}),
    "open world": ("open-world-digits", TWO),
    "colour domains": ("msfirc", {"scenario.order": "SC", "scenario.train_size": 30, "scenario.test_size": 10}),
    "audio": ("split-fsdd", TWO),
    "no labels": (UNLABELLED, {}),
}
UNSUPERVISED = ("finetune", "limix", "limix-plus", "limix-student", "lgm", "curl", "batch-ensemble")


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_named_datasets(folder)
    write_spoken_digits(folder / "fsdd", ["george", "yweweler"], takes=2)
    return folder


def copy_before_the_last_experience(out, copy):
    """Leave in `copy` what a run leaves if it is killed just before it writes its last checkpoint."""
    save = checkpoint.save

    def copy_and_save(*arguments):
        shutil.copytree(out, copy, dirs_exist_ok=True)
        save(*arguments)

    return mock.patch.object(checkpoint, "save", copy_and_save)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("strategy", built_in(cl_bench.Strategy))
@pytest.mark.slow
def test_a_pair_runs_and_resumes_exactly_or_is_refused(strategy, kind, data_dir, monkeypatch):
    scenario, options = KINDS[kind]
    monkeypatch.setenv("XDG_CACHE_HOME", str(data_dir))
    monkeypatch.setattr("cl_bench_plugins.openvae_plus.plugin.MIN_REPLAY", 20)
    settings = {
        "options": options | ({} if strategy in ON_A_VIT else small(strategy)) | {"train.epochs": 1},
        "data_dir": data_dir,
    }
    reason = None
    if kind == "no labels" and strategy not in UNSUPERVISED:
        reason = "needs labels"
    if kind != "no labels" and strategy == "limix-student":
        reason = "asks a model to classify"
    if kind != "no labels" and strategy in ON_A_VIT:
        reason = "vision transformers"
    if kind == "colour domains" and strategy in ("ncm", "fecam", "ranpac", "slca"):
        settings["options"] |= {"scenario.image_size": 8}
    if reason:
        with pytest.raises(cl_bench.UsageError, match=reason):
            run(strategy, scenario, **settings)
        assert not list(Path("runs").rglob("seed*"))
        return
    with copy_before_the_last_experience("whole", "runs"):
        whole = run(strategy, scenario, out="whole", **settings)
    resumed = run(strategy, scenario, **settings)
    assert (
        f"Resuming after experience {len(whole.scenario.experiences) - 1}" in (resumed.folder / "run.log").read_text()
    )
    assert numbers(resumed) == numbers(whole)
    assert same(weights(resumed), weights(whole))
