"""The same float32 arithmetic on a GPU in training, in `predict` and in an encoder."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_turn = threading.Lock()
_settings = ExitStack()
_users = 0


@contextmanager
def full_precision(device: Any) -> Iterator[None]:
    """By default cuDNN may add in any order, and rounds float32 to ten bits (TF32).

    The settings belong to the whole process, so the first thread to come sets them, and the last one restores them.
    """
    global _users
    if device.type != "cuda":
        yield
        return
    import torch

    with _turn:
        if not _users:
            cudnn = torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)
            _settings.enter_context(cudnn)
            _settings.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        _users += 1
    try:
        yield
    finally:
        with _turn:
            _users -= 1
            if not _users:
                _settings.close()
