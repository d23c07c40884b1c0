"""Which devices compute in bfloat16."""

from typing import Any

from ..lazy import torch


def has_bfloat16(device: Any) -> bool:
    """Emulation does not count, as it is some three times slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):  # it answers for the current one
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    if torch.cpu._is_avx512_supported():  # oneDNN says yes to all of these, and emulates it on the older ones
        return bool(torch.cpu._is_avx512_bf16_supported())
    return bool(torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported())
