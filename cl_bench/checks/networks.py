"""The checks for a backbone or an encoder."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..common.randomness import isolated
from ..plugin.specs import Backbone, Encoder
from .findings import Finding, attempt

SIDE = 32


def examine(spec: Backbone | Encoder, name: str) -> Iterator[Finding]:
    """`name` is the spec's own, with any argument."""
    built: list[Any] = []
    x: Any = torch.rand(4, 3, SIDE, SIDE, generator=torch.Generator().manual_seed(0))
    if isinstance(spec, Encoder) and spec.medium == "text":
        x, name = ["a word", "some more words than that", "", "one"], name if ":" in name else spec.default or name

    def build(seed: int) -> tuple[Any, int | None]:
        with isolated(seed, torch.device("cpu")):
            module, features = (
                spec.build(name, (3, SIDE, SIDE), 1.0) if isinstance(spec, Backbone) else (spec.build(name), None)
            )
        if isinstance(spec, Encoder) and hasattr(module, "set_input_size"):
            module.set_input_size(SIDE, SIDE)
        return module.eval(), features

    def gives_features() -> str | None:
        module, features = build(0)
        built.append(module)
        shape = tuple(module(x).shape)
        if len(shape) == 2 and shape == (len(x), features or shape[1]):
            return None
        return f"It must return ({len(x)}, {features or 'features'}) for {len(x)} inputs, not {shape}."

    def ignores_the_batch() -> str | None:
        alone = torch.allclose(built[0](x[:1]), built[0](x)[:1], rtol=2e-3, atol=2e-3)
        return None if alone else "In eval mode, the features of a sample depend on the rest of its batch."

    def repeats() -> str | None:
        # A backbone is built under the run's seed. An encoder is the same for every run.
        same = torch.equal(built[0](x), build(int(isinstance(spec, Encoder)))[0](x))
        return None if same else "Two builds give different features. Load fixed weights, or seed their generator."

    first = attempt("gives a vector for each input", gives_features)
    yield first
    checks: dict[str, Callable[[], str | None]] = {
        "answers the same in any batch": ignores_the_batch,
        "repeats": repeats,
    }
    if first.status == "ok":
        yield from (attempt(*check) for check in checks.items())
