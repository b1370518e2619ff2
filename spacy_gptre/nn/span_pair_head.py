"""The default head: typed entities first, then directed relations between them."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import UNTYPED, Batch, Found, Gold, Scheme
from .dropout import Dropout
from .joint import JointHead
from .packing import RangeSums
from .pair_scorer import N_BUCKETS, RARE_LOGIT, PairScorer, bucket
from .projection import Projection
from .transformer import Layer, TransformerConfig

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


class SpanPairHead(JointHead):
    """Being an entity and having a type are scored apart, so untyped data trains it too."""

    label_parameters = ("pair_scorer.label_weight", "pair_scorer.label_bias")
    type_parameters = ("type_weight", "type_bias", "type_embedding")

    def __init__(
        self,
        config: TransformerConfig,
        scheme: Scheme,
        *,
        width: int,
        unmarked_span_weight: float,
        unknown_pair_weight: float,
    ) -> None:
        super().__init__(config, scheme)
        self.unmarked_span_weight = unmarked_span_weight
        self.unknown_pair_weight = unknown_pair_weight
        # A causal backbone has not seen what follows a span.
        self.look_ahead = (
            Layer(replace(config, causal=False, pre_norm=True)) if config.causal else None
        )
        self.dropout = Dropout()
        self.span_scorer = _SpanScorer(text_width=config.width, width=width // 2)
        self.entity = Projection(3 * config.width, 2 * width, "gelu")
        n_types = len(scheme.entity_types)
        self.type_weight = nn.Parameter(0.02 * torch.randn(n_types, 2 * width))
        self.type_bias = nn.Parameter(torch.zeros(n_types))
        self.type_embedding = nn.Parameter(0.1 * torch.randn(n_types, 2 * width))
        self.pair_scorer = PairScorer(
            text_width=config.width,
            entity_width=2 * width,
            width=width,
            n_labels=len(scheme.labels),
        )

    def loss(self, states: Tensor, batch: Batch, gold: Gold) -> Tensor:
        states = self._prepare(states, batch)
        loss, strays = self._span_loss(states, batch, gold)
        spans = torch.cat([gold.spans, strays])
        entities, type_logits = self._describe(states, batch, spans)
        if self.scheme.entity_types:
            loss = loss + F.cross_entropy(
                type_logits[: len(gold.types)], gold.types, ignore_index=UNTYPED, reduction="sum"
            )
        pairs, pair_rows = _pair_up(batch.window_of(spans))
        if not len(pairs):
            return loss
        logits = self._score_pairs(states, batch, spans, entities, pairs, pair_rows)
        partial = gold.pairs_partial[batch.window_of(spans)[pairs[:, 0]]]
        targets, weights = self._pair_targets(gold, pair_rows, partial)
        return loss + F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")

    def decode(self, states: Tensor, batch: Batch, thresholds: Tensor) -> Found:
        states = self._prepare(states, batch)
        spans = batch.all_spans(self.scheme.max_span_length)
        certainty = self.span_scorer(states, batch, spans).sigmoid()
        chosen = select_spans(spans, certainty, nested=self.scheme.nested)
        if not len(chosen):
            return Found([], [], [], [])
        spans, certainty = spans[chosen], certainty[chosen]
        entities, type_logits = self._describe(states, batch, spans)
        typed = bool(self.scheme.entity_types)
        types = type_logits.argmax(1) if typed else torch.full_like(chosen, UNTYPED)
        relations = []
        pairs, pair_rows = _pair_up(batch.window_of(spans))
        if len(pairs):
            logits = self._score_pairs(states, batch, spans, entities, pairs, pair_rows)
            scores = logits.sigmoid() * certainty[pairs].prod(1, keepdim=True).sqrt()
            rows, labels = ((scores >= thresholds) & self._allowed(types[pairs])).nonzero().T
            columns = (*pairs[rows].T, labels, scores[rows, labels])
            relations = list(zip(*(column.tolist() for column in columns), strict=True))
        standalone = (certainty >= ENTITY_THRESHOLD).tolist()
        return Found(list(map(tuple, spans.tolist())), types.tolist(), standalone, relations)

    def _prepare(self, states: Tensor, batch: Batch) -> Tensor:
        if self.look_ahead is not None:
            states = self.look_ahead(F.layer_norm(states, states.shape[1:]), batch.pieces)
        return self.dropout(states)

    def _describe(self, states: Tensor, batch: Batch, spans: Tensor) -> tuple[Tensor, Tensor]:
        """Return a vector and type logits for each span."""
        starts, ends = batch.piece_ranges(spans)
        pooled = [states[starts], states[ends - 1], RangeSums(states).mean(starts, ends)]
        entities = self.dropout(self.entity(torch.cat(pooled, dim=1)))
        type_logits = F.linear(entities, self.type_weight, self.type_bias).float()
        return entities + type_logits.detach().softmax(1) @ self.type_embedding, type_logits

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

    def _score_pairs(
        self,
        states: Tensor,
        batch: Batch,
        spans: Tensor,
        entities: Tensor,
        pairs: Tensor,
        pair_rows: Tensor,
    ) -> Tensor:
        logits = self.pair_scorer(states, batch, spans, entities, pairs)
        if not self.scheme.symmetric:
            return logits
        mirrored = logits[pair_rows[pairs[:, 1], pairs[:, 0]]]
        return torch.where(self._is_symmetric(), (logits + mirrored) / 2, logits)

    def _is_symmetric(self) -> Tensor:
        flags = [label in self.scheme.symmetric for label in self.scheme.labels]
        return torch.tensor(flags, device=self.type_bias.device)

    def _pair_targets(
        self, gold: Gold, pair_rows: Tensor, partial: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return targets and loss weights, each (n_pairs, n_labels)."""
        heads, tails, labels = gold.relations.T
        forward, backward = pair_rows[heads, tails], pair_rows[tails, heads]
        weights = torch.where(partial, self.unknown_pair_weight, 1.0)
        weights[forward] = 1.0
        weights[pair_rows[gold.unrelated[:, 0], gold.unrelated[:, 1]]] = 1.0
        weights = weights[:, None].repeat(1, len(self.scheme.labels))
        weights[backward, labels] = 1.0  # a relation also tells its direction
        targets = torch.zeros_like(weights)
        targets[backward, labels] = self._is_symmetric()[labels].float()
        targets[forward, labels] = 1.0
        return targets, weights

    def _allowed(self, pair_types: Tensor) -> Tensor:
        """Map type indices (n_pairs, 2) to the labels they permit (n_pairs, n_labels)."""
        scheme = self.scheme
        n_types = max(len(scheme.entity_types), 1)
        allowed = torch.ones(n_types, n_types, len(scheme.labels), dtype=torch.bool)
        for label, type_pairs in scheme.type_pairs.items():
            table = allowed[:, :, scheme.labels.index(label)].fill_(False)
            for pair in type_pairs:
                table[tuple(map(scheme.entity_types.index, pair))] = True
        return allowed.to(pair_types.device)[pair_types[:, 0], pair_types[:, 1]]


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


def _pair_up(windows: Tensor) -> tuple[Tensor, Tensor]:
    """List the ordered pairs that share a window, and a table from head and tail to the row."""
    pairs = (windows[:, None] == windows).fill_diagonal_(False).nonzero()
    pairs = pairs[windows[pairs[:, 0]].argsort(stable=True)]
    rows = windows.new_zeros(len(windows), len(windows))
    rows[pairs[:, 0], pairs[:, 1]] = torch.arange(len(pairs), device=windows.device)
    return pairs, rows
