import json
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cl_bench.storage.record_reader import read_record
from cl_bench.sweep import tuning
from cl_bench.sweep.grid import parse_grid
from cl_bench.sweep.local import spread
from support.processes import eventually, has_ended
from support.records import numbers
from support.runs import run
from support.samples import digits

SWEEP = "sweep --scenario digits-domains --preset smoke --device cpu"
CONFIG = """# my sweep
[train]
epochs = 1

[entries.slow]  # keep this comment
name = "finetune"
strategy.lr = 1e-6

[entries.finetune]
"""


@pytest.mark.slow
def test_a_failed_or_killed_run_does_not_stop_the_others_and_finished_ones_are_skipped(trouble, cli):
    Path("sweep.toml").write_text(CONFIG)
    result = cli(
        SWEEP, "--plugin trouble.py --config sweep.toml --strategy dies,slow,finetune,raises,wants-ids --seeds 1 --json"
    )
    shown = json.loads(result.out)
    assert result.code == 1
    assert {row["strategy"]: row["status"] for row in shown["runs"]} == {
        "dies": "failed",
        "slow": "done",
        "finetune": "done",
        "raises": "failed",
        "wants-ids": "left out",
    }
    for expected in ("2 done, 2 failed, 1 left out", "killed by signal 9", "ZeroDivisionError", "needs task ids"):
        assert expected in result.err
    rows = shown["leaderboards"][0]["rows"]
    assert [(row["name"], row["config"]["lr"]) for row in rows] == [("finetune", 3e-3), ("slow", 1e-6)]
    swept = read_record(Path(next(row["folder"] for row in shown["runs"] if row["strategy"] == "finetune")))
    assert numbers(swept) == numbers(
        run("finetune", plugins=["trouble.py"], config="sweep.toml", out="alone", threads=1)
    )

    again = cli(SWEEP, "--config sweep.toml --seeds 1")
    assert again.code == 0
    assert "2 already done" in again.err
    assert "slow" in again.out


@pytest.mark.slow
def test_ctrl_c_leaves_no_process_and_loses_no_finished_experience(trouble):
    command = [sys.executable, "-m", "cl_bench", *SWEEP.split(), "--plugin", "trouble.py", "--strategy", "waits"]
    restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(
        [*command, "--seeds", "1", "--jobs", "2"], stderr=subprocess.DEVNULL, preexec_fn=restore
    ) as sweep:
        try:
            worker = int(eventually(lambda: trouble.exists() and trouble.read_text()).split()[0])
            sweep.send_signal(signal.SIGINT)
            assert sweep.wait(20) == 130
        finally:
            sweep.kill()
    assert has_ended(worker)
    record = run("waits", plugins="trouble.py")
    assert "Resuming after experience 2" in (record.folder / "run.log").read_text()


@pytest.mark.slow
def test_a_worker_ends_with_its_parent_even_where_getppid_does_not_change():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        code = (
            f"import os, time; os.getppid = lambda: {parent.pid}; from cl_bench.sweep import worker;"
            f"worker._start({parent.pid}, []); os.write(1, b'up'); os.write(2, b'up'); time.sleep(60)"
        )
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
            assert child.stdout.read(2) == b"up"
            assert child.poll() is None
            parent.kill()
            assert child.wait(20) == 1


def test_processes_are_spread_over_the_gpus():
    assert spread("auto", jobs=5, gpus=2) == ["cuda:0", "cuda:1", "cuda:0", "cuda:1", "cuda:0"]
    assert spread("cuda:1", jobs=2, gpus=2) == ["cuda:1"] * 2
    assert spread("auto", jobs=2, gpus=0) == ["auto"] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--strategy ewc,limx", "Did you mean limix?"),
        ("--strategy ewc,finetune --set strategy.strength=1", "finetune on digits-domains: There is no option"),
        ("", "--config file with entries"),
        ("--strategy ewc --seeds 0", "--seeds"),
        ("--strategy ewc --scorer reconstruction", "No pair can work"),
        ("--strategy ewc --device cuda:99", "--device cpu"),
        ("--strategy ewc --scenario split-fsdd", "fsdd is not in"),
    ],
)
def test_mistakes_are_refused_before_any_run(refused, arguments, message):
    assert message in refused(SWEEP.removesuffix(" --device cpu"), arguments)
    assert not list(Path().rglob("run.log"))


@pytest.mark.slow
def test_tune_adds_the_winner_to_the_file_and_its_runs_enter_no_leaderboard(cli, refused):
    Path("sweep.toml").write_text(CONFIG)
    command = "tune --config sweep.toml --strategy slow --scenario digits-domains --preset smoke --device cpu --jobs 1"
    grid = "--grid strategy.lr=1e-9,3e-3 --set strategy.width=0.5"
    assert cli(command, grid).code == 0
    text = Path("sweep.toml").read_text()
    assert "# keep this comment" in text
    entries = tomllib.loads(text)["entries"]
    assert entries.pop("slow-tuned") == {"name": "finetune", "strategy": {"lr": 3e-3, "width": 0.5}}
    assert entries == tomllib.loads(CONFIG)["entries"]
    assert "never ranked" in refused("leaderboard runs")
    for record in map(read_record, Path("runs").rglob("result.json")):
        assert [experience.test for experience in record.scenario.experiences] == [
            e.validation for e in record.scenario.experiences
        ]
    cli(command, grid)
    assert Path("sweep.toml").read_text() == text
    assert run("slow-tuned", config="sweep.toml").strategy.config["lr"] == 3e-3


def test_a_tuning_run_holds_no_test_sample():
    from cl_bench.planning.plan import Request, resolve
    from cl_bench.training.job import prepare

    stream = prepare(resolve(Request(strategy="openvae", scenario="open-world-digits", tuning=True))).stream
    arrays = [part.x for e in stream.experiences for part in (e.train, e.validation, e.test)] + [
        stream.unknowns[0].test
    ]
    real = prepare(resolve(Request(strategy="openvae", scenario="open-world-digits"))).stream.unknowns[0].test
    assert not {row.tobytes() for x in arrays for row in x} & {row.tobytes() for row in digits().test.x}
    assert len(stream.unknowns[0].test) == 416 != len(real)


def test_a_new_winner_does_not_replace_an_entry_of_the_same_label():
    path = Path("new.toml")
    labels = [tuning.write_section(path, "a b", {"strategy": {"lr": lr}}, "") for lr in (1, 2, 1)]
    assert labels == ["a b", "a b-2", "a b"]
    assert tomllib.loads(path.read_text())["entries"]["a b"] == {"strategy": {"lr": 1}}


def test_the_grid_is_every_combination_and_never_the_budget(refused):
    assert parse_grid(["strategy.a=1, 2", "strategy.b=[1,2], [3]"]) == [
        {"strategy.a": a, "strategy.b": b} for a in "12" for b in ("[1,2]", "[3]")
    ]
    assert "equal for all" in refused("tune --strategy ewc --scenario split-digits --grid train.epochs=1,2")
