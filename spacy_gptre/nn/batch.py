"""What goes into a network and what comes out.

A span is a pair of word indices, counted through the whole batch, with the end exclusive.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from .packing import Packing

UNTYPED = -1
ANY_TYPE = "*"  # in `type_pairs`


def pieces_per_batch(device: torch.device) -> int:
    """Enough to keep the device busy."""
    return 16384 if device.type == "cuda" else 1536


@dataclass(frozen=True)
class Scheme:
    """What a model can predict."""

    labels: tuple[str, ...] = ()
    entity_types: tuple[str, ...] = ()
    max_span_length: int = 1  # in words
    nested: bool = False
    symmetric: tuple[str, ...] = ()
    type_pairs: dict[str, list[list[str]]] = field(default_factory=dict)

    @property
    def type_names(self) -> tuple[str, ...]:
        """What type indices refer to: the model's types, then others that `type_pairs` names."""
        named = {name for pairs in self.type_pairs.values() for pair in pairs for name in pair}
        return (*self.entity_types, *sorted(named.difference(self.entity_types, [ANY_TYPE])))

    def one_hot(self, types: Tensor) -> Tensor:
        """Map indices (n,) to (n, n_entity_types). A type that the model lacks gives zeros."""
        return (types[:, None] == torch.arange(len(self.entity_types), device=types.device)).float()


@dataclass(frozen=True)
class Batch:
    """Windows of text, laid end to end."""

    ids: Tensor  # (n_pieces,)
    pieces: Packing
    words: Packing
    word_pieces: Tensor  # (n_words, 2): each word's range of pieces
    states: Tensor | None = None  # (n_pieces, width), if a shared encoder has supplied them

    @property
    def n_texts(self) -> int:
        """How many losses it adds up."""
        return len(self.words.lengths)

    def piece_ranges(self, spans: Tensor) -> tuple[Tensor, Tensor]:
        """Map spans (n_spans, 2) to their first piece and the one after their last."""
        return self.word_pieces[spans[:, 0], 0], self.word_pieces[spans[:, 1] - 1, 1]

    def window_of(self, spans: Tensor) -> Tensor:
        return self.words.sequence[spans[:, 0]]

    def all_spans(self, max_length: int) -> Tensor:
        """List the spans (n_spans, 2) that fit a window, ordered by start and then end."""
        words = self.words
        words_left = words.lengths[words.sequence] - words.position
        lengths = torch.arange(min(max_length, words.mask.shape[1]), device=self.ids.device)
        starts, extra = (lengths < words_left[:, None]).nonzero(as_tuple=True)
        return torch.stack([starts, starts + extra + 1], dim=1)


@dataclass(frozen=True)
class Entities:
    spans: Tensor  # (n_entities, 2), window by window
    types: Tensor  # (n_entities,), an index into the scheme's `type_names`, or UNTYPED


@dataclass(frozen=True)
class Gold(Entities):
    """The annotation of a batch. Relations refer to rows of `spans`, which has no repeats."""

    relations: Tensor  # (n_relations, 3): head, tail, label
    unrelated: Tensor  # (n_unrelated, 2): head, tail
    pairs_partial: Tensor  # (n_windows,): other pairs are unknown rather than unrelated
    spans_partial: Tensor  # (n_windows,): the text may hold entities that nobody marked


@dataclass(frozen=True)
class Found:
    """The predictions for a batch, as plain lists. Relations refer to rows of `spans`."""

    spans: list[tuple[int, int]]
    types: list[int]
    standalone: list[bool]  # whether to report the entity even if it is in no relation
    relations: list[tuple[int, int, int, float]]  # head, tail, label, score
