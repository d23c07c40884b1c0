"""Importing Avalanche without the libraries that it needs only for features which few runs use."""

import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

from .garbage import uncollected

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


def import_avalanche() -> None:
    if "avalanche" in sys.modules:
        return
    with warnings.catch_warnings(action="ignore"), uncollected():  # the collector would add a third to start-up
        import_module("torchvision")  # which searches the modules that are loaded
        absent = [name for name in _PUT_OFF if name.partition(".")[0] not in sys.modules]
        sys.modules.update({name: stand_in(name, _PUT_OFF[name]) for name in absent})
        try:
            import_module("avalanche")
        finally:
            for name in absent:
                del sys.modules[name]


def import_onnxruntime() -> ModuleType:
    """With its telemetry off, as its Privacy.md says. It reads the variable when it starts, so that stays set."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return import_module("onnxruntime")
