"""Score ordered pairs of entities from one pass of the encoder."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .attention import attend
from .batch import Batch
from .distances import BIAS_SCALE, N_BUCKETS, pair_distances, piece_offsets
from .dropout import Dropout
from .packing import Packing, RangeSums
from .projection import Projection

_N_HEADS = 4
_N_READERS = 2
_PAIRS_PER_BLOCK = 16
_PAIRS_PER_CHUNK = 4096
RARE_LOGIT = -4.0  # where output biases start: most spans and pairs are negative


@dataclass(frozen=True)
class _Reading:
    """Pairs in blocks that each lie in one window, and that window's text.

    Blocks keep the padding small when one window has far more pairs than the others.
    """

    blocks: Packing
    keys: Tensor  # (n_blocks, n_heads, longest, head_width), as are the values
    values: Tensor
    is_text: Tensor  # (n_blocks, longest)
    offsets: Tensor  # (n_entities, longest): each piece's bucketed offset from the entity
    heads: Tensor
    tails: Tensor


class _Reader(nn.Module):
    """Let each pair attend to its window, knowing where the head and the tail stand."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(width), Projection(width, width))
        self.offset_bias = nn.Parameter(0.1 * torch.randn(2 * N_BUCKETS, 2 * _N_HEADS))
        self.output = Projection(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), Projection(width, 2 * width, "gelu"), Projection(2 * width, width)
        )
        self.dropout = Dropout()

    def forward(self, pairs: Tensor, reading: _Reading) -> Tensor:
        """Map (n_pairs, width) to the same shape."""
        as_head, as_tail = F.embedding(reading.offsets, BIAS_SCALE * self.offset_bias).chunk(2, 2)
        bias = as_head.index_select(0, reading.heads) + as_tail.index_select(0, reading.tails)
        bias = reading.blocks.pad(bias).permute(0, 3, 1, 2)  # (n_blocks, n_heads, block, longest)
        bias = bias.masked_fill(~reading.is_text[:, None, None, :], -math.inf)
        queries = reading.blocks.pad(self.query(pairs)).unflatten(2, (_N_HEADS, -1)).transpose(1, 2)
        read = attend(queries, reading.keys, reading.values, bias).transpose(1, 2).flatten(2)
        pairs = pairs + self.dropout(self.output(reading.blocks.unpad(read)))
        return pairs + self.dropout(self.feed_forward(pairs))


class PairScorer(nn.Module):
    """Score directed pairs from both entities, their distance and the words around them."""

    def __init__(self, *, text_width: int, entity_width: int, width: int, n_labels: int) -> None:
        super().__init__()
        self.text = Projection(text_width, 3 * width)
        self.roles = Projection(entity_width, 4 * width)
        self.distance = nn.Parameter(0.02 * torch.randn(2 * N_BUCKETS, width))
        self.readers = nn.ModuleList(_Reader(width) for _ in range(_N_READERS))
        self.norm = nn.LayerNorm(width)
        self.label_weight = nn.Parameter(0.02 * torch.randn(n_labels, width))
        self.label_bias = nn.Parameter(torch.full((n_labels,), RARE_LOGIT))

    def forward(
        self, states: Tensor, batch: Batch, spans: Tensor, entities: Tensor, pairs: Tensor
    ) -> Tensor:
        """Return logits (n_pairs, n_labels).

        spans, entities: (n_entities, 2) and (n_entities, entity_width).
        pairs: (n_pairs, 2), rows of `spans`, head first, grouped by window.
        """
        keys, values, between = self.text(states).chunk(3, dim=1)
        keys, values = (
            batch.pieces.pad(part).unflatten(2, (_N_HEADS, -1)).transpose(1, 2)
            for part in (keys, values)
        )
        between_sums = RangeSums(between)
        as_head, as_tail = self.roles(entities).float().chunk(2, dim=1)
        windows = batch.window_of(spans)
        starts, ends = batch.piece_ranges(spans)
        _, offsets = piece_offsets(batch, spans)

        logits = []
        for chunk in pairs.split(_PAIRS_PER_CHUNK):
            heads, tails = chunk.unbind(1)
            head_term, head_factor = as_head.index_select(0, heads).chunk(2, dim=1)
            tail_term, tail_factor = as_tail.index_select(0, tails).chunk(2, dim=1)
            gap_start = torch.minimum(ends[heads], ends[tails])
            gap_end = torch.maximum(starts[heads], starts[tails]).clamp(min=gap_start)
            vectors = head_term + tail_term + head_factor * tail_factor
            vectors = vectors + between_sums.mean(gap_start, gap_end)
            vectors = vectors + F.embedding(pair_distances(spans, chunk), self.distance)
            blocks, block_windows = _split_into_blocks(windows[heads])
            reading = _Reading(
                blocks,
                keys.index_select(0, block_windows),
                values.index_select(0, block_windows),
                batch.pieces.mask[block_windows],
                offsets,
                heads,
                tails,
            )
            for reader in self.readers:
                vectors = reader(vectors, reading)
            with torch.autocast(states.device.type, enabled=False):
                logits.append(F.linear(self.norm(vectors), self.label_weight, self.label_bias))
        return torch.cat(logits)


def _split_into_blocks(windows: Tensor) -> tuple[Packing, Tensor]:
    """Cut sorted window indices into short runs of one window; also return each run's window."""
    rank = torch.arange(len(windows), device=windows.device) - torch.searchsorted(windows, windows)
    opens_block = rank % _PAIRS_PER_BLOCK == 0
    return Packing((opens_block.cumsum(0) - 1).bincount()), windows[opens_block]
