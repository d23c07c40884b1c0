"""Options of every type that pydantic has, from the text of `--set`."""

import pytest
from pydantic import BaseModel, Field

import cl_bench
from cl_bench.common.wording import text
from cl_bench.planning.options import configure
from cl_bench.planning.values import stored


class Inner(BaseModel):
    depth: int = 1
    names: list[str] = []


class Options(cl_bench.Config):
    layers: frozenset[str] = frozenset()
    weights: dict[str, float] = Field(default_factory=dict)
    inner: Inner = Inner()
    rate: float = Field(default=1, alias="lambda")
    sizes: int | list[int] | None = None


def options(**values):
    return configure(Options, "strategy", {f"strategy.{key}": value for key, value in values.items()})


@pytest.mark.parametrize(
    ("key", "typed", "field", "value"),
    [
        ("layers", "b,a", "layers", {"a", "b"}),
        ("weights", '{"a": 1}', "weights", {"a": 1}),
        ("weights", "a=1,b=2", "weights", {"a": 1, "b": 2}),
        ("weights.a", "3", "weights", {"a": 3}),
        ("inner.names", "x,y", "inner", Inner(names=["x", "y"])),
        ("inner", '{"depth": 4}', "inner", Inner(depth=4)),
        ("lambda", "2", "rate", 2),
        ("rate", "2", "rate", 2),
        ("sizes", "3", "sizes", 3),
        ("sizes", "3,4", "sizes", [3, 4]),
        ("sizes", "none", "sizes", None),
    ],
)
def test_a_value_is_read_and_comes_back_from_its_record(key, typed, field, value):
    config = options(**{key: typed})
    assert getattr(config, field) == value
    assert options(**{name: text(part) for name, part in stored(config).items()}) == config


def test_a_set_is_stored_in_one_order_so_that_its_run_resumes():
    assert stored(options(layers=",".join("qwertzuiop")))["layers"] == sorted("qwertzuiop")
