"""Match pairs with a label's examples, name and description, or with none of the labels."""

from collections.abc import Iterator
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .batch import Batch, Entities, Gold, Scheme
from .distances import BIAS_SCALE
from .fewshot_head import Episode, Examples, FewShotHead, Support
from .head import Encoder, encode
from .packing import RangeSums
from .pair_embedder import PairEmbedder
from .pairs import pair_targets, pair_up, rows_of
from .projection import Projection

MATCHING = "matching"  # the head's name in saved weights
_N_VIEWS = 4  # random few-shot tasks that each pair of a batch takes part in
_UNRELATED_WEIGHT = 0.25  # they far outnumber the relations
_REVERSED_WEIGHT = 0.5


class Weighing(nn.Module):
    """Turn each kind of evidence into a logit, by how many examples stand behind it."""

    def __init__(self) -> None:
        super().__init__()
        # Rows: no example, one, very many. Columns: the examples' likeness, a constant, the
        # text's likeness, and a constant for having a text.
        weights = torch.tensor([[0.0, 0, 16, 0], [16, 0, 8, 0], [24, 0, 6, 0]])
        self.weights = nn.Parameter(weights / BIAS_SCALE)
        self.relatedness = nn.Parameter(torch.tensor(2.0))
        self.sharpness = nn.Parameter(torch.tensor(1.0))

    def forward(
        self, vectors: Tensor, support: Support, shown: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        """shown: the examples (n_pairs, n_examples) and texts (n_pairs, n_labels) to use."""
        examples, texts = support.examples, support.texts
        has_text = texts.any(1)
        visible = vectors.new_ones(1, len(examples.labels))
        if shown:
            visible, has_text = shown[0].float(), shown[1] & has_text
        counts = examples.sums(visible, len(texts))
        share = 1 / counts.clamp(min=1)
        # A soft maximum that is an average too, so a label gains nothing from sheer numbers.
        sharpness = self.sharpness.exp()
        kernel = (sharpness * (vectors[:, :-1] @ examples.vectors[:, :-1].T - 0.5)).exp()
        likeness = (examples.sums(kernel * visible, len(texts)) * share + (counts == 0)).log()
        text_likeness = F.linear(vectors[:, :-1], texts[:, :-1], texts[:, -1])
        mix = torch.stack([counts == 0, share * (counts > 0), 1 - share], dim=2)
        by_examples, constant, by_text, for_text = (mix @ self.weights * BIAS_SCALE).unbind(2)
        logits = by_examples * likeness / sharpness + constant
        logits = logits + has_text * (by_text * text_likeness + for_text)
        logits = logits.masked_fill((counts == 0) & ~has_text, -torch.inf)
        return torch.cat([-self.relatedness * vectors[:, -1:], logits], dim=1)


class MatchingHead(FewShotHead):
    reads_texts = True

    def __init__(self, encoder: Encoder, scheme: Scheme, *, width: int, lm_weight: float) -> None:
        super().__init__(encoder, scheme, name=MATCHING, lm_weight=lm_weight)
        self.embedder = PairEmbedder(encoder.width, width)
        self.width = self.embedder.width
        self.text = Projection(encoder.width, self.width)
        self.weighing = Weighing()

    def losses(self, encoder: Encoder, batch: Batch, gold: Gold) -> Iterator[Tensor]:
        if len(gold.relations):
            states = encode(encoder, batch)
            embedded = self.embed_episode(encoder, states, batch, cast(Episode, gold))
            with torch.autocast(states.device.type, enabled=False):
                loss = self.matching_loss(batch, gold, *embedded)
            yield loss + self._lm_loss(encoder, states, batch.ids, batch.pieces)

    def embed_episode(
        self, encoder: Encoder, states: Tensor, batch: Batch, episode: Episode
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return all pairs, their vectors, and the vectors of the labels' texts."""
        pairs = pair_up(batch, episode.spans)
        vectors = self.embedder(states, batch, episode.spans, pairs)
        texts = vectors.new_zeros(len(self.scheme.labels), self.width)
        if episode.texts:
            texts = self.embed_texts(encoder, episode.texts, episode.text_labels, len(texts))
        return pairs, vectors, texts

    def matching_loss(
        self, batch: Batch, gold: Gold, pairs: Tensor, vectors: Tensor, texts: Tensor
    ) -> Tensor:
        """Each pair must find its label, or none, among random parts of the batch's evidence."""
        device = pairs.device
        present, labels = gold.relations[:, 2].unique(return_inverse=True)
        holds, known = pair_targets(batch, gold, gold.spans, pairs, self._is_symmetric(device))
        holds = holds[:, present]
        # A relation also tells its direction, though its reverse may have any other label.
        backwards = holds[rows_of(pairs.flip(1), pairs)]
        decided = known[:, None] | backwards
        weights = torch.where(backwards.any(1), _REVERSED_WEIGHT, _UNRELATED_WEIGHT)
        weights = torch.where(holds.any(1), 1.0, weights)

        rows = rows_of(gold.relations[:, :2], pairs)
        support = Support(Examples(vectors[rows], labels), texts[present])
        queries = decided.any(1).nonzero()[:, 0].repeat(_N_VIEWS)
        windows = batch.window_of(gold.spans)[pairs[:, 0]]

        def some(n_columns: int, least: float) -> Tensor:
            shares = torch.empty(len(queries), 1, device=device).uniform_(least, 1)
            return torch.rand(len(queries), n_columns, device=device) < shares

        shown = some(len(rows), 0.1) & (windows[queries, None] != windows[rows]), some(1, 0)
        logits = self.weighing(vectors[queries], support, shown)
        offered = (some(len(present), 0.5) & decided[queries]) & logits[:, 1:].isfinite()
        right = offered & holds[queries]
        right = torch.cat([~right.any(1, keepdim=True), right], dim=1)
        offered = F.pad(offered, (1, 0), value=True)
        totals = [logits.masked_fill(~mask, -torch.inf).logsumexp(1) for mask in (offered, right)]
        return (totals[0] - totals[1]) @ weights[queries] / _N_VIEWS

    def embed_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        return self.embedder(encode(encoder, batch), batch, entities.spans, pairs)

    def embed_texts(self, encoder: Encoder, batch: Batch, labels: Tensor, n_labels: int) -> Tensor:
        means = RangeSums(encode(encoder, batch)).mean(batch.pieces.starts, batch.pieces.ends)
        means = F.normalize(means)
        # Untrained, a text is compared with all three parts of a pair's vector.
        vectors = F.pad(means.repeat(1, 3), (0, 1)) / 3**0.5 + self.text(means).float() / 4
        totals = vectors.new_zeros(n_labels, self.width).index_add(0, labels, vectors)
        return totals / labels.bincount(minlength=n_labels).clamp(min=1)[:, None]

    def match(self, vectors: Tensor, support: Support) -> Tensor:
        return self.weighing(vectors, support)

    def distances(self, vectors: Tensor, others: Tensor) -> Tensor:
        return 1 - vectors[:, :-1] @ others[:, :-1].T
