"""The classifier of Eberts (2019), chapter 4, with each of its ways to mark two entities."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import Batch, Entities, Gold, Scheme
from .dropout import Dropout
from .head import Encoder, Head
from .markings import Marking, PairText
from .pairs import allowed_labels, pair_targets, pair_up, rows_by_text_order


class MarkedHead(Head):
    """One softmax for two entities: no relation, or each label in either direction."""

    label_parameters = ("weight", "bias")
    type_parameters = ("marking.rewriter.type_embedding",)

    def __init__(self, encoder: Encoder, scheme: Scheme, *, marking: str, lm_weight: float) -> None:
        super().__init__(encoder, scheme, name=marking, lm_weight=lm_weight)
        self.marking = Marking(marking, encoder, scheme)
        self.n_inserted, width = self.marking.n_inserted, self.marking.width
        self.dropout = Dropout()
        self.weight = nn.Parameter(0.02 * torch.randn(len(scheme.labels), 2, width))
        self.bias = nn.Parameter(torch.zeros(len(scheme.labels), 2))
        self.unrelated = nn.Parameter(0.02 * torch.randn(1, width))

    def losses(self, encoder: Encoder, batch: Batch, gold: Gold) -> Iterator[Tensor]:
        pairs = pair_up(batch, gold.spans)
        if not len(pairs):
            return
        holds, known = pair_targets(
            batch, gold, gold.spans, pairs, self._is_symmetric(pairs.device)
        )
        both = rows_by_text_order(gold.spans, pairs)
        possible = allowed_labels(self.scheme, gold.types[pairs]).any(1)
        both = both[(known & possible)[both].any(1)]
        for part, text, logits in self._passes(encoder, batch, gold, pairs[both[:, 0]]):
            rows = both[part]
            lm_loss = self._lm_loss(encoder, text.states, text.ids, text.pieces)
            yield self._task_loss(logits, holds[rows], known[rows]) + lm_loss

    def score_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        both = rows_by_text_order(entities.spans, pairs)
        scores = torch.empty(len(pairs), len(self.scheme.labels), device=pairs.device)
        for part, _, logits in self._passes(encoder, batch, entities, pairs[both[:, 0]]):
            scores[both[part]] = self._label_scores(logits.softmax(1))
        return scores

    def _passes(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Iterator[tuple[slice, PairText, Tensor]]:
        """Yield a range of `pairs`, the text as they were read in it, and their logits."""
        for part, text, pooled in self.marking(encoder, batch, entities, pairs):
            weight = torch.cat([self.unrelated, self.weight.transpose(0, 1).flatten(0, 1)])
            with torch.autocast(pooled.device.type, enabled=False):
                logits = F.linear(
                    self.dropout(pooled), weight, F.pad(self.bias.T.flatten(), (1, 0))
                )
            yield part, text, logits

    def _label_scores(self, probabilities: Tensor) -> Tensor:
        """Map (n_pairs, n_classes) to (n_pairs, 2, n_labels). Symmetric labels join their two."""
        scores = probabilities[:, 1:].unflatten(1, (2, -1))
        return scores + scores.flip(1) * self._is_symmetric(scores.device)

    def _task_loss(self, logits: Tensor, holds: Tensor, known: Tensor) -> Tensor:
        """holds: (n_pairs, 2, n_labels) and known: (n_pairs, 2), for both orders of each pair."""
        probabilities = logits.softmax(1)
        scores = self._label_scores(probabilities)
        # A pair that is known to be unrelated in one order may still be related in the other.
        open_scores = (probabilities[:, 1:].unflatten(1, (2, -1)).sum(2) * ~known).sum(1)
        unrelated = (probabilities[:, 0] + open_scores).clamp(min=1e-30).log()
        n_labels = holds.sum((1, 2))
        related = (scores.clamp(min=1e-30).log() * holds).sum((1, 2)) / n_labels.clamp(min=1)
        return -torch.where(n_labels > 0, related, unrelated).sum()
