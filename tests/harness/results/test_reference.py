import json
import shlex
from pathlib import Path

from cl_bench.results import reference
from cl_bench.results.record import read_record
from support import variant, write_records


def shipped(name):
    return read_record(reference.FOLDER / name / "seed0")


def board(cli, content):
    (only,) = json.loads(cli("leaderboard --with-reference --format json", write_records(Path("runs"), [content])).out)
    return only


def test_a_like_run_is_ranked_among_the_reference_and_its_copies_of_data_are_marked(cli):
    table = board(cli, variant(shipped("open-world-mnist/ewc"), accuracy=0.9, label="mine"))
    names = [row["name"] for row in table["rows"]]
    assert names.index("openvae (reference) †") < names.index("mine") < names.index("ewc (reference) †")
    assert table["notes"] == [
        "† On copies of cifar10, cifar100 and svhn that cannot be rebuilt from the official files."
    ]


def test_a_run_with_other_options_is_told_the_flags_that_make_it_comparable(cli):
    changes = {"train.epochs": 1, "scenario.config.unknowns": ["kmnist"]}
    table = board(cli, variant(shipped("open-world-mnist/ewc"), **changes))
    assert len(table["rows"]) == 1
    flags = shlex.split(table["notes"][0].partition("Run with ")[2])
    assert flags == ["--set", "scenario.unknowns=fashion-mnist,kmnist,cifar10,cifar100,svhn", "--set", "train.epochs=8"]


def test_the_advice_names_no_preset_since_a_reference_run_may_depart_from_its_own(cli):
    changes = {"preset": "smoke", "train.epochs": 1, "scenario.config.image_size": 16}
    table = board(cli, variant(shipped("split-flowers/openvae"), **changes))
    flags = shlex.split(table["notes"][0].partition("Run with ")[2])
    assert flags == ["--set", "scenario.image_size=32", "--set", "train.epochs=40"]  # `standard` has 64 pixels


def test_a_run_on_the_official_files_is_told_that_no_option_helps(cli):
    content = variant(shipped("open-world-mnist/ewc"), **{"scenario.fingerprint": "other"})
    content["scenario"]["datasets"][-1]["hash"] = "official"
    assert "Its svhn cannot be rebuilt from the official files" in board(cli, content)["notes"][0]


def test_a_scenario_without_a_reference_says_which_have_one(cli, record):
    assert "there is none for open-world-digits, only for msfir" in board(cli, variant(record))["notes"][0]


def test_the_reference_alone_shows_every_run_and_has_no_checkpoint(cli):
    tables = json.loads(cli("leaderboard --with-reference --format json").out)
    files = [file.name for file in reference.FOLDER.rglob("*.*") if file.parent != reference.FOLDER]
    assert files == ["result.json"] * sum(row["n"] for table in tables for row in table["rows"])
