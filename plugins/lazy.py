"""A method's spec is imported on every start, so its package hands out the classes that need torch only on demand."""

import importlib
from collections.abc import Callable, Collection


def from_plugin_module(package: str, names: Collection[str]) -> Callable[[str], object]:
    """A module `__getattr__` that finds `names` in the package's `plugin` module."""

    def lookup(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.plugin"), name)

    return lookup
