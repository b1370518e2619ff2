"""Whole documents as a network reads them. An entity is a group of mentions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from .batch import Batch
from .packing import Packing

NO_SENTENCE = -1


class Salience(NamedTuple):
    """How prominent an entity is in its text."""

    n_mentions: int
    tenths: int  # of the mentions of its type's commonest entity
    sentences_before: int  # its first mention
    sentences_after: int  # its last mention


class Slots:
    """Gives each of a window's distinct entities a slot."""

    def __init__(self, windows: Tensor, entities: Tensor) -> None:
        """Both are (n_mentions,). Every window has a mention."""
        keys, rows = ((windows << 32) + entities).unique(return_inverse=True)
        packing = Packing((keys >> 32).bincount())
        self.mask = packing.mask  # (n_windows, n_slots)
        self.of_mentions = packing.position[rows]
        self._entities = packing.pad(keys & (2**32 - 1))

    def meetings(self) -> tuple[Tensor, ...]:
        """Index (n_windows, n_slots, n_slots) at each unordered pair."""
        return (self.mask[:, :, None] & self.mask[:, None]).triu(1).nonzero(as_tuple=True)

    def pairs(self) -> Tensor:
        """The entities (n_meetings, 2) of `meetings`."""
        windows, *slots = self.meetings()
        return torch.stack([self._entities[windows, each] for each in slots], dim=1)


@dataclass(frozen=True)
class Passages:
    """As many windows as the transformer reads at once, with the mentions in them."""

    batch: Batch
    sentences: Tensor  # (n_words,): a number that each word shares with the rest of its sentence
    spans: Tensor  # (n_mentions, 2)
    entities: Tensor  # (n_mentions,)
    shares: Tensor  # (n_mentions,): one over the number of windows that hold the mention

    @cached_property
    def slots(self) -> Slots:
        return Slots(self.batch.window_of(self.spans), self.entities)

    def piece_sentences(self) -> Tensor:
        """Return (n_windows, longest). Padding and the start and end pieces have no sentence."""
        batch = self.batch
        words, pieces = unroll(*batch.word_pieces.unbind(1))
        sentences = torch.full_like(batch.ids, NO_SENTENCE)
        sentences[pieces] = self.sentences[words]
        return batch.pieces.pad(sentences).masked_fill(~batch.pieces.mask, NO_SENTENCE)


@dataclass(frozen=True)
class Documents:
    """Entities are numbered through all of the documents."""

    parts: list[Passages]
    types: Tensor  # (n_entities,), an index into the scheme's `type_names`, or UNTYPED
    sizes: Tensor  # (n_documents,): how many entities each has
    salience: Tensor  # (n_entities, len(Salience._fields))

    @property
    def n_texts(self) -> int:
        return len(self.sizes)


@dataclass(frozen=True)
class Facts:
    """The annotation of some `Documents`."""

    relations: Tensor  # (n_relations, 3): head entity, tail entity, label
    unrelated: Tensor  # (n_unrelated, 2)
    partial: Tensor  # (n_entities,): its document leaves other pairs unknown


class PairNumbers:
    """Numbers each unordered pair of a document's entities, so that none need be listed."""

    def __init__(self, sizes: Tensor) -> None:
        ends = sizes.cumsum(0).repeat_interleave(sizes)
        n_later = ends - 1 - torch.arange(len(ends), device=sizes.device)
        self._ends = n_later.cumsum(0)
        self._starts = self._ends - n_later
        self.count = int(self._ends[-1])

    def of(self, pairs: Tensor) -> Tensor:
        """Map pairs (n_pairs, 2), in either order, to numbers."""
        first, second = pairs.aminmax(dim=1)
        return self._starts[first] + second - first - 1

    def pairs(self, numbers: Tensor) -> Tensor:
        """The inverse of `of`. The lower entity comes first."""
        first = torch.searchsorted(self._ends, numbers, right=True)
        return torch.stack([first, first + 1 + numbers - self._starts[first]], dim=1)


def unroll(starts: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
    """List every index in these ranges, after the row of its range."""
    ranges = Packing(ends - starts)
    return ranges.sequence, starts[ranges.sequence] + ranges.position
