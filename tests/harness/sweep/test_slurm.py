"""A real Slurm of one node, from Debian's packages, on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cl_bench.storage.record_reader import read_record
from support.processes import eventually
from support.records import numbers
from support.runs import run

pytest.importorskip("dask_jobqueue")
PATH = f"{os.environ['PATH']}:/usr/sbin"
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge
StateSaveLocation={home}
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
KillWait=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=32000
PartitionName=main Nodes=localhost Default=YES State=UP
"""
SWEEP = """
[slurm]
workers = 1
walltime = "00:10:00"
memory = "4GB"
scheduler_options = { host = "127.0.0.1" }
worker_extra_args = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def slurm(trouble, monkeypatch):
    if not all(shutil.which(name, path=PATH) for name in ("slurmctld", "slurmd", "munged")) or os.geteuid():
        pytest.skip("needs Debian's slurmctld, slurmd and munge, and root")
    processes = []
    with tempfile.TemporaryDirectory() as home:  # a socket's path must be short
        values = {"host": socket.gethostname().partition(".")[0], "user": getpass.getuser(), "home": home}
        Path(home, "slurm.conf").write_text(CONFIG.format(ports=(free_port(), free_port()), **values))
        Path(home, "key").write_bytes(os.urandom(128))
        Path(home, "spool").mkdir()
        monkeypatch.setenv("SLURM_CONF", f"{home}/slurm.conf")
        files = [f"--{name}-file={home}/munge.{name}" for name in ("pid", "log", "seed")]
        daemons = [
            ["munged", "--foreground", "--force", f"--socket={home}/munge", f"--key-file={home}/key", *files],
            ["slurmctld", "-D", "-i"],
            ["slurmd", "-D", "-N", "localhost"],
        ]
        try:
            for name, *arguments in daemons:
                with Path(f"{name}.log").open("w") as log:
                    processes.append(
                        subprocess.Popen([shutil.which(name, path=PATH), *arguments], stdout=log, stderr=log)
                    )
                eventually(Path(home, "munge").exists, 20)
            eventually(lambda: ask("sinfo", "-h", "-o", "%t") == "idle", 60)
            yield
        finally:
            ask("scancel", "--name", "cl-bench")
            for process in reversed(processes):
                process.terminate()
                process.wait(30)


@pytest.mark.slow
def test_a_sweep_starts_its_workers_and_loses_no_experience_when_one_reaches_its_wall_time(
    slurm, trouble, cli, refused
):
    Path("slurm.toml").write_text(SWEEP)
    sweep = "sweep --config slurm.toml --plugin trouble.py --strategy waits --scenario digits-domains --preset smoke"
    assert "Slurm refuses" in refused(sweep, "--slurm-set queue=nowhere")
    assert "Did you mean walltime" in refused(sweep, "--slurm-set waltime=1")

    def end_the_job():
        eventually(trouble.exists)
        ask("scancel", ask("squeue", "-h", "-t", "running", "-o", "%i"))  # the signals that a time limit sends

    with ThreadPoolExecutor() as pool:
        ended = pool.submit(end_the_job)
        result = cli(sweep, "--seeds 1 --device cpu --json")
    assert (result.code, ended.exception()) == (0, None), result.err
    record = read_record(Path(json.loads(result.out)["runs"][0]["folder"]))
    assert "Resuming after experience 2" in (record.folder / "run.log").read_text()
    assert numbers(record) == numbers(run("waits", plugins="trouble.py", out="alone", threads=1))
    assert eventually(lambda: not ask("squeue", "-h"), 30)


@pytest.mark.slow
def test_a_job_that_dies_before_it_connects_is_sent_again_and_may_have_two_processes(slurm, cli):
    once = Path("once").absolute()
    Path("slurm.toml").write_text(
        f'{SWEEP}processes = 2\ncores = 2\njob_script_prologue = ["mkdir {once} && exit 1"]\n'
    )
    result = cli(
        "sweep --config slurm.toml --strategy ncm --scenario split-digits --preset smoke --seeds 1 --device cpu"
    )
    assert (result.code, once.exists()) == (0, True), result.err


@pytest.mark.slow
def test_a_sweep_whose_jobs_all_die_ends_and_points_to_their_logs(slurm, refused):
    Path("slurm.toml").write_text(f'{SWEEP}job_script_prologue = ["exit 1"]\n')
    sweep = "sweep --config slurm.toml --strategy ncm --scenario split-digits --preset smoke --seeds 1"
    assert "have ended before their workers connected" in refused(sweep)


def test_without_slurm_it_says_so(refused, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "no sbatch" in refused("sweep --strategy ewc --scenario split-digits --slurm 2")
