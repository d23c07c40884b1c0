"""The device, the threads and the memory of this process."""

import platform
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import torch

from ..common.errors import UsageError, one_line
from ..common.process import is_own_process, using_threads
from . import matmul

_DEVICE_FAULT = re.compile(r"CUDA|CUBLAS|cuDNN|CUDNN|\bHIP\b|MPS")


def _why_unusable(device: torch.device) -> str | None:
    """torch lists a GPU even if its build has no kernels for it, so one is tried."""
    try:
        torch.ones(1, device=device).add(1).cpu()
    except RuntimeError as error:
        return one_line(error)
    return None


def _first_usable() -> torch.device:
    for device in (torch.device("cuda", index) for index in range(torch.cuda.device_count())):
        if (cause := _why_unusable(device)) is None:
            return device
        warnings.warn(f"The GPU {device} is passed over, as torch cannot compute on it ({cause}).", stacklevel=1)
    return torch.device("cpu")


def choose_device(name: str) -> torch.device:
    name = name.strip().lower()
    if name == "auto":
        return _first_usable() if torch.cuda.is_available() else torch.device("cpu")
    if name == "cpu":
        return torch.device(name)
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise UsageError("The device mps is not there: it needs a Mac with Apple's GPU. Use --device cpu.")
        return torch.device(name)
    match = re.fullmatch(r"cuda(?::([0-9]{1,3}))?", name)
    if match is None:
        raise UsageError(f"There is no device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        others = f", or cuda:0 to cuda:{count - 1}" if count else ""
        raise UsageError(f"The device {name} is not there: torch sees {count} GPUs. Use --device cpu{others}.")
    if cause := _why_unusable(device := torch.device("cuda", index)):
        raise UsageError(f"torch cannot compute on {device} ({cause}). Use --device cpu, or another build of torch.")
    return device


def processor() -> str:
    """Its name, and the vector instructions that torch uses on it, which decide its speed and its rounding."""
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return f"{name}, {torch.backends.cpu.get_cpu_capability()}"


def is_device_fault(error: BaseException) -> bool:
    """True if a GPU has failed, is full, or lacks what was asked of it, as Apple's lacks float64."""
    raised_by_torch = isinstance(error, RuntimeError | TypeError)
    return isinstance(error, torch.OutOfMemoryError) or (raised_by_torch and bool(_DEVICE_FAULT.search(str(error))))


@contextmanager
def within_limits_of(device: torch.device) -> Iterator[None]:
    """Turn a fault of the device into a message."""
    try:
        yield
    except Exception as error:
        if device.type == "cpu" or not is_device_fault(error):
            raise
        raise UsageError(
            f"This run cannot use {device} ({one_line(error)}).\nIts files are not at fault. Try again, or use "
            "--device cpu."
        ) from error


@contextmanager
def tuned(threads: int | None) -> Iterator[None]:
    """Set the thread count, speed up matrix products, and flush denormals, which Adam's decaying moments become."""
    flushed = sys.float_info.min / 2 == 0
    with using_threads(threads):
        if is_own_process() or torch.get_num_threads() == 1:  # a thread that torch starts would flush them for good
            torch.set_flush_denormal(True)
        try:
            with matmul.through_onednn() if matmul.kernel() == "onednn" else nullcontext():
                yield
        finally:
            torch.set_flush_denormal(flushed)


def reset_peak_rss() -> None:
    """Forget the earlier runs of this process. Only Linux can."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_rss() -> int | None:
    if sys.platform == "win32":
        return None
    with suppress(OSError, IndexError):
        return 1024 * int(re.findall(r"VmHWM:\s*([0-9]+)", Path("/proc/self/status").read_text())[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
