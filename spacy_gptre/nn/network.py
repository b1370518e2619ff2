"""An encoder with a head."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from .batch import Batch, Entities, Found, Gold, Scheme
from .documents import Documents, Facts
from .head import Encoder, HeadSpec
from .pairs import allowed_labels, list_relations, pair_up
from .precision import Precision, autocast


class Network(nn.Module):
    def __init__(self, encoder: Encoder, spec: HeadSpec, scheme: Scheme) -> None:
        super().__init__()
        self.encoder = encoder
        self.spec = spec
        self.head = spec.build(encoder, scheme)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def set_scheme(self, scheme: Scheme) -> None:
        """Change what the head predicts, keeping all it has learned that still applies."""
        old = self.head
        changed = (scheme.labels, scheme.entity_types) != (
            old.scheme.labels,
            old.scheme.entity_types,
        )
        if changed and (old.label_parameters or old.type_parameters):
            self.head = self.spec.build(self.encoder, scheme).to(self.device)
            self.head.inherit(old.state_dict(), old.scheme)
            self.head.train(self.training)
        self.head.scheme = scheme

    def learn(self, batch: Batch | Documents, gold: Gold | Facts, precision: Precision) -> float:
        """Add the batch's gradients to those held, and return its loss."""
        if not self.training:
            self.train()
        total = 0.0
        with autocast(precision, self.device):
            for loss in self.head.losses(self.encoder, batch, gold):
                with autocast("float32", self.device):  # torch advises against it in backward
                    loss.backward()
                total += loss.item()
        return total

    def extract(self, batch: Batch, thresholds: Tensor, precision: Precision) -> Found:
        with self.predicting(precision):
            return self.head.extract(self.encoder, batch, thresholds.to(self.device))

    def classify(
        self, batch: Batch, entities: Entities, thresholds: Tensor, precision: Precision
    ) -> list[tuple[int, int, int, float]]:
        """Return (head, tail, label, score), where the ends are rows of `entities`."""
        with self.predicting(precision):
            pairs = pair_up(batch, entities.spans)
            allowed, mirrored = (
                allowed_labels(self.head.scheme, entities.types[each])
                for each in (pairs, pairs.flip(1))
            )
            wanted = (allowed | mirrored).any(1)  # heads need each pair in both orders
            pairs, allowed = pairs[wanted], allowed[wanted]
            if not len(pairs):
                return []
            scores = self.head.score_pairs(self.encoder, batch, entities, pairs)
            return list_relations(pairs, scores, (scores >= thresholds.to(self.device)) & allowed)

    def relate(
        self, documents: Documents, thresholds: Tensor, precision: Precision
    ) -> list[tuple[int, int, int, float]]:
        with self.predicting(precision):
            return self.head.relate(self.encoder, documents, thresholds.to(self.device))

    @contextmanager
    def predicting(self, precision: Precision) -> Iterator[None]:
        if self.training:
            self.eval()
        with torch.inference_mode(), autocast(precision, self.device):
            yield
