"""Importing Avalanche without the libraries that it needs only for features which few runs use."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# With the functions that Avalanche 0.6 imports from each by name. Together they take longer to import than torch.
_PUT_OFF = {
    "torchmetrics": (),
    "torchmetrics.functional": ("accuracy",),
    "wandb": (),
    "qpsolvers": (),
    "GPUtil": (),
    "gdown": (),
}


def stand_in(name: str, functions: Sequence[str] = ()) -> ModuleType:
    """A module that imports the real one when it is first used, or when one of `functions` is called."""

    def find(attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__version__":  # which tools ask of every object
            raise AttributeError(attribute)
        return getattr(import_module(name), attribute)

    def later(attribute: str) -> Any:
        return lambda *arguments, **keywords: find(attribute)(*arguments, **keywords)

    module = ModuleType(name)
    vars(module).update({function: later(function) for function in functions}, __getattr__=find)
    return module


class LightAvalanche(SourceFileLoader):
    """An import hook. Whoever imports Avalanche first, it gets stand-ins for those libraries, and keeps them."""

    def __init__(self) -> None:
        """Its name and path are set when Avalanche is asked for."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "avalanche" else None
        if spec is not None:
            self.name, self.path, spec.loader = name, str(spec.origin), self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        import_module("torchvision")  # which searches the modules that are loaded
        absent = [name for name in _PUT_OFF if name.partition(".")[0] not in sys.modules]
        sys.modules.update({name: stand_in(name, _PUT_OFF[name]) for name in absent})
        try:
            super().exec_module(module)
        finally:
            for name in absent:
                del sys.modules[name]
