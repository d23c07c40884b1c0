"""A machine that runs out of memory or space, has no locks, or loses its connection."""

import errno
import fcntl
import http.server
import io
import os
import socket
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import cl_bench
from cl_bench.common import locks
from cl_bench.data import downloads
from cl_bench.storage import checkpoint
from support.records import numbers
from support.runs import run


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")])
def test_too_little_memory_is_not_called_damage(error, monkeypatch):
    def load(*_, **__):
        raise error

    checkpoint.save(Path("checkpoint.pt"), {})
    monkeypatch.setattr(torch, "load", load)
    with pytest.raises(cl_bench.UsageError, match=r"not enough memory.*keep it"):
        checkpoint.load(Path("checkpoint.pt"), "Delete it.")


def test_a_full_disk_is_named_and_the_old_checkpoint_stays(monkeypatch):
    class Full(io.FileIO):
        def write(self, content):
            if self.tell() + len(content) > 5000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content)

    Path("checkpoint.pt").write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, mode: Full(path, mode))
        with pytest.raises(cl_bench.UsageError, match="No space left"):
            checkpoint.save(Path("checkpoint.pt"), {"weights": torch.zeros(10_000)})
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("checkpoint.pt", "old")]


def test_a_run_whose_checkpoint_is_gone_is_trained_again():
    record = run("ncm", "open-world-digits")
    (record.folder / "checkpoint.pt").unlink()
    with pytest.raises(cl_bench.UsageError, match="repeat the command that trained it"):
        cl_bench.load(record.folder)
    assert numbers(run("ncm", "open-world-digits")) == numbers(record)
    assert len(cl_bench.load(record.folder).classes) == 10


@pytest.fixture
def without_flock(monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "LEASE", 1.0)
    monkeypatch.setattr(locks, "RENEWED_EVERY", 0.2)
    return Path("lock").absolute()


def test_a_disk_without_flock_still_locks(without_flock):
    with locks.holding(without_flock):
        assert locks.is_held(without_flock)
        with pytest.raises(locks.BusyError), locks.holding(without_flock, 0):
            pass
    assert not locks.is_held(without_flock)
    assert run("ncm").metrics.final_accuracy > 0


@pytest.mark.parametrize("empty", [False, True])
def test_the_waiters_for_a_dead_holders_lock_take_it_one_at_a_time(without_flock, empty):
    lock, inside, most = without_flock, [], []
    with locks.holding(lock):
        marker = lock.read_text().replace(socket.gethostname(), "another-host")
    lock.write_text("" if empty else marker)
    os.utime(lock, (0, 0))

    def work(_):
        with locks.holding(lock, 30):
            inside.append(1)
            time.sleep(0.02)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert most == [1] * 8


def test_a_response_that_is_cut_short_is_a_failed_download():
    class Cut(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nsome")

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with http.server.HTTPServer(("127.0.0.1", 0), Cut) as server:
        threading.Thread(target=server.handle_request).start()
        address = f"http://127.0.0.1:{server.server_port}"
        spec = cl_bench.Dataset(name="cut", summary="", fetch=lambda _: direct.open(address).read())
        with pytest.raises(cl_bench.UsageError, match=r"download failed \(IncompleteRead"):
            downloads.download(spec, Path("cache").absolute(), Path("data"))
