"""Ways to show a transformer which two entities are meant, and which states to read after it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import Batch, Entities, Scheme, pieces_per_batch
from .head import Encoder, encode, own_transformer
from .packing import Packing, RangeSums
from .transformer import GPTransformer, TransformerConfig


@dataclass(frozen=True)
class PairText:
    """Encoded sequences, and where in them each pair's entities lie."""

    states: Tensor  # (n_pieces, width)
    ids: Tensor  # (n_pieces,); an inserted marker has an id past the vocabulary
    pieces: Packing
    ranges: Tensor  # (n_pairs, 2, 2): each entity's range of pieces

    def range_of(self, part: str) -> tuple[Tensor, Tensor]:
        """Return the starts and ends (n_pairs,) of a part of each pair's sequence."""
        first_start, first_end, second_start, second_end = self.ranges.flatten(1).unbind(1)
        sequence = self.pieces.sequence[first_start]
        start, end = self.pieces.starts[sequence] + 1, self.pieces.ends[sequence] - 1
        gap_start = first_end.minimum(second_end)
        return {
            "before": (start, first_start.minimum(second_start)),
            "first": (first_start, first_end),
            "between": (gap_start, first_start.maximum(second_start).maximum(gap_start)),
            "second": (second_start, second_end),
            "after": (second_end.maximum(first_end), end),
            "text": (start, end),
            "end": (end, end + 1),
        }[part]


class Rewriter(nn.Module):
    """Encodes a sequence of its own for each pair."""

    n_inserted = 0

    def __init__(self, config: TransformerConfig, scheme: Scheme) -> None:
        super().__init__()

    def forward(
        self, transformer: GPTransformer, batch: Batch, ranges: Tensor, types: Tensor
    ) -> PairText:
        """ranges: (n_pairs, 2, 2), pieces of the batch. types: (n_pairs, 2)."""
        raise NotImplementedError

    def start_from(self, transformer: GPTransformer, split: Callable[[str], list[int]]) -> None:
        """Take what helps from a bare backbone. split: maps a word to its pieces."""


class _Indicators(Rewriter):
    """Insert a marker before and after each entity. It also tells the type, if that is known."""

    n_inserted = 4

    def __init__(self, config: TransformerConfig, scheme: Scheme) -> None:
        super().__init__(config, scheme)
        self.scheme = scheme
        self.markers = nn.Parameter(0.02 * torch.randn(4, config.width))
        self.type_embedding = nn.Parameter(torch.zeros(len(scheme.entity_types), config.width))

    def forward(
        self, transformer: GPTransformer, batch: Batch, ranges: Tensor, types: Tensor
    ) -> PairText:
        plain, ids, points = _copy_windows(batch, ranges)
        marked = Packing(plain.lengths + 4)
        # Each marker moves right by as many as come before it. At one point, closing comes first.
        points = points.flatten(1)
        order = 2 * points + points.new_tensor([1, 0, 1, 0])
        rows = marked.starts[:, None] + points + order.argsort(stable=True).argsort()
        typed = self.scheme.one_hot(types.flatten()) @ self.type_embedding
        markers = self.markers + typed.view(len(types), 2, -1).repeat_interleave(2, dim=1)
        states, ids = _encode_with(transformer, marked, ids, rows.flatten(), markers.flatten(0, 1))
        return PairText(states, ids, marked, rows.view(-1, 2, 2) + rows.new_tensor([0, 1]))


class _Punctuation(_Indicators):
    """Its markers start as punctuation, which the pretrained layers can already read."""

    def start_from(self, transformer: GPTransformer, split: Callable[[str], list[int]]) -> None:
        star, quote, stop = (transformer.words.data[split(mark)[-1]] for mark in '*".')
        self.markers.data.copy_(torch.stack([star, star, quote, quote]))
        transformer.markers.data[:] = stop  # a causal backbone's start and end


class _Distances(Rewriter):
    """Add to each piece an embedding of its distance from either entity."""

    def __init__(self, config: TransformerConfig, scheme: Scheme) -> None:
        super().__init__(config, scheme)
        self.distances = nn.Parameter(0.02 * torch.randn(2, 2 * config.n_positions, config.width))

    def forward(
        self, transformer: GPTransformer, batch: Batch, ranges: Tensor, types: Tensor
    ) -> PairText:
        pieces, ids, points = _copy_windows(batch, ranges)
        inputs = transformer.embed(ids)
        for table, entity in zip(self.distances, points[pieces.sequence].unbind(1), strict=True):
            nearest = pieces.position.clamp(entity[:, 0], entity[:, 1] - 1)
            inputs = inputs + F.embedding(pieces.position - nearest + len(table) // 2, table)
        states = transformer.encode(inputs, pieces.position, pieces)
        return PairText(states, ids, pieces, points + pieces.starts[:, None, None])


class _EntitiesOnly(Rewriter):
    """Keep only the start, both entities with a separator between them, and the end."""

    def __init__(self, config: TransformerConfig, scheme: Scheme) -> None:
        super().__init__(config, scheme)
        self.separator = nn.Parameter(0.02 * torch.randn(1, config.width))

    def forward(
        self, transformer: GPTransformer, batch: Batch, ranges: Tensor, types: Tensor
    ) -> PairText:
        windows = batch.pieces.sequence[ranges[:, 0, 0]]
        start, end = batch.pieces.starts[windows, None], batch.pieces.ends[windows, None] - 1
        sizes = ranges[:, :, 1] - ranges[:, :, 0]
        kept = Packing(F.pad(sizes, (1, 1), value=1).flatten())
        firsts = torch.cat([start, ranges[:, :, 0], end], dim=1).flatten()
        ids = batch.ids[firsts[kept.sequence] + kept.position]
        pieces = Packing(sizes.sum(1) + 3)
        rows = pieces.starts + 1 + sizes[:, 0]
        states, ids = _encode_with(transformer, pieces, ids, rows, self.separator)
        bounds = torch.stack([pieces.starts + 1, rows, rows + 1, pieces.ends - 1], dim=1)
        return PairText(states, ids, pieces, bounds.view(-1, 2, 2))


# For each marking: how it rewrites a window, and the parts whose mean states it classifies.
MARKINGS: dict[str, tuple[type[Rewriter] | None, tuple[str, ...]]] = {
    "entity_indicators": (_Indicators, ("end",)),
    "distance_embeddings": (_Distances, ("end",)),
    "mixed": (None, ("first", "second", "end")),
    "segment_average": (None, ("before", "first", "between", "second", "after")),
    "entity_average": (None, ("first", "second", "text")),
    "none": (None, ("end",)),
    "entities_only": (_EntitiesOnly, ("end",)),
    "indicators_mixed": (_Indicators, ("first", "second", "end")),
    "punctuation_indicators": (_Punctuation, ("first", "second", "end")),
}


class Marking(nn.Module):
    """Gives each pair a vector, by one of the `MARKINGS`."""

    def __init__(self, name: str, encoder: Encoder, scheme: Scheme) -> None:
        super().__init__()
        rewriter, self.parts = MARKINGS[name]
        self.rewriter = (
            rewriter(own_transformer(encoder, name).config, scheme) if rewriter else None
        )
        self.n_inserted = rewriter.n_inserted if rewriter else 0
        self.width = len(self.parts) * encoder.width

    def forward(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Iterator[tuple[slice, PairText, Tensor]]:
        """Yield a range of `pairs`, the text as they were read in it, and their vectors."""
        if not len(pairs):
            return
        size = len(pairs)
        if self.rewriter:  # each pair has its own copy of its window
            length = int(batch.pieces.lengths.float().mean())
            size = max(1, pieces_per_batch(pairs.device) // length)
        for start in range(0, len(pairs), size):
            part = slice(start, start + size)
            ends = batch.piece_ranges(entities.spans[pairs[part]].flatten(0, 1))
            ranges = torch.stack(ends, dim=1).view(-1, 2, 2)
            if self.rewriter:
                text = self.rewriter(encoder, batch, ranges, entities.types[pairs[part]])
            else:
                text = PairText(encode(encoder, batch), batch.ids, batch.pieces, ranges)
            sums = RangeSums(text.states)
            yield part, text, torch.cat([sums.mean(*text.range_of(each)) for each in self.parts], 1)


def _copy_windows(batch: Batch, ranges: Tensor) -> tuple[Packing, Tensor, Tensor]:
    """Return a copy of each pair's window, its ids, and `ranges` counted from its start."""
    windows = batch.pieces.sequence[ranges[:, 0, 0]]
    starts = batch.pieces.starts[windows]
    copies = Packing(batch.pieces.lengths[windows])
    ids = batch.ids[starts[copies.sequence] + copies.position]
    return copies, ids, ranges - starts[:, None, None]


def _encode_with(
    transformer: GPTransformer, pieces: Packing, ids: Tensor, rows: Tensor, markers: Tensor
) -> tuple[Tensor, Tensor]:
    """Encode sequences with `markers` at `rows` and `ids` in all other rows."""
    is_text = torch.ones_like(pieces.position, dtype=torch.bool).index_fill_(0, rows, False)
    ids = torch.full_like(pieces.position, transformer.config.vocab_size).masked_scatter(
        is_text, ids
    )
    inputs = transformer.embed(ids).index_put((rows,), markers.float())
    # Two nested entities in a row can be longer than their window.
    positions = pieces.position.clamp(max=transformer.config.n_positions - 1)
    return transformer.encode(inputs, positions, pieces), ids
