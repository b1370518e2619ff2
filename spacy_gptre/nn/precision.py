"""Which number format the matrix products use."""

from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(
        features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16")
    )


def autocast(precision: Precision, device: torch.device) -> torch.autocast:
    enabled = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


def product_dtype(device: torch.device) -> torch.dtype:
    """The format that the enclosing `autocast` chose."""
    return torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
