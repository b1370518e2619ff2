"""What the few-shot heads share: they compare a pair with examples, and hold no labels."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .batch import Batch, Entities, Gold
from .head import Encoder, Head
from .pairs import allowed_labels, rows_of

_PAIRS_PER_CHUNK = 2048
_COUNTER_POWER = 8  # a pair that is a tenth nearer to a counter-example keeps 43% of its score
_TYPICAL_DISTANCE = 0.2  # stands in for that to the nearest example, if a label has none


@dataclass(frozen=True)
class Examples:
    vectors: Tensor  # (n_examples, width)
    labels: Tensor  # (n_examples,)

    def sums(self, values: Tensor, n_labels: int) -> Tensor:
        """Add up values (n_pairs, n_examples) by label, to (n_pairs, n_labels)."""
        return values.new_zeros(len(values), n_labels).index_add(1, self.labels, values)

    def minima(self, values: Tensor, n_labels: int) -> Tensor:
        """Like `sums`. A label without examples gets infinity."""
        least = values.new_full((len(values), n_labels), torch.inf)
        return least.scatter_reduce(1, self.labels.expand_as(values), values, "amin")


@dataclass(frozen=True)
class Support:
    """All that is known about some labels."""

    examples: Examples
    texts: Tensor  # (n_labels, width): from name and description, or zeros
    counter_examples: Examples | None = None


@dataclass(frozen=True)
class Episode(Gold):
    """A training batch's annotation, with texts that describe some of its labels."""

    texts: Batch | None
    text_labels: Tensor  # (n_text_windows,)


class FewShotHead(Head):
    width: int
    reads_texts = False  # whether a label's name and description count
    support: Support  # for the scheme's labels; the component sets it before it predicts

    def embed_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        """Map pairs (n_pairs, 2) to vectors (n_pairs, width)."""
        raise NotImplementedError

    def embed_texts(self, encoder: Encoder, batch: Batch, labels: Tensor, n_labels: int) -> Tensor:
        """Map the windows that describe `labels` (n_windows,) to vectors (n_labels, width)."""
        raise NotImplementedError

    def match(self, vectors: Tensor, support: Support) -> Tensor:
        """Return logits (n_pairs, 1 + n_labels). The first is for none of the labels."""
        raise NotImplementedError

    def distances(self, vectors: Tensor, others: Tensor) -> Tensor:
        """Return (n_vectors, n_others)."""
        raise NotImplementedError

    def score_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        vectors = self.embed_pairs(encoder, batch, entities, pairs)
        reverse = rows_of(pairs.flip(1), pairs)
        symmetric = self._is_symmetric(pairs.device)
        support, n_labels = self.support, len(symmetric)

        def for_all_pairs(function: Callable[[Tensor], Tensor]) -> Tensor:
            with torch.autocast(pairs.device.type, enabled=False):
                return torch.cat([function(chunk) for chunk in vectors.split(_PAIRS_PER_CHUNK)])

        def nearest(examples: Examples) -> Tensor:
            least = for_all_pairs(
                lambda chunk: examples.minima(self.distances(chunk, examples.vectors), n_labels)
            )
            return torch.where(symmetric, least.minimum(least[reverse]), least).clamp(min=1e-6)

        none, logits = for_all_pairs(lambda chunk: self.match(chunk, support)).tensor_split([1], 1)
        logits = torch.where(symmetric, logits.maximum(logits[reverse]), logits)
        logits = logits.masked_fill(~allowed_labels(self.scheme, entities.types[pairs]), -torch.inf)
        scores = torch.cat([none, logits], dim=1).softmax(1)[:, 1:]
        # Of a pair's two directions, the worse one loses by as much as it is worse.
        scores = scores * (logits - logits[reverse]).clamp(max=0).exp()
        if support.counter_examples:
            # A score falls only where a counter-example is nearer than all of the label's examples.
            positive = nearest(support.examples).nan_to_num(posinf=_TYPICAL_DISTANCE)
            scores *= (nearest(support.counter_examples) / positive).clamp(max=1) ** _COUNTER_POWER
        return scores.nan_to_num()  # where types allow a label in neither direction
