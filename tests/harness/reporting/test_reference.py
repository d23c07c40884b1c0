import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import cl_bench
from cl_bench.plugin.registry import Registry
from cl_bench.reporting.leaderboard import reference, reference_titles
from cl_bench.storage.record import PROTOCOL
from cl_bench.storage.record_reader import read_record
from cl_bench.sweep import baselines
from support.records import variant, write_records


def shipped(name):
    return read_record(reference.FOLDER / name / "seed0")


def board(cli, content):
    (only,) = json.loads(cli("leaderboard --with-reference --format json", write_records(Path("runs"), [content])).out)
    return only


def test_a_like_run_is_ranked_among_the_reference(cli):
    table = board(cli, variant(shipped("open-world-mnist/ewc"), accuracy=0.9, label="mine"))
    names = [row["name"] for row in table["rows"]]
    assert names.index("openvae-plus (reference)") < names.index("mine") < names.index("ewc (reference)")
    assert not any("†" in note for note in table["notes"])


def test_a_reference_on_a_copy_that_nobody_can_rebuild_is_marked(cli):
    table = board(cli, variant(shipped("msfirc/limix"), label="mine"))
    assert "limix (reference) †" in [row["name"] for row in table["rows"]]
    assert "† On copies of svhn that cannot be rebuilt from the official files." in table["notes"]


@pytest.mark.slow
def test_an_outsider_with_other_copies_of_the_unknowns_is_ranked_among_the_reference(cli, real_data):
    Path("data").mkdir()
    for name in ("mnist", "fashion-mnist"):
        Path(f"data/{name}.npz").symlink_to(real_data / f"{name}.npz")
    for name in ("cifar10", "cifar100", "svhn", "kmnist"):
        with np.load(real_data / f"{name}.npz") as file:
            order = np.random.default_rng(0).permutation(len(file["y_test"])) if "cifar" in name else slice(None)
            x, y = file["x_test"][order], file["y_test"][order]
        x = 255 - x if name == "svhn" else x
        train = {"x_train": x[:500] // 2, "y_train": y[:500]} if name == "kmnist" else {}
        np.savez(f"data/{name}.npz", x_test=x, y_test=y, **train)
    assert cli("run --strategy replay --scenario open-world-mnist").code == 0
    (table,) = json.loads(cli("leaderboard runs --with-reference --format json").out)
    assert sum(row["name"].endswith("(reference)") for row in table["rows"]) >= 8
    assert table["unknowns"] == ["cifar10", "cifar100", "fashion-mnist", "kmnist"]


def test_a_first_run_on_the_split_twin_meets_the_reference(cli):
    assert cli("run --strategy patch-lda --scenario split-digits").code == 0
    (table,) = json.loads(cli("leaderboard runs --with-reference --format json").out)
    assert {"patch-lda", "patch-lda (reference)", "joint (reference)"} <= {row["name"] for row in table["rows"]}


def test_a_run_with_other_options_is_told_the_flags_that_make_it_comparable(cli):
    table = board(cli, variant(shipped("open-world-mnist/ewc"), **{"train.epochs": 1}))
    assert len(table["rows"]) == 1
    assert shlex.split(table["notes"][0].partition("Run with ")[2]) == ["--set", "train.epochs=8"]


def test_the_advice_names_no_preset_since_a_reference_run_may_depart_from_its_own(cli):
    changes = {"preset": "smoke", "train.epochs": 1, "scenario.config.train_size": 16, "scenario.fingerprint": "other"}
    table = board(cli, variant(shipped("split-fashion/replay-small"), **changes))
    flags = shlex.split(table["notes"][-1].partition("Run with ")[2])
    assert flags == ["--set", "scenario.train_size=10000", "--set", "train.epochs=8"]  # `standard` has all the data


def test_a_run_on_the_official_files_is_told_how_to_make_the_baselines_on_them(cli):
    content = variant(shipped("msfirc/limix"), **{"scenario.fingerprint": "other"})
    next(data for data in content["scenario"]["datasets"] if data["name"] == "svhn")["hash"] = "official"
    (note,) = board(cli, content)["notes"]
    assert "Its svhn cannot be rebuilt from the official files" in note
    assert "`cl-bench sweep --scenario msfirc --baselines`" in note


@pytest.mark.slow
def test_one_command_makes_the_rows_of_a_reference_table(cli):
    result = cli("sweep --scenario digits-domains --baselines --preset smoke --seeds 1 --jobs 1 --json")
    (table,) = json.loads(result.out)["leaderboards"]
    expected = {folder.name for folder in (reference.FOLDER / "digits-domains").iterdir()}
    assert {row["name"] for row in table["rows"]} == expected


def test_those_rows_keep_the_options_that_were_tuned_for_the_reference():
    entries = baselines.entries("open-world-mnist", Registry())
    assert (entries["er-ace"].options, entries["replay"].options) == ({"strategy.lr": 5e-4}, {})


def test_a_scenario_without_a_reference_says_which_have_one(cli, refused):
    content = variant(shipped("open-world-digits/ewc"), **{"scenario.name": "mine", "scenario.fingerprint": "other"})
    content["scenario"]["datasets"][0]["name"] = "mine"
    assert "there is none for mine, only for blurry-mnist, digits-domains" in board(cli, content)["notes"][0]
    assert "needs a scenario that has a reference table" in refused("sweep --scenario permuted-digits --baselines")


def test_the_reference_alone_shows_every_run_and_has_no_checkpoint(cli):
    tables = json.loads(cli("leaderboard --with-reference --format json").out)
    files = [file.name for file in reference.FOLDER.rglob("*.*") if file.parent != reference.FOLDER]
    assert files == ["result.json"] * sum(row["n"] for table in tables for row in table["rows"])
    assert len(tables) == len(reference_titles.MAIN | reference_titles.OTHER)


def test_every_reference_has_the_protocol_and_the_versions_of_the_code():
    registry = Registry()
    for record in reference.shipped():
        assert record.protocol == PROTOCOL, record.path
        parts = [(cl_bench.Strategy, record.strategy), (cl_bench.Scenario, record.scenario)]
        parts += [(cl_bench.Policy, record.policy)] if record.policy else []
        versions = [(kind, part.name, part.version) for kind, part in parts]
        versions += [(cl_bench.Scorer, name, scored.version) for name, scored in record.open_set.items()]
        assert all(registry.get(kind, name).spec.version == version for kind, name, version in versions), record.path


def test_every_table_of_the_reference_has_a_plain_name_of_its_own_that_tells_of_pretrained_weights():
    boards = sorted(reference.rank([]), key=reference_titles.order)
    titles = list(map(reference_titles.title, boards))
    assert len(set(titles)) == len(titles)
    assert set(titles).isdisjoint(board.title for board in boards)
    assert titles[0] == "MNIST, two digits at a time, on pixels"
    assert "Half of CIFAR-100 against the other half, on pretrained DINOv2 (ViT-S/14)" in titles
    assert not any("_" in title for title in titles)
    assert all("pretrained" in title for title in titles if "Flowers" in title or "CLINC150" in title)
