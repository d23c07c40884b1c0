"""One seed, one result."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch

from ..common.hashing import digest


def derive(*parts: object) -> int:
    """A 32-bit seed that depends on all of `parts`."""
    return int(digest([repr(parts).encode()])[:8], 16)


def _repeatable_convolutions() -> AbstractContextManager[None]:
    """By default cuDNN may add in any order, and rounds float32 to ten bits."""
    return torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)


@contextmanager
def isolated(seed: int, device: torch.device) -> Iterator[None]:
    """Give the block its own random numbers, and leave those outside as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus), _repeatable_convolutions() if gpus else nullcontext():
        random.seed(seed)
        np.random.seed(seed)
        # torch.manual_seed seeds every accelerator too, and takes milliseconds over each that is not in use.
        (torch.manual_seed if device.type == "cuda" else torch.default_generator.manual_seed)(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)
