"""Give every pair of a window's entities a vector, from one pass of the encoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import Batch
from .distances import BIAS_SCALE, N_BUCKETS, pair_distances, piece_offsets
from .packing import RangeSums
from .pairs import in_both_orders, rows_of
from .projection import Projection

_KEY_WIDTH = 64


class PairEmbedder(nn.Module):
    """A unit vector of the head, the tail and the words that link them, plus one logit.

    The logit says whether the text relates the two at all, and is the same in both orders.
    Training only adds to the backbone's own states, which is what carries over to new relations.
    """

    def __init__(self, text_width: int, hidden_width: int) -> None:
        super().__init__()
        self.width = 3 * text_width + 1
        self.keys = Projection(text_width, _KEY_WIDTH)
        self.queries = Projection(text_width, 2 * _KEY_WIDTH)
        self.offset_bias = nn.Parameter(torch.zeros(2 * N_BUCKETS, 2))
        self.between_bias = nn.Parameter(torch.tensor(2 / BIAS_SCALE))
        self.roles = Projection(text_width, 4 * hidden_width)
        self.link = Projection(text_width, hidden_width)
        self.distance = nn.Parameter(0.1 * torch.randn(2 * N_BUCKETS, hidden_width))
        self.output = Projection(hidden_width, self.width)
        with torch.no_grad():
            self.offset_bias[N_BUCKETS] = -2 / BIAS_SCALE  # inside an entity
            self.output.weight *= 0.1

    def forward(self, states: Tensor, batch: Batch, spans: Tensor, wanted: Tensor) -> Tensor:
        """Map pairs (n_pairs, 2) of rows of `spans` to (n_pairs, width)."""
        pairs = in_both_orders(wanted)
        entities = RangeSums(states).mean(*batch.piece_ranges(spans))
        heads, tails = pairs.unbind(1)
        links = self._links(states, batch, spans, entities, pairs)
        as_head, as_tail = self.roles(entities).float().chunk(2, dim=1)
        head_term, head_factor = as_head[heads].chunk(2, dim=1)
        tail_term, tail_factor = as_tail[tails].chunk(2, dim=1)
        hidden = head_term + tail_term + head_factor * tail_factor + self.link(links)
        hidden = hidden + F.embedding(pair_distances(spans, pairs), self.distance)
        added = self.output(F.gelu(hidden)).float()
        vectors = torch.cat([entities[heads], entities[tails], links], dim=1) + added[:, :-1]
        related = added[:, -1:] + added[rows_of(pairs.flip(1), pairs), -1:]
        return torch.cat([F.normalize(vectors), related], dim=1)[rows_of(wanted, pairs)]

    def _links(
        self, states: Tensor, batch: Batch, spans: Tensor, entities: Tensor, pairs: Tensor
    ) -> Tensor:
        """Average each pair's window, with attention logits from both of its entities."""
        heads, tails = pairs.unbind(1)
        pieces, offsets = piece_offsets(batch, spans)
        is_text = batch.pieces.mask[batch.window_of(spans)]
        pieces = pieces * is_text
        queries = self.queries(entities).unflatten(1, (2, -1)) * _KEY_WIDTH**-0.5
        logits = F.embedding(pieces, self.keys(states)) @ queries.transpose(1, 2)
        logits = logits + F.embedding(offsets, BIAS_SCALE * self.offset_bias)
        logits = logits.masked_fill(~is_text[:, :, None], -torch.inf)  # (n_entities, longest, 2)
        sides = (offsets - N_BUCKETS).sign()
        between = BIAS_SCALE * self.between_bias * (sides[heads] * sides[tails] < 0)
        weights = (logits[heads, :, 0] + logits[tails, :, 1] + between).softmax(1)
        return F.embedding_bag(pieces[heads], states, mode="sum", per_sample_weights=weights)
