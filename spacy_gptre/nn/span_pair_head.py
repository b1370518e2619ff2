"""The default head: typed entities first, then directed relations between them."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import UNTYPED, Batch, Found, Gold, Scheme
from .distances import N_BUCKETS, bucket
from .head import Encoder, encode
from .packing import RangeSums
from .pair_scorer import RARE_LOGIT
from .pairs import allowed_labels, list_relations, pair_up
from .projection import Projection
from .reader_head import ReaderHead

ENTITY_THRESHOLD = 0.5
# A less certain span is reported only as the end of a relation.
CANDIDATE_THRESHOLD = 0.1


class _SpanScorer(nn.Module):
    """Say how likely a span is an entity, from its first and last piece, mean and length."""

    def __init__(self, *, text_width: int, width: int) -> None:
        super().__init__()
        self.text = Projection(text_width, 3 * width)
        self.length = nn.Parameter(0.02 * torch.randn(N_BUCKETS, width))
        self.weight = nn.Parameter(torch.randn(width) * width**-0.5)
        self.bias = nn.Parameter(torch.full((1,), RARE_LOGIT))

    def forward(self, states: Tensor, batch: Batch, spans: Tensor) -> Tensor:
        """Return logits (n_spans,)."""
        first, last, inside = self.text(states).float().chunk(3, dim=1)
        starts, ends = batch.piece_ranges(spans)
        hidden = RangeSums(inside).mean(starts, ends)
        hidden += first.index_select(0, starts)
        hidden += last.index_select(0, ends - 1)
        hidden += F.embedding(bucket(spans[:, 1] - spans[:, 0]), self.length)
        with torch.autocast(states.device.type, enabled=False):
            return F.gelu(hidden) @ self.weight + self.bias


class SpanPairHead(ReaderHead):
    """Being an entity and having a type are scored apart, so untyped data trains it too."""

    def __init__(
        self,
        encoder: Encoder,
        scheme: Scheme,
        *,
        width: int,
        unmarked_span_weight: float,
        unknown_pair_weight: float,
    ) -> None:
        super().__init__(encoder, scheme, width=width, unknown_pair_weight=unknown_pair_weight)
        self.unmarked_span_weight = unmarked_span_weight
        self.span_scorer = _SpanScorer(text_width=encoder.width, width=width // 2)

    def losses(self, encoder: Encoder, batch: Batch, gold: Gold) -> Iterator[Tensor]:
        states = self._prepare(encode(encoder, batch), batch)
        loss, strays = self._span_loss(states, batch, gold)
        spans = torch.cat([gold.spans, strays])
        vectors, type_logits = self._describe(states, batch, spans)
        loss = loss + self._type_loss(type_logits, gold)
        yield loss + self._pair_loss(states, batch, gold, spans, vectors)

    def extract(self, encoder: Encoder, batch: Batch, thresholds: Tensor) -> Found:
        states = self._prepare(encode(encoder, batch), batch)
        spans = batch.all_spans(self.scheme.max_span_length)
        certainty = self.span_scorer(states, batch, spans).sigmoid()
        chosen = select_spans(spans, certainty, nested=self.scheme.nested)
        if not len(chosen):
            return Found([], [], [], [])
        spans, certainty = spans[chosen], certainty[chosen]
        vectors, type_logits = self._describe(states, batch, spans)
        typed = bool(self.scheme.entity_types)
        types = type_logits.argmax(1) if typed else torch.full_like(chosen, UNTYPED)
        relations = []
        pairs = pair_up(batch, spans)
        if len(pairs):
            logits = self._pair_logits(states, batch, spans, vectors, pairs)
            scores = logits.sigmoid() * certainty[pairs].prod(1, keepdim=True).sqrt()
            keep = (scores >= thresholds) & allowed_labels(self.scheme, types[pairs])
            relations = list_relations(pairs, scores, keep)
        standalone = (certainty >= ENTITY_THRESHOLD).tolist()
        return Found(list(map(tuple, spans.tolist())), types.tolist(), standalone, relations)

    def _span_loss(self, states: Tensor, batch: Batch, gold: Gold) -> tuple[Tensor, Tensor]:
        """Also return the spans wrongly found, which the pair scorer must learn to live with."""
        spans = batch.all_spans(self.scheme.max_span_length)
        logits = self.span_scorer(states, batch, spans)
        n_words = len(batch.word_pieces)
        is_gold = torch.isin(
            *(each[:, 0] * (n_words + 1) + each[:, 1] for each in (spans, gold.spans))
        )
        # A span touches as many gold spans as start before its end, less those that end before it.
        opened = torch.searchsorted(gold.spans[:, 0].sort().values, spans[:, 1].contiguous())
        closed = torch.searchsorted(gold.spans[:, 1].sort().values, spans[:, 0] + 1)
        apart = opened == closed
        unmarked = apart & gold.spans_partial[batch.window_of(spans)]
        weights = torch.where(unmarked, self.unmarked_span_weight, 1.0)
        loss = F.binary_cross_entropy_with_logits(logits, is_gold.float(), weights, reduction="sum")
        strays = select_spans(spans, logits.detach().sigmoid() * apart, nested=False)
        return loss, spans[strays]


def select_spans(spans: Tensor, certainty: Tensor, *, nested: bool) -> Tensor:
    """Return the sorted rows of the likely spans, preferring the more certain where two clash.

    Spans never cross. With `nested`, a confident span may lie inside or around another.
    """
    rows = (certainty >= CANDIDATE_THRESHOLD).nonzero()[:, 0]
    rows = rows[certainty[rows].argsort(descending=True, stable=True)]
    covering: dict[int, list[tuple[int, int]]] = {}
    chosen = []
    for row, (start, end), score in zip(
        rows.tolist(), spans[rows].tolist(), certainty[rows].tolist(), strict=True
    ):
        may_nest = nested and score >= ENTITY_THRESHOLD
        if all(
            may_nest and (start - other_start) * (end - other_end) <= 0
            for word in range(start, end)
            for other_start, other_end in covering.get(word, ())
        ):
            chosen.append(row)
            for word in range(start, end):
                covering.setdefault(word, []).append((start, end))
    return torch.tensor(sorted(chosen), dtype=torch.long, device=spans.device)
