"""`torch` and `functional`, for the top of a plugin's file. torch is imported when one of them is first used.

Examples:
    >>> from cl_bench.lazy import functional, torch
    >>> functional.relu(torch.tensor([-1.0, 2.0]))
    tensor([0., 2.])
"""

from typing import TYPE_CHECKING

from .common.libraries import stand_in

__all__ = ["functional", "torch"]


if TYPE_CHECKING:
    import torch
    from torch.nn import functional
else:
    # `lazy_loader.load` would put it in `sys.modules`, where scipy and matplotlib look for torch and so wake it.
    torch, functional = stand_in("torch"), stand_in("torch.nn.functional")
