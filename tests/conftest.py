import functools
import os
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import matplotlib as mpl
import pytest
from hypothesis import HealthCheck, settings

REAL_DATA = os.environ.get("CL_BENCH_DATA")
os.environ.update(OMP_NUM_THREADS="1", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false", HF_HUB_OFFLINE="1")
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ["MPLCONFIGDIR"] = mpl.get_cachedir()  # or each process that a test starts would index the fonts anew
os.environ["NUMBA_OPT"] = "0"  # librosa compiles much at its first import, and the tests use little of it

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


_search = metadata.entry_points
_installed = functools.cache(_search)


def _entry_points(**select):
    """The installed packages are searched once, unless the test has put its own on the path."""
    own = any(Path.cwd() in (folder, *folder.parents) for folder in map(Path.absolute, map(Path, sys.path)))
    return (_search if own else _installed)(**select)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    """Each test has its own working, data and cache folders, no encoder of another's, and the same random numbers."""
    import torch

    from cl_bench.encoders import frozen

    frozen._built.cache_clear()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CL_BENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(metadata, "entry_points", _entry_points)
    torch.manual_seed(0)


@pytest.fixture
def small_networks(monkeypatch):
    """Narrower layers and fewer router features, in this process only."""
    from cl_bench.encoders import pca_whitening
    from cl_bench.networks import backbones, routing

    monkeypatch.setitem(backbones.MLP_WIDTH, "mlp", 160)
    monkeypatch.setitem(backbones.CONV_WIDTH, "conv", 8)
    for name, value in {"FILTERS": 6, "SECOND": 12, "KEPT": 80, "_LEAVES": 40}.items():
        monkeypatch.setattr(pca_whitening, name, value)
    monkeypatch.setattr(routing, "RANDOM_FILTERS", 16)


@pytest.fixture
def real_data():
    if not REAL_DATA or not (Path(REAL_DATA) / "mnist.npz").exists():
        pytest.skip("needs the real data sets: set CL_BENCH_DATA to their folder")
    return Path(REAL_DATA)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process. Text is split at spaces, and paths are passed whole."""
    from cl_bench.cli import invoke

    def call(*parts):
        capsys.readouterr()
        code = invoke([word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return call


@pytest.fixture
def refused(cli):
    """Check that a command ends with exit 2, a short message and no training, and return the message."""

    def call(*parts):
        result = cli(*parts)
        assert result.code == 2, result.err
        message = result.err[result.err.index("error: ") :]
        assert len(message.splitlines()) <= 2
        assert "so far" not in result.err
        assert "Traceback" not in result.err
        return message

    return call
