"""Distances between entities and wordpieces, in buckets that can have an embedding each."""

import torch
from torch import Tensor

from .batch import Batch

N_BUCKETS = 16  # in either direction
# Adam moves a weight by about the learning rate a step, too slowly for a raw logit.
BIAS_SCALE = 8.0


def bucket(distances: Tensor) -> Tensor:
    """Group distances of 0 and up: small ones exactly, large ones logarithmically."""
    coarse = (3 * distances.clamp(min=1).float().log2() + 0.01).long() - 1
    return torch.where(distances < 6, distances, coarse.clamp(max=N_BUCKETS - 1))


def pair_distances(spans: Tensor, pairs: Tensor) -> Tensor:
    """Bucket how far each pair's tail lies from its head, in words."""
    heads, tails = spans[pairs].unbind(1)
    return _signed_bucket(heads[:, 0] - tails[:, 1] + 1, tails[:, 0] - heads[:, 1] + 1)


def piece_offsets(batch: Batch, spans: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pieces of each span's window and their bucketed offsets from the span.

    Both are (n_spans, longest), and run on past the end of a shorter window.
    """
    starts, ends = batch.piece_ranges(spans)
    steps = torch.arange(batch.pieces.mask.shape[1], device=spans.device)
    pieces = batch.pieces.starts[batch.window_of(spans), None] + steps
    return pieces, _signed_bucket(starts[:, None] - pieces, pieces - ends[:, None] + 1)


def _signed_bucket(before: Tensor, after: Tensor) -> Tensor:
    """Bucket an offset given as two distances, of which at most one is positive."""
    return N_BUCKETS + bucket(after.clamp(min=0)) - bucket(before.clamp(min=0))
