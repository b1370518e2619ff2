"""The prototypical network of Eberts (2019), chapter 5."""

from collections.abc import Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import GptreError
from .batch import Batch, Entities, Gold, Scheme
from .fewshot_head import Examples, FewShotHead, Support
from .head import Encoder
from .markings import Marking, PairText
from .projection import Projection


class PrototypeHead(FewShotHead):
    """A pair takes the label with the nearest mean example. It never answers "none"."""

    def __init__(
        self, encoder: Encoder, scheme: Scheme, *, marking: str, shot: int, lm_weight: float
    ) -> None:
        super().__init__(encoder, scheme, name=f"prototypes_{marking}", lm_weight=lm_weight)
        self.shot = shot
        self.marking = Marking(marking, encoder, Scheme())  # without entity types
        self.n_inserted, self.width = self.marking.n_inserted, encoder.width
        has_parts = self.marking.width > self.width
        self.output = Projection(self.marking.width, self.width) if has_parts else nn.Identity()

    def losses(self, encoder: Encoder, batch: Batch, gold: Gold) -> Iterator[Tensor]:
        """Of each label's relations, `shot` form its prototype and the others are queries."""
        labels = gold.relations[:, 2]
        order = torch.rand(len(labels), device=labels.device)
        is_query = ((labels[:, None] == labels) & (order[:, None] > order)).sum(1) >= self.shot
        if not is_query.any():
            raise GptreError(
                f"No label has more than shot = {self.shot} relations in this batch, so it has "
                "no queries. Use the batcher spacy_gptre.episodes.v1, or larger batches."
            )
        parts = list(self.marking(encoder, batch, gold, gold.relations[:, :2]))
        vectors = self._vectors(parts)
        examples = Examples(vectors[~is_query], labels[~is_query])
        with torch.autocast(labels.device.type, enabled=False):
            support = Support(examples, vectors.new_zeros(len(self.scheme.labels), self.width))
            logits = self.match(vectors[is_query], support)[:, 1:]
        # The optimizer divides by the number of windows.
        loss = len(batch.pieces.lengths) * F.cross_entropy(logits, labels[is_query])
        yield loss + sum(
            self._lm_loss(encoder, text.states, text.ids, text.pieces) for _, text, _ in parts
        )

    def embed_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        return self._vectors(self.marking(encoder, batch, entities, pairs))

    def _vectors(self, parts: Iterable[tuple[slice, PairText, Tensor]]) -> Tensor:
        return self.output(torch.cat([pooled for *_, pooled in parts])).float()

    def match(self, vectors: Tensor, support: Support) -> Tensor:
        examples, n_labels = support.examples, len(support.texts)
        counts = examples.labels.bincount(minlength=n_labels)
        prototypes = examples.sums(examples.vectors.T, n_labels).T / counts.clamp(min=1)[:, None]
        logits = -self.distances(vectors, prototypes).masked_fill(counts == 0, torch.inf)
        return F.pad(logits, (1, 0), value=-torch.inf)

    def distances(self, vectors: Tensor, others: Tensor) -> Tensor:
        return torch.cdist(vectors, others)
