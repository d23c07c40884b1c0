import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from cl_bench.storage.record_reader import read_record
from support.processes import interrupted
from support.records import numbers, same, weights
from support.runs import run

RUN = "run --strategy finetune --scenario digits-domains --preset smoke"

# One interpreter does the run whole, and so pays for the imports. Each child that it forks runs the same command and
# is killed, one step later than the one before: at every rename and every tenth optimizer step. Every file that a run
# writes is renamed once.
KILLER = """
import itertools, os, signal, sys, torch
from cl_bench.cli import invoke

def doom(moment):
    count = itertools.count()
    def tick():
        if next(count) == moment:
            os.kill(os.getpid(), signal.SIGKILL)
    steps = itertools.count()
    def rename(source, target, replace=os.replace):
        tick()
        replace(source, target)
        tick()
    os.replace = rename
    torch.optim.optimizer.register_optimizer_step_post_hook(lambda *_: next(steps) % 10 == 5 and tick())

assert invoke([*sys.argv[1:], "--out", "whole"]) == 0
for attempt in itertools.count():
    child = os.fork()
    if not child:
        doom(attempt % 3 if attempt < 9 else attempt - 9)
        os._exit(invoke(sys.argv[1:]))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code != -signal.SIGKILL:
        print("kills", attempt)
        sys.exit(code)
""".replace("torch.optim.optimizer.register", "sys.modules['torch.optim.optimizer'].register")


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs fork and SIGKILL")
@pytest.mark.slow
def test_after_kill_9_at_any_moment_the_same_command_gives_the_same_numbers():
    command = "run --strategy limix --scenario digits-domains --preset smoke --threads 1 --device cpu".split()  # noqa: SIM905
    result = subprocess.run([sys.executable, "-c", KILLER, *command], capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout.split()[-1]) >= 10
    whole, record = (read_record(next(Path(out).rglob("result.json"))) for out in ("whole", "runs"))
    assert numbers(record) == numbers(whole)
    assert same(weights(record), weights(whole))
    assert not list(record.folder.rglob("*.partial"))


def test_a_finished_run_is_returned_and_never_touched(cli):
    cli(RUN)
    files = {path: path.stat().st_mtime_ns for path in Path("runs").rglob("*")}
    assert "already finished" in cli(RUN).err
    assert {path: path.stat().st_mtime_ns for path in Path("runs").rglob("*")} == files


def test_ctrl_c_exits_with_130_and_keeps_the_finished_experiences(cli):
    with pytest.raises(AssertionError), interrupted(after=2):  # the command itself handles the interrupt
        code = cli(RUN).code
    assert code == 130
    assert "Resuming after experience 2" in cli(RUN).err


@pytest.fixture
def unfinished():
    with interrupted(after=1):
        run("finetune")
    return next(Path("runs").rglob("checkpoint.pt"))


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda content: content[:5000], lambda content: b"", flip_a_bit])
def test_a_damaged_checkpoint_is_named_and_left_alone(unfinished, refused, damage):
    content = damage(unfinished.read_bytes())
    unfinished.write_bytes(content)
    assert f"{unfinished} is damaged" in refused(RUN)
    assert unfinished.read_bytes() == content


def test_a_checkpoint_is_never_unpickled(unfinished, refused):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    torch.save({"format": 1, "trainee": Trap()}, unfinished)
    assert "Python objects" in refused(RUN)
    assert not Path("sprung").exists()


def test_another_runs_checkpoint_is_refused(unfinished, refused):
    unfinished.write_bytes((run("finetune", seed=1).folder / "checkpoint.pt").read_bytes())
    assert "belongs to another run" in refused(RUN)


def test_a_second_process_on_the_run_folder_is_turned_away(unfinished, refused):
    with FileLock(unfinished.parent / ".lock"):
        assert "Another process" in refused(RUN)


def test_a_damaged_record_is_not_overwritten_and_can_be_made_again(cli, refused):
    path = run("finetune").folder / "result.json"
    original = json.loads(path.read_text())
    path.write_text("{")
    assert "is damaged" in refused(RUN)
    assert path.read_text() == "{"
    path.unlink()
    assert json.loads(cli(RUN, "--json").out) == original
