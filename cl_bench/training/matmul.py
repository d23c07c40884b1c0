"""Matrix products at full speed on AMD processors.

torch multiplies float32 matrices with MKL, which leaves their AVX-512 unused. It also ships oneDNN, which does not.
"""

import functools
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from ..common.errors import UsageError
from ..common.process import is_own_process

MIN_SIDE = 16
MIN_WORK = 2**21  # multiplications; below that, calling oneDNN costs more than it saves


SWITCH = "CL_BENCH_MATMUL"
_PREFERRED = ContextVar("kernel", default="auto")


@contextmanager
def preferring(name: str | None) -> Iterator[None]:
    """Within the block, a run has this kernel unless the environment names one. The two round differently."""
    token = _PREFERRED.set(name or "auto")
    try:
        yield
    finally:
        _PREFERRED.reset(token)


def kernel() -> Literal["torch", "onednn"]:
    """The one that a run uses. By default that is oneDNN where it is faster, unless the process is a host's."""
    choice = os.environ.get(SWITCH, "").strip().lower() or _PREFERRED.get()
    if choice not in ("auto", "torch", "onednn"):
        raise UsageError(f"{SWITCH} must be auto, torch or onednn, not {choice!r}.")
    wanted = is_own_process() and _is_faster() if choice == "auto" else choice == "onednn"
    return "onednn" if wanted and passes_self_test() else "torch"


@functools.cache
def _is_faster() -> bool:
    info = Path("/proc/cpuinfo")
    able = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return able and info.exists() and "AuthenticAMD" in info.read_text()


@functools.cache
def passes_self_test() -> bool:
    """The replacement rests on a private operator, which another version of torch may change or drop."""
    noise = torch.Generator().manual_seed(0)
    bias, a, b = (torch.randn(shape, generator=noise) for shape in ((130,), (140, 150), (150, 130)))
    try:
        with through_onednn():
            results = [torch.addmm(bias, a, b), a @ b.T.contiguous().T + bias, a.T.contiguous().T @ b + bias]
        exact = torch.addmm(bias.double(), a.double(), b.double()).float()
        agrees = all(torch.allclose(result, exact, rtol=1e-4, atol=1e-3) for result in results)
    except (AttributeError, RuntimeError, TypeError):
        agrees = False
    if not agrees:
        warnings.warn("oneDNN failed its self-test, so torch's own matrix products are used.", stacklevel=1)
    return agrees


def _suits(a: Tensor, b: Tensor) -> bool:
    if not (a.dtype == b.dtype == torch.float32 and a.ndim == b.ndim == 2):
        return False
    (rows, depth), (same, columns) = a.shape, b.shape
    large = depth == same and rows * depth * columns >= MIN_WORK and min(rows, depth, columns) >= MIN_SIDE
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
