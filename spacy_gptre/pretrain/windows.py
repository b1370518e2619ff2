"""Which windows of text a run reads, and when (Eberts, 2019, section 2.3.3).

Each step's windows follow from the seed and its number alone. So a resumed run reads what an
unbroken one would, and any number of processes read what one would.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ..errors import GptreError
from .settings import Data
from .store import Store

# A table of windows has the columns store, document, offset and length.
_OFFSET, _LENGTH = 2, 3


@dataclass(frozen=True)
class Windows:
    """Laid end to end."""

    ids: Tensor
    lengths: Tensor


def choose_validation(stores: Sequence[Store], data: Data, seed: int) -> list[list[int]]:
    """Draw documents from each store: its share, but at least one, and never all."""
    chosen = []
    for store in stores:
        usable = _usable(store, data)
        if not len(usable):
            raise GptreError(
                f"No document in {store.path} has {_shortest(data)} pieces. Leave this store out, "
                'or set data.short_documents = "pad".'
            )
        count = max(round(data.validation_share * len(usable)), data.validation_share > 0)
        drawn = np.random.default_rng(seed).permutation(usable)[: min(count, len(usable) - 1)]
        chosen.append(sorted(drawn.tolist()))
    if data.validation_share and not any(chosen):
        raise GptreError(
            f"{stores[0].path} has one document, so none can be held out. Split the text into "
            "several files, or set data.validation_share = 0."
        )
    return chosen


class Corpus:
    """Stores, split into documents for training and for validation."""

    def __init__(
        self, stores: Sequence[Store], validation: Sequence[list[int]], data: Data, seed: int
    ) -> None:
        self.stores = stores
        self._context, self._seed = data.context, seed
        pairs = list(zip(stores, validation, strict=True))
        self._held_out = self._whole(validation)
        self.training = self._whole([np.setdiff1d(_usable(s, data), held) for s, held in pairs])
        self._n_windows = (self.training[:, _LENGTH] // data.context).clip(min=1)
        self.windows_per_epoch = int(self._n_windows.sum())
        self._epoch, self._table = -1, self.training

    def draw(self, start: int, count: int) -> np.ndarray:
        """Return a stretch of the endless table of training windows, epoch after epoch."""
        parts = []
        while count:
            epoch, row = divmod(start, self.windows_per_epoch)
            if epoch != self._epoch:
                self._epoch, self._table = epoch, self._shuffle(epoch)
            parts.append(self._table[row : row + count])
            start, count = start + len(parts[-1]), count - len(parts[-1])
        return np.concatenate(parts)

    def validation(self, limit: int) -> np.ndarray:
        """The same windows each time. They do not overlap."""
        counts = (self._held_out[:, _LENGTH] // self._context).clip(min=1)
        table = self._held_out.repeat(counts, axis=0)
        numbers = np.arange(len(table)) - (counts.cumsum() - counts).repeat(counts)
        table[:, _OFFSET] = numbers * self._context
        table[:, _LENGTH] = table[:, _LENGTH].clip(max=self._context)
        return np.random.default_rng(self._seed).permutation(table)[:limit]

    def read(self, table: np.ndarray, size: int) -> list[Windows]:
        """Read these windows in order, in groups of `size`."""
        windows: dict[int, np.ndarray] = {}
        for number in np.unique(table[:, 0]):
            rows = np.flatnonzero(table[:, 0] == number)
            windows.update(zip(rows, self.stores[number].read(table[rows, 1:]), strict=True))
        groups = (range(len(table))[row : row + size] for row in range(0, len(table), size))
        return [
            Windows(
                torch.from_numpy(np.concatenate([windows[row] for row in rows])),
                torch.from_numpy(table[rows, _LENGTH]),
            )
            for rows in groups
        ]

    def _whole(self, documents: Sequence[list[int] | np.ndarray]) -> np.ndarray:
        tables = []
        for number, rows in enumerate(documents):
            rows = np.asarray(rows, np.int64)
            columns = np.broadcast_arrays(number, rows, 0, self.stores[number].lengths[rows])
            tables.append(np.stack(columns, axis=1))
        return np.concatenate(tables)

    def _shuffle(self, epoch: int) -> np.ndarray:
        """A document gives as many windows as would tile it, but at random offsets."""
        rng = np.random.default_rng([self._seed, epoch])
        table = self.training.repeat(self._n_windows, axis=0)
        table = table[rng.permutation(len(table))]
        lengths = table[:, _LENGTH].clip(max=self._context)
        table[:, _OFFSET] = rng.integers(table[:, _LENGTH] - lengths, endpoint=True)
        table[:, _LENGTH] = lengths
        return table


def count_targets(table: np.ndarray) -> int:
    """Every piece but a window's first is predicted."""
    return int((table[:, _LENGTH] - 1).sum())


@dataclass
class Steps(Dataset):
    """Maps a step to one process's micro-batches, and the number of targets in all processes."""

    corpus: Corpus
    batch_size: int
    micro_batch_size: int
    rank: int
    n_processes: int

    def __getitem__(self, step: int) -> tuple[list[Windows], int]:
        table = self.corpus.draw(step * self.batch_size, self.batch_size)
        own = np.split(table, self.n_processes)[self.rank]
        return self.corpus.read(own, self.micro_batch_size), count_targets(table)


def _shortest(data: Data) -> int:
    return data.context if data.short_documents == "drop" else 2


def _usable(store: Store, data: Data) -> np.ndarray:
    return np.flatnonzero(store.lengths >= _shortest(data))
