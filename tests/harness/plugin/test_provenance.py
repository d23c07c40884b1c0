"""Changed plugin code never gets the old code's finished record."""

import dataclasses
import importlib
import linecache
import sys
from pathlib import Path

import pytest

import cl_bench
from cl_bench.plugin.registry import Registry
from support.runs import UNLABELLED, run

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
    name = f"<cell {hash(source)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)  # as IPython does
    exec(compile(source, name, "exec"), cells)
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


NEIGHBOUR = """
def other(config, context):
    return cl_bench.Learner(model=context.backbone())

@cl_bench.hookimpl
def cl_bench_strategies():
    yield cl_bench.Strategy(name="other", summary="", build=other)
"""


def code_of(source):
    Path("mine.py").write_text(source)
    entry = Registry([Path("mine.py")]).get(cl_bench.Strategy, "mine")
    return entry.plugin.provider(entry.spec)["code"]


def test_a_row_is_split_by_an_edit_of_its_method_but_not_by_a_comment_or_a_neighbour():
    beside = SOURCE.replace("\n@cl_bench.hookimpl\ndef cl_bench_strategies():\n", NEIGHBOUR)
    commented = SOURCE.replace("def make(momentum):", '# A remark\ndef make(momentum):\n    """And a docstring."""')
    assert len({SOURCE, beside, commented}) == 3
    assert code_of(SOURCE) == code_of(beside) == code_of(commented)
    assert len({code_of(SOURCE), *(code_of(SOURCE.replace(*edit)) for edit in EDITS)}) == 4


def test_what_a_method_imports_on_being_built_counts_by_name(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source, codes = (
        SOURCE.replace("        model = Net()", "        from helpers import Net\n        model = Net()"),
        [],
    )
    for helpers in ("SIZE = 1\nNet = [SIZE]", "SIZE = 1\nNet = [SIZE]\nOTHER = 2", "SIZE = 2\nNet = [SIZE]"):
        Path("helpers.py").write_text(helpers)
        importlib.invalidate_caches()
        codes.append(code_of(source))
    assert codes[0] == codes[1] != codes[2]


def test_a_run_whose_source_cannot_be_read_is_never_reused():
    cells = {"__name__": "typed_in"}
    exec(SOURCE, cells)
    with pytest.warns(UserWarning, match="source of mine cannot be read"):
        first, second = run(cells["SPEC"]), run(cells["SPEC"])
    assert first.folder != second.folder
    assert first.strategy.provider.code == second.strategy.provider.code  # its seeds still form one row
