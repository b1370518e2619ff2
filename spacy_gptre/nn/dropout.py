"""Dropout that draws a quarter of the random numbers on a CPU, where they are slow."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """Off until the trainer sets `p`."""

    def __init__(self) -> None:
        super().__init__(0.0)

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        # Each 64-bit draw decides four elements.
        draws = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        keep = draws.view(torch.int16)[: input.numel()] >= int((self.p - 0.5) * 2**16)
        return input * keep.view(input.shape) / (1 - self.p)
