"""Nothing is sent anywhere, and an export tells nothing about the machine that made it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cl_bench
from support.runs import own
from support.samples import machines, saved

pytest.importorskip("onnxscript")
SERVER = Path(__file__).parents[3] / "examples/iris/serve.py"

# The hook stops the program before ONNX Runtime could start with its telemetry on, or a socket could connect.
WATCHED = """
import os, runpy, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(8)
    if event == "import" and arguments[0] == "onnxruntime.capi":
        print("telemetry", "off" if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else os._exit(7), flush=True)

sys.addaudithook(watch)
sys.argv.pop(0)
(runpy.run_path if sys.argv[0].endswith(".py") else runpy.run_module)(sys.argv[0], run_name="__main__")
"""


def watched(*arguments):
    switches = ("ORT_DISABLE_TELEMETRY", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "WANDB_MODE")
    environment = {key: value for key, value in os.environ.items() if key not in switches}
    result = subprocess.run(
        [sys.executable, "-c", WATCHED, *arguments], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


@pytest.mark.slow
def test_no_command_uses_the_network_and_telemetry_is_off_before_onnx_runtime_starts():
    watched("cl_bench", "run", "--data", saved(machines().drop(columns="site"), "machines.csv"))
    folder = next(Path("runs").rglob("result.json")).parent
    watched("cl_bench", "report", folder)
    assert "telemetry off" in watched("cl_bench", "export", folder, "--output", "model.onnx")
    assert "telemetry off" in watched(SERVER, "model.onnx", "1", "2", "3", "4")


@pytest.mark.slow
def test_an_exported_file_holds_no_path():
    content = cl_bench.export(own(saved(machines(), "machines.csv")).folder, "model.onnx").read_bytes()
    for trace in (Path(cl_bench.__file__).parent, Path(sys.prefix), Path.cwd()):
        assert str(trace).encode() not in content
    assert not re.search(rb"[a-z_/]{6}\.py", content)  # three bytes alone come by chance among the weights
