"""Scaled dot-product attention, by the faster route for the device."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

# Not cuDNN: it compiles a kernel for each new length, and lengths change with every batch.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Inputs are (n_sequences, n_heads, length, head_width). `bias` is added to the logits."""
    if not (query.is_cpu and query.dtype == torch.bfloat16):
        bias = None if bias is None else bias.to(query.dtype)
        with sdpa_kernel(_BACKENDS):
            return F.scaled_dot_product_attention(query, key, value, attn_mask=bias)
    # At these lengths, torch's fused CPU kernel takes twice as long in bfloat16.
    logits = (query * query.shape[3] ** -0.5) @ key.transpose(2, 3)
    if bias is not None:
        logits += bias.to(logits.dtype)
    return logits.softmax(3) @ value
