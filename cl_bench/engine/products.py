"""Matrix products at full speed on AMD processors.

torch multiplies float32 matrices with MKL, which leaves their AVX-512 unused. It also ships oneDNN, which does not.
"""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

MIN_SIDE = 16
MIN_WORK = 2**21  # multiplications; below that, calling oneDNN costs more than it saves


@functools.cache
def pays() -> bool:
    info = Path("/proc/cpuinfo")
    able = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return able and info.exists() and "AuthenticAMD" in info.read_text()


def _suits(a: Tensor, b: Tensor) -> bool:
    if not (a.dtype == b.dtype == torch.float32 and a.ndim == b.ndim == 2 and a.shape[1] == len(b)):
        return False
    large = len(a) * b.numel() >= MIN_WORK and min(len(a), *b.shape) >= MIN_SIDE
    return large and (b.is_contiguous() or b.T.is_contiguous())


def _linear(a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(a, b.T, bias, "none", [], "")
    return product


# With `out`, each of these is another operator, which keeps torch's own kernel.
def _mm(a: Tensor, b: Tensor) -> Tensor:
    return _linear(a, b, None) if _suits(a, b) else torch.mm(a, b, out=a.new_empty(0))


def _addmm(bias: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    if beta == alpha == 1 and _suits(a, b) and bias.shape == b.shape[1:] and bias.dtype == a.dtype:
        return _linear(a, b, bias.contiguous())
    return torch.addmm(bias, a, b, beta=beta, alpha=alpha, out=a.new_empty(0))


@contextmanager
def through_onednn() -> Iterator[None]:
    """Within the block, large products go to oneDNN. That is below autograd, so every model gets it unchanged."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):  # that a kernel is replaced
        library.impl("mm", _mm, "CPU")
        library.impl("addmm", _addmm, "CPU")
    try:
        yield
    finally:
        del library  # which puts torch's kernels back
