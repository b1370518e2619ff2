"""Score every pair of a document's entities, a chunk of pairs at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import Scheme
from .distances import BIAS_SCALE, N_BUCKETS, bucket
from .document_reader import APART, DocumentReader, Pooling, Reading, sparing_memory
from .documents import Documents, Facts, PairNumbers, Salience
from .dropout import Dropout
from .head import Encoder, Head
from .pairs import allowed_labels, list_relations
from .projection import Projection
from .structure import StructureBias
from .transformer import GPTransformer

DOCUMENT = "document"  # the first word of the head's name in saved weights
Classifier = Literal["bilinear", "feed_forward"]
_PAIRS_PER_CHUNK = 2048  # each in both directions
_FIRST_LOGIT = -4.0  # nearly all pairs have no relation


class DocumentHead(Head):
    """Tensors of pairs have a first axis of two: the lower entity as the head, then as the tail."""

    label_parameters = ("label_weight", "label_bias", "label_share")

    def __init__(
        self,
        encoder: Encoder,
        scheme: Scheme,
        *,
        pair_types: Sequence[str],
        terms: Sequence[str],
        pooling: Pooling,
        context: bool,
        salience: bool,
        classifier: Classifier,
        learned_threshold: bool,
        annotated_share: float,
        width: int,
    ) -> None:
        parts = [
            DOCUMENT,
            pooling,
            classifier,
            context * "context",
            salience * "salience",
            learned_threshold * "threshold",
        ]
        super().__init__(encoder, scheme, name=" ".join(filter(None, parts)), lm_weight=0)
        structure = StructureBias(cast(GPTransformer, encoder).config, pair_types, terms)
        self.reader = DocumentReader(encoder.width, structure, pooling, context * 2 * width)
        self.context = context
        self.annotated_share = annotated_share
        self.roles = Projection(encoder.width, 2 * width)
        n_rows = len(Salience._fields) * N_BUCKETS
        self.salience = nn.Parameter(torch.zeros(n_rows, 2 * width)) if salience else None
        self.dropout = Dropout()
        if context:
            self.distance = nn.Parameter(torch.zeros(APART + 1, 2 * width))
            # Short training texts say nothing on pairs far apart, of which long texts have many.
            self.apart_bias = nn.Parameter(torch.tensor(_FIRST_LOGIT / BIAS_SCALE))
        self.mix = Projection(2 * width, width, "gelu") if classifier == "feed_forward" else None
        shape = (width,) if self.mix else (width, width)
        n_labels = len(scheme.labels)
        self.label_weight = nn.Parameter(torch.randn(n_labels, *shape) / math.prod(shape) ** 0.5)
        self.label_bias = nn.Parameter(torch.full((n_labels,), _FIRST_LOGIT / BIAS_SCALE))
        self.label_share = nn.Parameter(torch.zeros(n_labels))
        self.threshold_weight = nn.Parameter(torch.zeros(shape)) if learned_threshold else None

    def losses(self, encoder: Encoder, batch: Documents, gold: Facts) -> Iterator[Tensor]:
        reading = self.reader(encoder, batch)
        roles, numbering = self._roles(reading, batch), PairNumbers(batch.sizes)

        def loss(start: int) -> Tensor:
            numbers, pairs, allowed = self._chunk(batch, numbering, start)
            if not len(pairs):
                return 0 * roles.sum()
            logits = self._logits(reading, roles, numbers, pairs)
            holds = self._lookup(gold.relations, numbering, numbers, len(self.scheme.labels))
            holds = holds | (holds.flip(0) & self._is_symmetric(pairs.device))
            denied = self._lookup(F.pad(gold.unrelated, (0, 1)), numbering, numbers, 1)
            complete = denied | ~gold.partial[pairs[:, :1]]
            if not self.annotated_share:
                complete = complete | holds.any(2, keepdim=True)
            return self._label_losses(logits, holds, complete)[allowed].sum()

        starts = range(0, numbering.count, _PAIRS_PER_CHUNK)
        yield torch.stack([sparing_memory(len(starts) > 1, loss, each) for each in starts]).sum()

    def relate(
        self, encoder: Encoder, documents: Documents, thresholds: Tensor
    ) -> list[tuple[int, int, int, float]]:
        reading = self.reader(encoder, documents)
        roles, numbering = self._roles(reading, documents), PairNumbers(documents.sizes)
        relations = []
        for start in range(0, numbering.count, _PAIRS_PER_CHUNK):
            numbers, pairs, allowed = self._chunk(documents, numbering, start)
            if len(pairs):
                scores = self._logits(reading, roles, numbers, pairs).sigmoid().flatten(0, 1)
                keep = (scores >= thresholds) & allowed.flatten(0, 1)
                relations += list_relations(torch.cat([pairs, pairs.flip(1)]), scores, keep)
        return relations

    def _roles(self, reading: Reading, documents: Documents) -> Tensor:
        """Describe each entity as a head and as a tail, (n_entities, 2 * width)."""
        roles = self.roles(self.dropout(reading.entities))
        if self.salience is None:
            return roles
        firsts = torch.arange(0, len(self.salience), N_BUCKETS, device=roles.device)
        rows = firsts + bucket(documents.salience)
        return roles + BIAS_SCALE * F.embedding(rows, self.salience).mean(1)

    def _chunk(
        self, documents: Documents, numbering: PairNumbers, start: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the numbers, the entities and the allowed labels of the pairs that have any."""
        end = min(start + _PAIRS_PER_CHUNK, numbering.count)
        numbers = torch.arange(start, end, device=documents.types.device)
        pairs = numbering.pairs(numbers)
        types = documents.types[torch.cat([pairs, pairs.flip(1)])]
        allowed = allowed_labels(self.scheme, types).unflatten(0, (2, -1))
        wanted = allowed.any(2).any(0)
        return numbers[wanted], pairs[wanted], allowed[:, wanted]

    def _logits(self, reading: Reading, roles: Tensor, numbers: Tensor, pairs: Tensor) -> Tensor:
        """Return (2, n_pairs, n_labels)."""
        sides = F.embedding(pairs.T, roles).float()
        bias = BIAS_SCALE * self.label_bias
        if self.context:
            rows = reading.rows_of(numbers)
            distances = reading.distances[rows]
            sides = sides + F.embedding(rows, reading.contexts)
            sides = sides + F.embedding(distances, BIAS_SCALE * self.distance)
            bias = bias + (distances == APART)[:, None] * BIAS_SCALE * self.apart_bias
        heads, tails = sides.chunk(2, dim=2)
        heads, tails = heads.flatten(0, 1), tails.flip(0).flatten(0, 1)
        weight: Tensor = self.label_weight
        if self.threshold_weight is not None:  # a label must beat the pair's own threshold
            weight = weight - self.threshold_weight
        if self.mix:
            hidden = self.mix(torch.cat([heads.tanh() * tails.tanh(), heads + tails], dim=1))
            logits = F.linear(self.dropout(hidden), weight)
        else:
            halves = F.linear(tails.tanh(), weight.flatten(0, 1)).unflatten(1, weight.shape[:2])
            logits = (halves @ heads.tanh()[:, :, None])[:, :, 0]
        logits = logits.float().unflatten(0, (2, -1)) + bias
        return torch.where(self._is_symmetric(pairs.device), logits.mean(0), logits)

    def _label_losses(self, logits: Tensor, holds: Tensor, complete: Tensor) -> Tensor:
        """Cross-entropy, where incomplete annotation lists a true fact only with some chance.

        That chance is learned for each label (after Elkan and Noto, 2008). At 0 the facts that
        are not listed add no loss.
        """
        odds = logits.new_tensor(self.annotated_share).logit() + BIAS_SCALE * self.label_share
        odds = odds.masked_fill(complete, torch.inf)
        unlisted = torch.logaddexp(F.logsigmoid(-odds), -logits)
        return -F.logsigmoid(logits) - torch.where(holds, F.logsigmoid(odds), unlisted)

    @staticmethod
    def _lookup(facts: Tensor, numbering: PairNumbers, numbers: Tensor, n_labels: int) -> Tensor:
        """Mark those facts (n_facts, 3) that are among these pairs, in (2, n_pairs, n_labels)."""
        own = numbering.of(facts[:, :2])
        inside = torch.isin(own, numbers)
        heads, tails, labels = facts[inside].T
        marks = torch.zeros(2, len(numbers), n_labels, dtype=torch.bool, device=facts.device)
        marks[(heads > tails).long(), torch.searchsorted(numbers, own[inside]), labels] = True
        return marks
