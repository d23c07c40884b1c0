"""A flag that is repeated is used whole, or refused."""

import pytest
import typer

import cl_bench
from cl_bench.cli import app
from support.runs import own
from support.samples import machines, saved


def single_flags(command, words=()):
    for name, inner in getattr(command, "commands", {}).items():
        yield from single_flags(inner, (*words, name))
    for flag in command.params:
        if flag.param_type_name == "option" and not (flag.multiple or flag.is_flag):
            yield " ".join(words), flag.opts[0]


def test_every_flag_of_one_value_is_refused_when_it_comes_twice(refused):
    flags = list(single_flags(typer.main.get_command(app)))
    assert {("evaluate", "--data"), ("leaderboard", "--scorer"), ("data fetch", "--data-dir")} <= set(flags)
    for command, flag in flags:
        assert f"{flag} is given 2 times" in refused(f"{command} {flag} 1 {flag}=2")


@pytest.mark.parametrize(
    "command",
    [
        "run --strategy ncm --scenario split-digits --set train.lr=1 --set train.lr=2",
        "sweep --strategy ncm --scenario split-digits --grid train.lr=1 --grid train.lr=2",
        "sweep --strategy ncm --scenario split-digits --slurm-set queue=1 --slurm-set queue=2",
        "leaderboard --with-reference --rename ncm=1 --rename ncm=2",
    ],
)
def test_a_key_with_two_values_is_refused(refused, command):
    assert "twice, with 1 and with 2" in refused(command)


def test_forget_takes_out_every_file(cli, refused):
    rows = machines(("idle", "loaded", "worn", "burnt"))
    folder = own(saved(rows, "all.csv"), "ncm").folder
    for state in ("worn", "burnt"):
        saved(rows[rows.isin([state]).any(axis=1)], f"{state}.csv")
    assert "given twice" in refused("forget", folder, "--data worn.csv --data worn.csv")
    assert cli("forget", folder, "--data worn.csv --data burnt.csv --out less").code == 0
    assert cl_bench.load(next(folder.parents[3].glob("less/*/*/*"))).classes == ["idle", "loaded"]


def test_evaluate_keeps_two_frames_of_unknowns_apart():
    folder = own(machines(), "ncm").folder
    found = cl_bench.evaluate(folder, machines(seed=1), unknowns=[machines(["a"], 7), machines(["b"], 9)])
    assert [one["samples"] for one in found["open_set"]["unknowns"].values()] == [7, 9]
