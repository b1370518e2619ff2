"""Read documents window by window, and pool what they say of each entity and pair."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .distances import N_BUCKETS, bucket
from .documents import Documents, PairNumbers, Passages
from .packing import RangeSums
from .projection import Projection
from .structure import PAIR_TYPES, Structure, StructureBias
from .transformer import GPTransformer

Pooling = Literal["mean", "logsumexp"]
# Distances: buckets of words within a sentence, then of sentences, then for no shared window.
APART = 2 * N_BUCKETS


@dataclass(frozen=True)
class Reading:
    entities: Tensor  # (n_entities, text_width)
    near: Tensor  # (n_near,): in order, the numbers of the pairs that share a window
    # These have a last row for all other pairs.
    contexts: Tensor  # (n_near + 1, context_width)
    distances: Tensor  # (n_near + 1,): between the closest mentions

    def rows_of(self, numbers: Tensor) -> Tensor:
        rows = torch.searchsorted(self.near, numbers)
        return rows.where(F.pad(self.near, (0, 1), value=-1)[rows] == numbers, len(self.near))


class DocumentReader(nn.Module):
    """A pair's context is the text, weighted by the product of its entities' attention.

    That is ATLOP's localized context (Zhou et al., 2021). The product is zero outside the windows
    that both are in, so the work grows in step with the text.
    """

    def __init__(
        self, text_width: int, structure: StructureBias, pooling: Pooling, context_width: int
    ) -> None:
        super().__init__()
        self.structure = structure
        self.pooling = pooling
        self.values = Projection(text_width, context_width) if context_width else None

    def forward(self, encoder: GPTransformer, documents: Documents) -> Reading:
        parts, numbering = documents.parts, PairNumbers(documents.sizes)
        numbers = [numbering.of(part.slots.pairs()) for part in parts]
        near = torch.cat(numbers).unique()
        n_columns = 1 + (self.values.out_features if self.values else 0)
        sums = torch.zeros(len(near) + 1, n_columns, device=near.device)
        distances = near.new_full((len(sums),), APART)
        mentions = []
        for part, met in zip(parts, numbers, strict=True):
            vectors, weighted = sparing_memory(len(parts) > 1, self._read, encoder, part)
            mentions.append(vectors)
            rows = torch.searchsorted(near, met)
            distances.scatter_reduce_(0, rows, _distances(part), "amin")
            if weighted is not None:
                sums.index_add_(0, rows, weighted)
        contexts = sums[:, 1:] / (sums[:, :1] + 1e-12)
        return Reading(self._pool(torch.cat(mentions), documents), near, contexts, distances)

    def encode(
        self, encoder: GPTransformer, part: Passages, structure: Structure
    ) -> tuple[Tensor, Tensor]:
        """Return the states, and the last layer's attention logits for the marked pieces."""
        logits = []

        def hook(layer: int, query: Tensor, key: Tensor, mask: Tensor | None) -> Tensor | None:
            bias = self.structure(structure, layer, query, key, mask)
            if layer == len(encoder.layers) - 1:
                plain = (structure.select(query) * query.shape[3] ** -0.5 @ key.mT).float()
                if bias is not None:
                    plain = plain + structure.select(bias.expand(*key.shape[:3], key.shape[2]))
                logits.append(plain)
            return bias

        return encoder(part.batch.ids, part.batch.pieces, hook), logits[0]

    def measure_bias(self, encoder: GPTransformer, part: Passages) -> Tensor:
        """Return the bias's total and count by layer and pair type, (2, n_layers, n_types)."""
        structure = Structure(part)
        measures = torch.zeros(2, len(encoder.layers), len(PAIR_TYPES))

        def hook(layer: int, query: Tensor, key: Tensor, mask: Tensor | None) -> Tensor | None:
            if (bias := self.structure(structure, layer, query, key, None)) is None:
                return mask
            measures[:, layer] = structure.sum_by_type(bias)
            return bias if mask is None else bias + mask

        encoder(part.batch.ids, part.batch.pieces, hook)
        return measures

    def _read(self, encoder: GPTransformer, part: Passages) -> tuple[Tensor, Tensor | None]:
        """Return the mentions' vectors, and the weighted sums of each window's pairs."""
        structure = Structure(part)
        ranges = part.batch.piece_ranges(part.spans)
        if not self.values:
            states = encoder(part.batch.ids, part.batch.pieces, partial(self.structure, structure))
            return RangeSums(states).mean(*ranges), None
        states, logits = self.encode(encoder, part, structure)
        # The first column adds up the weights themselves.
        values = F.pad(self.values(states).float(), (1, 0), value=1)
        values = part.batch.pieces.pad(values) * structure.is_word[:, :, None]
        with torch.autocast(states.device.type, enabled=False):
            attention = structure.members.mT[:, None] @ logits.softmax(3)
            weights = torch.einsum("whal,whbl->wabl", attention, attention)
            sums = (weights.flatten(1, 2) @ values).unflatten(1, weights.shape[1:3])
        return RangeSums(states).mean(*ranges), sums[part.slots.meetings()]

    def _pool(self, mentions: Tensor, documents: Documents) -> Tensor:
        parts = documents.parts
        entities = torch.cat([part.entities for part in parts])
        shares = torch.cat([part.shares for part in parts])[:, None]

        def total(values: Tensor) -> Tensor:
            zeros = values.new_zeros(len(documents.types), values.shape[1])
            return zeros.index_add(0, entities, values)

        if self.pooling == "mean":
            ranges = [part.batch.piece_ranges(part.spans) for part in parts]
            weights = shares * torch.cat([ends - starts for starts, ends in ranges])[:, None]
            return total(weights * mentions) / total(weights)
        peaks = mentions.new_zeros(len(documents.types), mentions.shape[1]).scatter_reduce(
            0, entities[:, None].expand_as(mentions), mentions.detach(), "amax", include_self=False
        )
        pooled = peaks + total(shares * (mentions - peaks[entities]).exp()).log()
        # Each further mention raises all features alike, which would swamp the classifier.
        return pooled - pooled.mean(1, keepdim=True)


def sparing_memory(is_large: bool, function: Callable[..., Any], *arguments: Any) -> Any:
    """For one of a large input's many parts, recompute activations instead of holding them."""
    if is_large and torch.is_grad_enabled():
        return checkpoint(function, *arguments, use_reentrant=False)
    return function(*arguments)


def _distances(part: Passages) -> Tensor:
    """Bucket how close the entities of each window's pairs come."""
    windows, slots = part.batch.window_of(part.spans), part.slots.of_mentions
    first, second = (windows[:, None] == windows).nonzero().T
    (starts, ends), sentences = part.spans.T, part.sentences[part.spans[:, 0]]
    words = (starts[first] - ends[second]).maximum(starts[second] - ends[first]) + 1
    gaps = (sentences[first] - sentences[second]).abs()
    buckets = torch.where(gaps > 0, N_BUCKETS + bucket(gaps), bucket(words.clamp(min=0)))
    n_windows, n_slots = part.slots.mask.shape
    cells = (windows[first] * n_slots + slots[first]) * n_slots + slots[second]
    least = buckets.new_full((n_windows * n_slots**2,), APART)
    least.scatter_reduce_(0, cells, buckets, "amin")
    return least.view(n_windows, n_slots, n_slots)[part.slots.meetings()]
