"""`torch` and `functional`, for the top of a plugin's file. torch is imported when one of them is first used.

Examples:
    >>> from cl_bench.lazy import functional, torch
    >>> functional.relu(torch.tensor([-1.0, 2.0]))
    tensor([0., 2.])
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["functional", "torch"]


def _stand_in(name: str) -> ModuleType:
    # `lazy_loader.load` would put it in `sys.modules`, where scipy and matplotlib look for torch and so wake it.
    def find(attribute: str) -> object:
        if attribute.startswith("__"):  # which tools ask of every object
            raise AttributeError(attribute)
        return getattr(import_module(name), attribute)

    module = ModuleType(name)
    vars(module)["__getattr__"] = find
    return module


if TYPE_CHECKING:
    import torch
    from torch.nn import functional
else:
    torch, functional = _stand_in("torch"), _stand_in("torch.nn.functional")
