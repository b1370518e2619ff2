"""Scaled dot-product attention, by the faster route for the device."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

# Not cuDNN: it compiles a kernel for each new length, and lengths change with every batch.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Inputs are (n_sequences, n_heads, length, head_width). `bias` is added to the logits."""
    if _is_fused(query):
        bias = None if bias is None else bias.to(query.dtype)
        with sdpa_kernel(_BACKENDS):
            return F.scaled_dot_product_attention(query, key, value, attn_mask=bias)
    logits = (query * query.shape[3] ** -0.5) @ key.transpose(2, 3)
    if bias is not None:
        logits += bias.to(logits.dtype)
    return logits.softmax(3) @ value


def attend_causally(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """There is a query for each key, or for the last one alone."""
    if query.shape[2] == 1:
        return attend(query, key, value, None)
    if _is_fused(query):
        with sdpa_kernel(_BACKENDS):  # without a mask, these skip the hidden half
            return F.scaled_dot_product_attention(query, key, value, is_causal=True)
    return attend(query, key, value, causal_bias(query))


def causal_bias(query: Tensor) -> Tensor:
    """What to add to the logits so that no query sees later keys."""
    length = query.shape[2]
    return torch.full((length, length), -torch.inf, device=query.device).triu(1)


def _is_fused(query: Tensor) -> bool:
    # At these lengths, torch's fused CPU kernel takes twice as long in bfloat16.
    return not (query.is_cpu and query.dtype == torch.bfloat16)


class KeyValueCache:
    """One layer's keys and values of the text so far."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.length = 0

    def extend(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Add these, and return all. The shapes are those of `attend`."""
        if not self.length:
            self._held = key.new_empty(2, *key.shape[:2], self.capacity, key.shape[3])
        start, self.length = self.length, self.length + key.shape[2]
        keys, values = self._held[:, :, :, : self.length]
        keys[:, :, start:], values[:, :, start:] = key, value
        return keys, values
