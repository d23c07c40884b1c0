"""Grids, and watching a sweep."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cl_bench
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
