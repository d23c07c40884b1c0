"""ONNX Runtime's telemetry is off before anything of ours can import it."""

import inspect
import os
import subprocess
import sys

import pytest
import typer

import cl_bench
from cl_bench.cli import app

pytestmark = pytest.mark.slow

# The hook ends the program where ONNX Runtime, or a library that imports it, is asked for with the telemetry on.
HOOK = """
import os, sys

class Hook:
    def find_spec(self, name, *rest):
        if name in ("onnxruntime", "torchmetrics", "avalanche", "transformers"):
            os._exit(0 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 7)

sys.meta_path.insert(0, Hook())
"""
END = "\nimport onnxruntime"
FUNCTIONS = [name for name in cl_bench.__all__ if inspect.isfunction(getattr(cl_bench, name))]
ARGUMENTS = {
    "run": "--strategy limix --scenario digits-domains",
    "sweep": "--strategy ncm --scenario split-digits",
    "plugin": "check ncm",
}


def exit_code(code):
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    return subprocess.run([sys.executable, "-c", HOOK + code + END], env=environment, capture_output=True).returncode


def test_the_hook_notices_telemetry():
    assert exit_code("") == 7


@pytest.mark.parametrize("command", sorted(typer.main.get_command(app).commands))
def test_it_is_off_in_every_command(command):
    words = [command, *ARGUMENTS.get(command, "").split()]
    assert exit_code(f"from cl_bench.cli import invoke; invoke({words})") == 0


@pytest.mark.parametrize("name", [*FUNCTIONS, "Classifier"])
def test_it_is_off_for_every_public_function(name):
    call = "('ncm', 'split-digits')" if name == "run" else ""
    assert exit_code(f"from cl_bench import {name}; {name}{call}") == 0


@pytest.mark.parametrize("module", ["plugins.limix.plugin", "baselines.models.ensemble", "scenarios.datasets"])
def test_it_is_off_where_a_built_in_is_imported_first(module):
    assert exit_code(f"import cl_bench_{module}") == 0
