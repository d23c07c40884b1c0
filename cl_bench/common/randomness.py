"""One seed, one result."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from .arithmetic import full_precision
from .hashing import digest


def derive(*parts: object) -> int:
    """A 32-bit seed that depends on all of `parts`."""
    return int(digest([repr(parts).encode()])[:8], 16)


@contextmanager
def isolated(seed: int, device: torch.device) -> Iterator[None]:
    """Give the block its own random numbers, and leave those outside as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    gpus = [] if device.type == "cpu" else [device]
    forked = torch.random.fork_rng(gpus, device_type=device.type if gpus else "cuda")
    with forked, full_precision(device):
        random.seed(seed)
        np.random.seed(seed)
        # torch.manual_seed seeds every accelerator too, and takes milliseconds over each that is not in use.
        (torch.manual_seed if gpus else torch.default_generator.manual_seed)(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


_TAKE_A_GENERATOR = {
    *(torch.rand, torch.randn, torch.randint, torch.randperm, torch.normal, torch.bernoulli, torch.multinomial),
    *(Tensor.uniform_, Tensor.normal_, Tensor.random_, Tensor.exponential_, Tensor.bernoulli_),
    *(Tensor.bernoulli, Tensor.multinomial, torch.poisson, torch._standard_gamma, torch._sample_dirichlet),
    *(nn.init.uniform_, nn.init.normal_, nn.init.kaiming_uniform_),
}
_FILL_A_COPY: dict[Any, Any] = {torch.rand_like: Tensor.uniform_, torch.randn_like: Tensor.normal_}


class PrivateRandom(TorchFunctionMode):
    """Within the block, this thread's torch draws come from generators of its own.

    They are the numbers that `isolated` gives for the same seed, but no global generator is seeded or advanced.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._seed = seed
        self._generators: dict[torch.device, torch.Generator] = {}

    def _generator(self, args: Sequence[Any], kwargs: dict[str, Any]) -> torch.Generator:
        tensors = [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]
        device = torch.device(kwargs.get("device") or (tensors[0].device if tensors else "cpu"))
        device = torch.device("cpu") if device.type == "meta" else device
        if device not in self._generators:
            self._generators[device] = torch.Generator(device).manual_seed(self._seed)
        return self._generators[device]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _TAKE_A_GENERATOR and kwargs.get("generator") is None:
            return func(*args, **kwargs | {"generator": self._generator(args, kwargs)})
        if func in _FILL_A_COPY and "generator" not in kwargs:
            return _FILL_A_COPY[func](torch.empty_like(*args, **kwargs), generator=self._generator(args, kwargs))
        if func is functional.dropout and kwargs["training"] and 0 < kwargs["p"] < 1:
            kept = torch.empty_like(args[0]).bernoulli_(1 - kwargs["p"], generator=self._generator(args, {}))
            return args[0] * kept / (1 - kwargs["p"])
        return func(*args, **kwargs)
