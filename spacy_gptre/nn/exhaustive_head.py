"""The exhaustive search of Eberts (2019), chapter 6: every pair of spans, under every label."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import GptreError
from .batch import UNTYPED, Batch, Entities, Found, Gold, Scheme
from .dropout import Dropout
from .head import Encoder, Head, encode
from .packing import RangeSums


class ExhaustiveHead(Head):
    """Score a triple linearly from the summed head, the summed tail and the end token."""

    label_parameters = ("weight", "bias")

    def __init__(
        self,
        encoder: Encoder,
        scheme: Scheme,
        *,
        negatives_per_positive: int,
        allow_overlap: bool,
        filter_intersecting: bool,
        max_triples: int,
        lm_weight: float,
    ) -> None:
        super().__init__(encoder, scheme, name="exhaustive", lm_weight=lm_weight)
        if scheme.type_pairs:
            raise GptreError(
                "The exhaustive head finds no entity types, so it cannot use `type_pairs`. "
                "Remove that setting, or use spacy_gptre.SpanPairHead.v1."
            )
        self.negatives_per_positive = negatives_per_positive
        self.allow_overlap = allow_overlap
        self.filter_intersecting = filter_intersecting
        self.max_triples = max_triples
        self.dropout = Dropout()
        self.weight = nn.Parameter(0.02 * torch.randn(len(scheme.labels), 3, encoder.width))
        self.bias = nn.Parameter(torch.zeros(len(scheme.labels)))

    def losses(self, encoder: Encoder, batch: Batch, gold: Gold) -> Iterator[Tensor]:
        states = encode(encoder, batch)
        relations = torch.cat(
            [gold.spans[gold.relations[:, :2]].flatten(1), gold.relations[:, 2:]], 1
        )
        symmetric = [self.scheme.labels.index(label) for label in self.scheme.symmetric]
        mirrored = relations[torch.isin(relations[:, 4], relations.new_tensor(symmetric))]
        relations = torch.cat([relations, mirrored[:, [2, 3, 0, 1, 4]]])
        # Rows are a head and a tail span. A drawn pair that is in the gold data keeps its labels.
        known = [relations[:, :4], gold.spans[gold.unrelated].flatten(1)]
        pairs, rows = torch.cat([*known, self._draw_pairs(batch, gold)]).unique(
            dim=0, return_inverse=True
        )
        as_head, as_tail = self._span_terms(states, batch, pairs.view(-1, 2))
        logits = as_head[0::2] + as_tail[1::2]
        targets = torch.zeros_like(logits)
        targets[rows[: len(relations)], relations[:, 4]] = 1.0
        loss = F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        yield loss + self._lm_loss(encoder, states, batch.ids, batch.pieces)

    def score_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        as_head, as_tail = self._span_terms(encode(encoder, batch), batch, entities.spans)
        return (as_head[pairs[:, 0]] + as_tail[pairs[:, 1]]).sigmoid()

    def extract(self, encoder: Encoder, batch: Batch, thresholds: Tensor) -> Found:
        states = encode(encoder, batch)
        spans = batch.all_spans(self.scheme.max_span_length)
        sizes = batch.window_of(spans).bincount().tolist()
        columns = (spans, *self._span_terms(states, batch, spans))
        floors = thresholds.logit().cpu().numpy()
        rows: dict[tuple[int, int], int] = {}
        relations = []
        for window_spans, as_head, as_tail in zip(
            *(column.cpu().split(sizes) for column in columns), strict=True
        ):
            triples = search_triples(
                window_spans.numpy(),
                as_head.numpy(),
                as_tail.numpy(),
                floors,
                allow_overlap=self.allow_overlap,
                filter_intersecting=self.filter_intersecting,
            )
            for head, tail, label, logit in islice(triples, self.max_triples):
                head, tail = (
                    rows.setdefault(tuple(span), len(rows))
                    for span in window_spans[[head, tail]].tolist()
                )
                relations.append((head, tail, label, float(0.5 + 0.5 * np.tanh(logit / 2))))
        return Found(list(rows), [UNTYPED] * len(rows), [False] * len(rows), relations)

    def _span_terms(self, states: Tensor, batch: Batch, spans: Tensor) -> tuple[Tensor, Tensor]:
        """Return each span's share (n_spans, n_labels) of a logit, as its head and as its tail."""
        with torch.autocast(states.device.type, enabled=False):
            terms = torch.einsum("pw,lrw->rpl", self.dropout(states), self.weight)
        ranges = batch.piece_ranges(spans)
        end_terms = terms[2][batch.pieces.ends - 1] + self.bias
        as_head = RangeSums(terms[0]).sum(*ranges) + end_terms[batch.window_of(spans)]
        return as_head, RangeSums(terms[1]).sum(*ranges)

    def _draw_pairs(self, batch: Batch, gold: Gold) -> Tensor:
        """Draw random pairs of spans (n_drawn, 4) in each window, to serve as negatives."""
        spans = batch.all_spans(self.scheme.max_span_length)
        n_spans = batch.window_of(spans).bincount()
        n_positives = batch.window_of(gold.spans[gold.relations[:, 0]]).bincount(
            minlength=len(n_spans)
        )
        windows = torch.repeat_interleave(n_positives.clamp(min=1) * self.negatives_per_positive)
        draws = torch.rand(len(windows), 2, device=spans.device) * n_spans[windows, None]
        rows = (n_spans.cumsum(0) - n_spans)[windows, None] + draws.long()
        pairs = spans[rows].flatten(1)
        # Pairs that the search never visits would only pull down the spans in them.
        if self.allow_overlap:
            return pairs[rows[:, 0] != rows[:, 1]]
        return pairs[(pairs[:, 1] <= pairs[:, 2]) | (pairs[:, 3] <= pairs[:, 0])]


def search_triples(
    spans: np.ndarray,
    as_head: np.ndarray,
    as_tail: np.ndarray,
    floors: np.ndarray,
    *,
    allow_overlap: bool,
    filter_intersecting: bool,
) -> Iterator[tuple[int, int, int, float]]:
    """Yield (head, tail, label, logit) from best to worst, down to each label's floor.

    A logit is `as_head[head, label] + as_tail[tail, label]`. So one bound for each head and
    label, tightened only when it is the highest, replaces the matrix of all pairs.
    """

    def touching(row: int) -> np.ndarray:
        return (spans[:, 0] < spans[row, 1]) & (spans[row, 0] < spans[:, 1])

    def rivals(row: int) -> np.ndarray:
        return touching(row) if filter_intersecting else np.arange(len(spans)) == row

    bounds = as_head + as_tail.max(axis=0)  # (n_spans, n_labels)
    bounds[bounds < floors] = -np.inf
    # For each label, the heads and the tails that each triple found so far rules out together.
    taken: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    while True:
        head, label = divmod(int(bounds.argmax()), bounds.shape[1])
        if bounds[head, label] == -np.inf:
            return
        barred = np.arange(len(spans)) == head if allow_overlap else touching(head)
        for heads, tails in taken.get(label, ()):
            if heads[head]:
                barred |= tails
        logits = np.where(barred, -np.inf, as_head[head, label] + as_tail[:, label])
        tail = int(logits.argmax())
        if logits[tail] < bounds[head, label]:
            bounds[head, label] = logits[tail] if logits[tail] >= floors[label] else -np.inf
        else:
            yield head, tail, label, float(logits[tail])
            taken.setdefault(label, []).append((rivals(head), rivals(tail)))
