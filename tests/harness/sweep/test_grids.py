"""Grids, and watching a sweep."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cl_bench
from cl_bench.planning.configfile import ConfigFile
from cl_bench.planning.plan import Request, resolve
from cl_bench.sweep.grid import pairs
from support.processes import eventually, interrupted
from support.runs import run

SWEEP = "sweep --preset smoke --device cpu"


def planned(cli, *flags):
    return json.loads(cli(SWEEP, "--dry-run --json", *flags).out)["runs"]


def test_a_dry_run_lists_a_grid_over_any_key_and_writes_nothing(cli):
    grid = "--grid train.memory=20,40 --grid scenario.experiences=2,5 --grid strategy.alpha=0,1"
    runs = planned(cli, "--strategy derpp,replay --scenario split-digits --seeds 1", grid)
    assert [row["strategy"] for row in runs] == ["derpp"] * 8 + ["replay"] * 4
    assert (len({row["folder"] for row in runs}), Path("runs").exists()) == (12, False)


def test_a_config_file_sets_an_option_for_one_scenario(cli):
    Path("one.toml").write_text("[entries.replay]\n[scenarios.split-digits]\ntrain.memory = 30\n")
    runs = planned(cli, "--config one.toml --scenario split-digits,digits-domains --seeds 1")
    assert [row["options"] for row in runs] == [{"train.memory": "30"}, {}]


def test_without_the_flag_each_entry_runs_on_the_scenarios_that_the_file_names_for_it(cli):
    Path("one.toml").write_text("[entries.replay]\n[entries.ncm.scenarios.digits-domains]\n[scenarios.split-digits]\n")
    runs = {(row["strategy"], row["scenario"]) for row in planned(cli, "--config one.toml --seeds 1")}
    assert runs == {("replay", "split-digits"), ("ncm", "split-digits"), ("ncm", "digits-domains")}
    Path("none.toml").write_text("[entries.replay]\n")
    assert "replay has no scenario" in cli("sweep --config none.toml").err


@pytest.mark.parametrize(("paper", "count"), [("openvae", 6), ("limix", 8)])
def test_the_sweep_file_of_a_paper_asks_for_valid_runs_of_the_papers_length(paper, count):
    file = ConfigFile.read(Path(__file__).parents[3] / "benchmarks" / "papers" / f"{paper}.toml")
    plans = [resolve(one) for one in pairs(Request(strategy="", scenario="", preset="paper"), (), (), file)]
    assert [plan.train.epochs for plan in plans] == [120 if paper == "openvae" else 20] * count


@pytest.mark.slow
def test_seeds_with_their_own_class_orders_form_one_row(cli):
    flags = "--strategy ncm --scenario split-digits --seeds 2 --set scenario.order_seed=run --json"
    shown = json.loads(cli(SWEEP, flags).out)
    orders = {
        str(json.loads(Path(r["folder"], "result.json").read_text())["scenario"]["experiences"]) for r in shown["runs"]
    }
    assert (len(orders), [row["n"] for board in shown["leaderboards"] for row in board["rows"]]) == (2, [2])


def test_status_tells_finished_interrupted_and_diverged_runs(cli):
    done = run("finetune", options={"train.memory": 7})
    with interrupted(after=1):
        run("replay")
    with pytest.raises(cl_bench.RunError):
        run("ewc", options={"train.optimizer": "sgd", "train.lr": 10, "train.weight_decay": 1})
    rows = {row["label"]: row for row in json.loads(cli("status runs --json").out)}
    assert {name: row["state"] for name, row in rows.items()} == {
        "ewc": "diverged",
        "finetune": "finished",
        "replay": "interrupted",
    }
    assert (rows["finetune"]["options"], rows["finetune"]["folder"]) == ({"train.memory": "7"}, str(done.folder))
    assert "has not finished" in Path(cli("report", Path(rows["replay"]["folder"])).out.strip()).read_text()


@pytest.mark.slow
def test_a_running_sweep_can_be_watched_and_an_edit_does_not_reach_it(trouble, cli):
    flags = "--plugin trouble.py --strategy waits --scenario digits-domains --seeds 2 --json"
    command = [sys.executable, "-m", "cl_bench", *SWEEP.split(), *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as sweep:
        child = int(eventually(lambda: trouble.exists() and trouble.read_text()).split()[0])
        rows = json.loads(cli("status runs --json").out)
        Path("trouble.py").write_text("this is no Python")
        os.kill(child, signal.SIGKILL)
        out, err = sweep.communicate(timeout=200)
    assert [(row["state"], "loss" in row["remark"]) for row in rows] == [("running", True), ("waiting", False)]
    assert [row["status"] for row in json.loads(out)["runs"]] == ["failed", "done"]
    log = Path(rows[0]["folder"], "run.log")
    assert (str(log) in err, "waits on digits-domains, seed 0" in log.read_text(), "signal 9" in log.read_text()) == (
        True,
    ) * 3
