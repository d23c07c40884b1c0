"""Changed plugin code never gets the old code's finished record."""

import dataclasses
import sys
from pathlib import Path

import pytest

from support import UNLABELLED, run

SOURCE = """
import cl_bench
import torch

RATE = 0.01

class Net(torch.nn.Sequential):
    def __init__(self):
        super().__init__(torch.nn.Flatten(), torch.nn.Linear(64, 10))

    def forward(self, x):
        return 1.0 * super().forward(x)

def make(momentum):
    def build(config, context):
        model = Net()
        return cl_bench.Learner(model=model, optimizer=torch.optim.SGD(model.parameters(), RATE, momentum))
    return build

SPEC = cl_bench.Strategy(name="mine", summary="", build=make(0.5))

@cl_bench.hookimpl
def cl_bench_strategies():
    yield SPEC
"""
EDITS = [("0.01", "0.02"), ("1.0 *", "2.0 *"), ("make(0.5)", "make(0.6)")]


def from_a_file(source):
    Path("mine.py").write_text(source)
    return run("mine", plugins="mine.py")


def from_a_notebook(source):
    cells = {"__name__": "notebook"}
    exec(source, cells)
    return run(cells["SPEC"])


@pytest.mark.parametrize("start", [from_a_file, from_a_notebook])
def test_the_same_code_is_the_same_run_and_any_edit_another(start):
    first = start(SOURCE)
    assert start(SOURCE).folder == first.folder
    assert len({first.folder, *(start(SOURCE.replace(*edit)).folder for edit in EDITS)}) == 4


def test_a_scenario_from_a_notebook_is_another_run_without_its_labels():
    scenarios = (UNLABELLED, dataclasses.replace(UNLABELLED, labels=True))
    assert len({run("lgm", scenario, options={"train.epochs": 1}).folder for scenario in scenarios}) == 2


def test_a_module_that_the_file_imports_counts_as_its_code(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    folders = set()
    for rate in ("0.01", "0.025"):
        Path("my_settings.py").write_text(f"RATE = {rate}")
        monkeypatch.delitem(sys.modules, "my_settings", raising=False)
        folders.add(from_a_file(SOURCE.replace("RATE = 0.01", "from my_settings import RATE")).folder)
    assert len(folders) == 2
