"""The linear layer where nearly all the time goes."""

import os
from typing import Any, Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .precision import product_dtype

# oneDNN and torch's wrapper for it each keep 1,024 compiled kernels, one for each shape. Batches
# rarely repeat a shape, so a long text would fill them with over 1 GB. They read this on first use.
for _variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_variable, "32")

Activation = Literal["none", "relu", "gelu", "gelu_tanh"]

_ONEDNN_ACTIVATIONS = {
    "none": ("none", ""),
    "relu": ("relu", ""),
    "gelu": ("gelu", "none"),
    "gelu_tanh": ("gelu", "tanh"),
}


class Projection(nn.Linear):
    """A linear layer and its activation, with an optional low-rank adapter.

    For prediction the weight is merged with the adapter, cast and laid out for oneDNN once,
    instead of on every call. `train()` drops that copy.
    """

    def __init__(self, n_in: int, n_out: int, activation: Activation = "none") -> None:
        super().__init__(n_in, n_out)
        self.activation = activation
        # One row's time goes to reading the weight, so a CPU is twice as fast with it in float16.
        self.halves_single_rows = False
        self.adapter_down: nn.Parameter | None = None
        self.adapter_up: nn.Parameter | None = None
        self._prepared: dict[tuple[torch.device, torch.dtype], tuple[Tensor, Tensor]] = {}
        self._frozen: dict[tuple[torch.device, torch.dtype], Tensor] = {}

    def forward(self, input: Tensor) -> Tensor:
        """Map (n_rows, n_in) to (n_rows, n_out)."""
        device = input.device
        dtype = product_dtype(device)
        input = input.to(dtype)
        if self.training or torch.is_grad_enabled():
            output = F.linear(input, self._training_weight(dtype), self.bias)
            if self.adapter_down is not None and self.adapter_up is not None:
                output = output + F.linear(F.linear(input, self.adapter_down), self.adapter_up)
            return self._activate(output)
        if self.halves_single_rows and len(input) == 1 and input.is_cpu and dtype == torch.float32:
            dtype = torch.float16
        if (device, dtype) not in self._prepared:
            self._prepared[device, dtype] = self._prepare(dtype)
        weight, bias = self._prepared[device, dtype]
        if weight.is_mkldnn:
            name, algorithm = _ONEDNN_ACTIVATIONS[self.activation]
            return torch.ops.mkldnn._linear_pointwise(input, weight, bias, name, [], algorithm)
        return self._activate(F.linear(input.to(dtype), weight, bias).to(input.dtype))

    def set_adapter(self, rank: int) -> None:
        """Fold any adapter into the weight, then add a new one unless `rank` is 0."""
        self.weight.data = self._merged_weight()
        self.adapter_down = self.adapter_up = None
        if rank:
            bound = self.in_features**-0.5
            down = self.weight.new_empty(rank, self.in_features).uniform_(-bound, bound)
            self.adapter_down = nn.Parameter(down)
            self.adapter_up = nn.Parameter(self.weight.new_zeros(self.out_features, rank))
        self._prepared, self._frozen = {}, {}

    def train(self, mode: bool = True) -> Self:
        self._prepared = {}
        return super().train(mode)

    def __getstate__(self) -> dict[str, Any]:
        # oneDNN's tensors cannot be pickled.
        return {**super().__getstate__(), "_prepared": {}, "_frozen": {}}

    def _training_weight(self, dtype: torch.dtype) -> Tensor:
        """Under an adapter the weight never changes, so it is cast once and not at each step."""
        if self.adapter_down is None or self.weight.requires_grad:
            return self.weight
        key = (self.weight.device, dtype)
        if key not in self._frozen:
            self._frozen = {key: self.weight.data.to(dtype)}
        return self._frozen[key]

    def _activate(self, output: Tensor) -> Tensor:
        if self.activation == "none":
            return output
        if self.activation == "relu":
            return F.relu(output)
        return F.gelu(output, approximate="tanh" if self.activation == "gelu_tanh" else "none")

    def _merged_weight(self) -> Tensor:
        if self.adapter_down is None or self.adapter_up is None:
            return self.weight.data
        with torch.autocast(self.weight.device.type, enabled=False):
            return torch.addmm(self.weight.data, self.adapter_up.data, self.adapter_down.data)

    def _prepare(self, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        weight = self._merged_weight().to(dtype)
        if weight.is_cpu and _onednn_supports(dtype):
            weight = torch.ops.mkldnn._reorder_linear_weight(weight)
        return weight, self.bias.data.to(dtype)


def _onednn_supports(dtype: torch.dtype) -> bool:
    return torch.backends.mkldnn.is_available() and (
        dtype == torch.float32
        or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )
