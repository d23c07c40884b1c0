"""Each public class and function has its parameters described, and an example that runs."""

import dataclasses
import doctest
import importlib
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import cl_bench
from cl_bench import data, lazy, networks

MODULES = [
    "cl_bench",
    "cl_bench.data",
    "cl_bench.networks",
    *(f"cl_bench_plugins.{p}" for p in ("evt", "limix", "openvae")),
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
    if name != "hookimpl"  # pluggy's marker
} | {"cl_bench.lazy": lazy}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PUBLIC)
@pytest.mark.slow
def test_its_example_runs(name):
    value = PUBLIC[name]
    names = {"cl_bench": cl_bench, "data": data, "networks": networks, "torch": torch, "np": np, "Path": Path}
    names |= (
        {name.rpartition(".")[2]: value, "__name__": "example"}
        if name.startswith("cl_bench_")
        else {"__name__": "example"}
    )
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(value), names, name, None, 0)
    result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    assert (result.failed, result.attempted > 0) == (0, True)


@pytest.mark.parametrize("name", PUBLIC)
def test_its_parameters_are_described(name):
    value = PUBLIC[name]
    described = set(re.findall(r"^    \**(\w+): ", inspect.getdoc(value), re.MULTILINE))
    if dataclasses.is_dataclass(value):
        source = "".join(map(inspect.getsource, filter(dataclasses.is_dataclass, value.__mro__)))
        described |= set(re.findall(r'^    (\w+): .*\n    """', source, re.MULTILINE))
        assert {field.name for field in dataclasses.fields(value)} <= described
    elif inspect.isfunction(function := vars(value).get("__init__") if inspect.isclass(value) else value):
        assert (
            getattr(value, "_is_protocol", False) or set(inspect.signature(function).parameters) - {"self"} == described
        )
