"""A real scheduler and two real workers, on loopback. The workers have their own folders, as on other machines."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cl_bench.storage.record_reader import read_record
from cl_bench.sweep import cluster
from support.processes import eventually, has_ended
from support.records import numbers
from support.runs import run
from support.samples import write_named_datasets

distributed = pytest.importorskip("distributed")


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def start(home, arguments, processes):
    home.mkdir(exist_ok=True)
    environment = os.environ | {"XDG_CACHE_HOME": str(home), "CL_BENCH_DATA": str(home / "data")}
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--host", "127.0.0.1"]
    command = [sys.executable, "-m", "dask", *arguments, *local]
    process = subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)
    processes[process.pid] = process


@pytest.fixture
def dask(trouble, tmp_path):
    address, processes = free_address(), {}
    try:
        start(tmp_path / "scheduler", ["scheduler", "--port", address.rpartition(":")[2]], processes)
        for name in ("one", "two"):
            start(tmp_path / name, ["worker", address, "--nthreads", "1", "--no-nanny"], processes)
        with distributed.Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_sweep_survives_a_killed_worker_and_its_runs_come_back(dask, trouble, cli, refused):
    address, processes = dask
    sweep = f"sweep --scheduler {address} --preset smoke --device cpu --seeds 1"

    write_named_datasets(Path("one/data"))
    assert "mnist is not in" in refused(sweep, "--strategy finetune --scenario split-mnist")
    write_named_datasets(Path("two/data"), train=100)
    assert "other code or data" in refused(sweep, "--strategy finetune --scenario split-mnist")
    message = refused(sweep, "--strategy waits --scenario digits-domains")
    assert "On the worker tcp://127.0.0.1" in message
    assert "no strategy 'waits'" in message

    def kill_the_waiting_worker():
        child, worker = map(int, eventually(lambda: trouble.exists() and trouble.read_text()).split())
        processes[worker].kill()
        return child

    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill_the_waiting_worker)
        result = cli(sweep, "--plugin trouble.py --strategy waits,limix --scenario digits-domains --json")
    assert result.code == 0, result.err
    assert eventually(lambda: has_ended(killed.result()), 10)
    waited, limix = (read_record(Path(row["folder"])) for row in json.loads(result.out)["runs"])
    assert numbers(waited) == numbers(run("waits", plugins="trouble.py", out="alone", threads=1))
    assert all((limix.folder / file).exists() for file in ["checkpoint.pt", *(info.file for info in limix.artifacts)])
    assert "1 already done" in cli(sweep, "--strategy limix --scenario digits-domains").err


def test_a_scheduler_that_does_not_answer_is_refused(refused, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    address = free_address()
    assert f"No dask scheduler answers at {address}" in refused(
        "sweep --strategy ewc --scenario split-digits --scheduler", address
    )


@pytest.mark.slow
def test_with_all_workers_gone_it_says_so_and_a_late_one_without_the_data_gets_no_run(dask, trouble, tmp_path):
    address, processes = dask
    for name in ("one", "two", "fit"):
        Path(name).mkdir(exist_ok=True)
        write_named_datasets(Path(name, "data"))
    flags = f"--scheduler {address} --preset smoke --device cpu --seeds 1 --plugin trouble.py --strategy waits"
    command = [sys.executable, "-m", "cl_bench", "sweep", *flags.split(), "--scenario", "split-mnist"]
    with Path("said").open("w") as said:
        sweep = subprocess.Popen(command, stderr=said, stdout=said)
    workers = list(processes.values())[1:]
    processes[sweep.pid] = sweep
    eventually(trouble.exists)
    for worker in workers:
        worker.kill()
    eventually(lambda: "There is no worker that can take a run" in Path("said").read_text())
    start(tmp_path / "late", ["worker", address, "--nthreads", "1", "--no-nanny"], processes)
    eventually(lambda: "gets no run" in Path("said").read_text())
    start(tmp_path / "fit", ["worker", address, "--nthreads", "1", "--no-nanny"], processes)
    assert sweep.wait(200) == 0, Path("said").read_text()
