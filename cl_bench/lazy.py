"""Public names that are imported on first use, so that listing plugins does not load torch."""

import importlib
from collections.abc import Callable, Mapping, Sequence


def lazy_names(package: str, modules: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """Return a module `__getattr__` for `package`. `modules` maps each submodule to the names that it defines."""
    homes = {name: module for module, names in modules.items() for name in names}

    def lookup(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return lookup
