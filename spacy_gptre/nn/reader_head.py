"""Label all pairs of a window's entities from one pass of the encoder."""

from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import UNTYPED, Batch, Entities, Gold, Scheme
from .dropout import Dropout
from .head import Encoder, Head, encode, own_transformer
from .packing import Packing, RangeSums
from .pair_scorer import PairScorer
from .pairs import pair_targets, pair_up, rows_of
from .projection import Projection
from .transformer import GPTransformer, Layer


class ReaderHead(Head):
    """Each entity gets a vector and a type. Each pair then reads its window once more."""

    label_parameters = ("pair_scorer.label_weight", "pair_scorer.label_bias")
    type_parameters = ("type_weight", "type_bias", "type_embedding")

    def __init__(
        self,
        encoder: Encoder,
        scheme: Scheme,
        *,
        width: int,
        unknown_pair_weight: float,
        lm_weight: float = 0.0,
        append_markers: bool = False,
    ) -> None:
        name = "appended_markers" if append_markers else "pair_reader"
        super().__init__(encoder, scheme, name=name, lm_weight=lm_weight)
        self.unknown_pair_weight = unknown_pair_weight
        self.appended = self.look_ahead = None
        if append_markers:
            self.appended = _AppendedMarkers(own_transformer(encoder, name).width, 2 * width)
        elif isinstance(encoder, GPTransformer) and encoder.config.causal:
            # A causal backbone has not seen what follows a span.
            self.look_ahead = Layer(replace(encoder.config, causal=False, pre_norm=True))
        self.dropout = Dropout()
        self.entity = Projection(3 * encoder.width, 2 * width, "gelu")
        n_types = len(scheme.entity_types)
        self.type_weight = nn.Parameter(0.02 * torch.randn(n_types, 2 * width))
        self.type_bias = nn.Parameter(torch.zeros(n_types))
        self.type_embedding = nn.Parameter(0.1 * torch.randn(n_types, 2 * width))
        self.pair_scorer = PairScorer(
            text_width=encoder.width,
            entity_width=2 * width,
            width=width,
            n_labels=len(scheme.labels),
        )

    def losses(self, encoder: Encoder, batch: Batch, gold: Gold) -> Iterator[Tensor]:
        states, marks = self._encode(encoder, batch, gold.spans)
        loss = self._lm_loss(encoder, states, batch.ids, batch.pieces)
        states = self._prepare(states, batch)
        vectors, type_logits = self._describe(states, batch, gold.spans, gold.types)
        loss = loss + self._type_loss(type_logits, gold)
        yield loss + self._pair_loss(states, batch, gold, gold.spans, vectors + marks)

    def score_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        states, marks = self._encode(encoder, batch, entities.spans)
        states = self._prepare(states, batch)
        vectors, _ = self._describe(states, batch, entities.spans, entities.types)
        return self._pair_logits(states, batch, entities.spans, vectors + marks, pairs).sigmoid()

    def _encode(
        self, encoder: Encoder, batch: Batch, spans: Tensor
    ) -> tuple[Tensor, Tensor | float]:
        """Return the text's states, and what markers add to each entity's vector."""
        if self.appended is None:
            return encode(encoder, batch), 0.0
        return self.appended(encoder, batch, spans)

    def _prepare(self, states: Tensor, batch: Batch) -> Tensor:
        if self.look_ahead is not None:
            states = self.look_ahead(F.layer_norm(states, states.shape[1:]), batch.pieces)
        return self.dropout(states)

    def _describe(
        self, states: Tensor, batch: Batch, spans: Tensor, types: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return a vector and type logits for each span.

        Of the given `types`, those that the head knows replace its guess.
        """
        starts, ends = batch.piece_ranges(spans)
        pooled = [states[starts], states[ends - 1], RangeSums(states).mean(starts, ends)]
        vectors = self.dropout(self.entity(torch.cat(pooled, dim=1)))
        type_logits = F.linear(vectors, self.type_weight, self.type_bias).float()
        shares = type_logits.detach().softmax(1)
        if types is not None:
            given = self.scheme.one_hot(types)
            shares = torch.where(given.any(1, keepdim=True), given, shares)
        return vectors + shares @ self.type_embedding, type_logits

    def _type_loss(self, type_logits: Tensor, gold: Gold) -> Tensor:
        logits = type_logits[: len(gold.types)]
        if not self.scheme.entity_types:
            return logits.sum()  # zero, and still part of the graph
        return F.cross_entropy(logits, gold.types, ignore_index=UNTYPED, reduction="sum")

    def _pair_logits(
        self, states: Tensor, batch: Batch, spans: Tensor, vectors: Tensor, pairs: Tensor
    ) -> Tensor:
        logits = self.pair_scorer(states, batch, spans, vectors, pairs)
        if not self.scheme.symmetric:
            return logits
        mirrored = logits[rows_of(pairs.flip(1), pairs)]
        return torch.where(self._is_symmetric(pairs.device), (logits + mirrored) / 2, logits)

    def _pair_loss(
        self, states: Tensor, batch: Batch, gold: Gold, spans: Tensor, vectors: Tensor
    ) -> Tensor | float:
        pairs = pair_up(batch, spans)
        if not len(pairs):
            return 0.0
        holds, known = pair_targets(batch, gold, spans, pairs, self._is_symmetric(pairs.device))
        weights = torch.where(known, 1.0, self.unknown_pair_weight)[:, None].repeat(
            1, holds.shape[1]
        )
        # A relation also tells its direction.
        weights[rows_of(gold.relations[:, :2].flip(1), pairs), gold.relations[:, 2]] = 1.0
        logits = self._pair_logits(states, batch, spans, vectors, pairs)
        return F.binary_cross_entropy_with_logits(logits, holds.float(), weights, reduction="sum")


class _AppendedMarkers(nn.Module):
    """Two markers for each entity follow the text, at the positions of its first and last piece.

    They see the whole text and each other, and nothing else sees them. So the text's states are
    those of plain text, and an entity's vector does not depend on the other entities.
    """

    def __init__(self, text_width: int, width: int) -> None:
        super().__init__()
        self.markers = nn.Parameter(0.02 * torch.randn(2, text_width))
        self.output = Projection(2 * text_width, width)

    def forward(
        self, transformer: GPTransformer, batch: Batch, spans: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return states (n_pieces, text_width) and vectors (n_spans, width).

        spans: (n_spans, 2), window by window.
        """
        text = batch.pieces
        n_spans = batch.window_of(spans).bincount(minlength=len(text.lengths))
        marked = Packing(text.lengths + 2 * n_spans)
        is_text = marked.position < text.lengths[marked.sequence]
        text_rows, marker_rows = is_text.nonzero()[:, 0], (~is_text).nonzero()[:, 0]
        starts, ends = batch.piece_ranges(spans)
        source = torch.empty_like(marked.position)  # the piece of text that each row stands for
        source[text_rows] = torch.arange(len(text_rows), device=spans.device)
        source[marker_rows] = torch.stack([starts, ends - 1], dim=1).flatten()
        # A marker starts as a copy of its piece, which the pretrained layers can already read.
        inputs = transformer.embed(batch.ids[source])
        inputs = inputs.index_add(0, marker_rows, self.markers.repeat(len(spans), 1))

        steps = torch.arange(marked.mask.shape[1], device=spans.device)
        owner = (steps - text.lengths[:, None]).div(2, rounding_mode="floor").clamp(min=-1)
        queries, keys = owner[:, :, None], owner[:, None, :]  # -1 for text, else the entity
        visible = (keys == -1) | (keys == queries)
        if transformer.config.causal:
            visible &= steps <= steps[:, None]
        bias = visible[:, None].float().log()
        states = transformer.encode(inputs, text.position[source], marked, bias)
        markers = states[marker_rows].view(len(spans), 2 * states.shape[1])
        return states[text_rows], self.output(markers)
