"""Sequences of different lengths, laid end to end in one matrix."""

from functools import cached_property

import torch
from torch import Tensor


class Packing:
    """Convert between packed rows (n_rows, ...) and a padded (n_sequences, longest, ...)."""

    def __init__(self, lengths: Tensor) -> None:
        self.lengths = lengths
        self.ends = lengths.cumsum(0)
        self.starts = self.ends - lengths
        steps = torch.arange(int(lengths.max()), device=lengths.device)
        self.mask = steps < lengths[:, None]  # (n_sequences, longest)
        self.sequence, self.position = self.mask.nonzero(as_tuple=True)  # (n_rows,) each
        self.is_rectangular = len(self.position) == self.mask.numel()
        self._rows = ((self.starts[:, None] + steps) * self.mask).flatten()
        self._slots = self.sequence * len(steps) + self.position

    @cached_property
    def bias(self) -> Tensor | None:
        """What to add to attention logits so that no row sees padding."""
        return None if self.is_rectangular else self.mask[:, None, None, :].float().log()

    def pad(self, packed: Tensor) -> Tensor:
        """Slots outside `mask` hold a copy of the first row, so callers must mask them."""
        if not self.is_rectangular:
            packed = packed.index_select(0, self._rows)
        return packed.unflatten(0, self.mask.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 1)
        return rows if self.is_rectangular else rows.index_select(0, self._slots)


class RangeSums:
    """Sum or average any ranges of rows, each in constant time."""

    def __init__(self, rows: Tensor) -> None:
        # In float32 even under autocast: differences of bfloat16 totals keep no digits.
        self._totals = torch.nn.functional.pad(rows.float(), (0, 0, 1, 0)).cumsum(0)

    def sum(self, starts: Tensor, ends: Tensor) -> Tensor:
        return self._totals.index_select(0, ends) - self._totals.index_select(0, starts)

    def mean(self, starts: Tensor, ends: Tensor) -> Tensor:
        """Empty ranges give zeros."""
        return self.sum(starts, ends) / (ends - starts).clamp(min=1)[:, None]
