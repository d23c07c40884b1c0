"""CUDA's rules of placement, on a machine without a GPU.

torch's fake tensors hold no values, and most methods branch on some. So these tensors are real ones on the CPU, whose
storage is marked. They call their device cuda:0, and refuse what CUDA refuses.
"""

import contextlib
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU = torch.device("cuda", 0)
ANY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "reshape_as"}


def place(tensor):
    """True on the GPU. None within vmap, where there is no storage to ask."""
    try:
        return getattr(tensor.untyped_storage(), "on_gpu", False)
    except (NotImplementedError, RuntimeError):
        return None


def put(result, on_gpu):
    for tensor in tree_leaves(result):
        if isinstance(tensor, Tensor) and place(tensor) is not None:
            tensor.untyped_storage().on_gpu = on_gpu
    return result


def is_gpu(device):
    return isinstance(device, torch.device | str) and str(device).startswith("cuda")


class PretendGPU(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name == "__get__":
            return self.attribute(func, *args)
        if name in ("device", "_parse_to"):
            return func(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        tensors = tensors[:1] if name == "__deepcopy__" else tensors  # the others are in its memo
        spelled = (*(args if name == "to" else ()), kwargs.get("device"))
        asked = [one for one in spelled if isinstance(one, torch.device | str)]
        if name in ("to", "type_as") and len(tensors) > 1:
            asked = [GPU if place(tensors[1]) else "cpu"]
        asked = {"cpu": ["cpu"], "cuda": [GPU]}.get(name, asked)
        args, kwargs = tree_map(lambda a: torch.device("cpu") if asked and is_gpu(a) else a, (args, kwargs))
        if asked:
            return self.placed(Tensor.cpu if name == "cuda" else func, args, kwargs, is_gpu(asked[0]))
        if name in ("numpy", "__array__") and place(args[0]):
            raise TypeError("A tensor on the GPU cannot become a numpy array.")
        self.check(name, args, tensors)
        result = func(*args, **kwargs)
        if name in ("copy_", "__set__") or not any(map(place, tensors)):
            return result
        return put(result, True)

    def attribute(self, func, tensor):
        name, on_gpu = getattr(func.__self__, "__name__", ""), place(tensor) is not False
        if name in ("device", "is_cuda", "is_cpu") and on_gpu:
            return {"device": GPU, "is_cuda": True, "is_cpu": False}[name]
        return put(func(tensor), True) if name == "grad" and on_gpu else func(tensor)

    def placed(self, func, args, kwargs, on_gpu):
        if on_gpu and kwargs.get("generator") is not None:
            raise RuntimeError("A generator of the CPU cannot draw on the GPU.")
        result = func(*args, **kwargs)
        if not isinstance(result, Tensor) or place(result) in (None, on_gpu):
            return result
        return put(result if kwargs.get("requires_grad") else result.clone(), on_gpu)

    def check(self, name, args, tensors):
        if name in ("__getitem__", "__setitem__"):  # an index may come from the CPU, but not go there
            indices = [leaf for leaf in tree_leaves(args[1]) if isinstance(leaf, Tensor) and leaf.ndim]
            if place(args[0]) is False and any(map(place, indices)):
                raise RuntimeError("A tensor on the CPU cannot take an index from the GPU.")
            tensors = [args[0], *(value for value in args[2:] if isinstance(value, Tensor) and indices)]
        elif name in ANY_MIX:
            return
        if any(map(place, tensors)) and any(place(tensor) is False and tensor.ndim for tensor in tensors):
            raise RuntimeError(f"{name} got tensors on both the GPU and the CPU.")


@contextlib.contextmanager
def pretend_gpu():
    answers = {"device_count": 1, "get_device_name": "a pretended GPU", "get_rng_state": None, "set_rng_state": None}
    with contextlib.ExitStack() as stack:
        for name, value in answers.items():
            stack.enter_context(mock.patch.object(torch.cuda, name, return_value=value))
        stack.enter_context(mock.patch.object(torch.cuda, "device", return_value=contextlib.nullcontext()))
        stack.enter_context(PretendGPU())
        yield
