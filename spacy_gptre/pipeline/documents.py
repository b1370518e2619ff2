"""The component behind `gpt_doc_re`: facts between whole entities, across sentences."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import torch
from spacy.tokens import Doc

from ..annotation import Annotation
from ..errors import GptreError
from ..facts import Entities, FactAnnotation
from ..grouping import group_mentions
from ..nn.document_head import DocumentHead
from ..nn.documents import Documents
from ..nn.structure import PAIR_TYPES
from ..nn.transformer import GPTransformer
from ..relations import SPANS_KEY
from .classifier import RelationClassifier
from .findings import Findings
from .passages import Layout, group_layouts, pack_documents, pack_facts
from .shared import SharedStates
from .targets import RULED_OUT, types_fit

MAX_ENTITIES = 20_000  # in one Doc: several times those of the longest novels


class DocumentClassifier(RelationClassifier):
    def __init__(self, *args: Any, coref_prefix: str | None, **shared: Any) -> None:
        """Other arguments are those of `RelationClassifier`."""
        super().__init__(*args, **shared)
        self.coref_prefix = coref_prefix

    def annotation(self, reference: Doc) -> FactAnnotation:
        return FactAnnotation.from_doc(reference, self.spans_key or SPANS_KEY, self.coref_prefix)

    def entities(self, doc: Doc) -> Entities:
        """Group the Doc's given mentions, as a prediction does."""
        spans = self._entities_to_label(doc) or ()
        return Entities(group_mentions(doc, spans, self.coref_prefix))

    def mean_bias(self, docs: Iterable[Doc]) -> dict[str, list[float | None]]:
        """What structure adds to attention logits in these Docs, by pair type and then layer."""
        network = self.bundle.network
        encoder, head = cast(GPTransformer, network.encoder), cast(DocumentHead, network.head)
        measures = torch.zeros(2, len(encoder.layers), len(PAIR_TYPES))
        with network.predicting(self.precision):
            for _, documents in self._pack(
                [self._lay_out(doc, self.entities(doc)) for doc in docs]
            ):
                for part in documents.parts:
                    measures = measures + head.reader.measure_bias(encoder, part)
        return {
            name: [total / count if count else None for total, count in by_layer]
            for name, by_layer in zip(PAIR_TYPES, measures.permute(2, 1, 0).tolist(), strict=True)
        }

    def _scorer_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {"coref_prefix": self.coref_prefix, "seen": settings.get("seen")}

    def _find(self, docs: Sequence[Doc], thresholds: torch.Tensor) -> list[Findings]:
        scheme = self.bundle.scheme
        layouts = [self._lay_out(doc, self.entities(doc)) for doc in docs]
        findings = [Findings(doc) for doc in docs]
        for rows, documents in self._pack(layouts):
            owners = [(row, name) for row in rows for name in layouts[row].names]
            relations = self.model.predict((documents, None, thresholds, self.precision))
            for head, tail, index, score in relations:
                (row, head_name), (_, tail_name) = owners[head], owners[tail]
                spans = layouts[row].entities.carriers(head_name, tail_name)
                keys = [(head, spans[0].start), (tail, spans[1].start)]
                findings[row].spans.update(zip(keys, spans, strict=True))
                if (label := scheme.labels[index]) in scheme.symmetric:
                    keys.sort(key=lambda key: key[::-1])
                findings[row].scores[keys[0], keys[1], label] = score
        return findings

    def _learn(
        self, docs: list[Doc], annotations: list[Annotation], shared: SharedStates | None
    ) -> float:
        bundle = self.bundle
        gold = cast(list[FactAnnotation], annotations)
        layouts = [self._lay_out(doc, each.entities) for doc, each in zip(docs, gold, strict=True)]
        total = 0.0
        for rows, documents in self._pack(layouts):
            facts = pack_facts(
                [(layouts[row], gold[row]) for row in rows], bundle.scheme, bundle.network.device
            )
            total += self.model.begin_update((documents, facts, self.precision))[0]
            bundle.trained = True
        return total

    def _count_unreachable(self, doc: Doc, annotation: Annotation) -> dict[str, int]:
        entities, scheme = cast(FactAnnotation, annotation).entities, self.bundle.scheme
        facts = [each for each in annotation.relations if each.head.id_ != each.tail.id_]
        n_allowed = sum(
            types_fit(
                scheme, each.label, [entities.type_of(end.id_) for end in (each.head, each.tail)]
            )
            for each in facts
        )
        return {
            "both ends are one entity": len(annotation.relations) - len(facts),
            RULED_OUT: len(facts) - n_allowed,
        }

    def _lay_out(self, doc: Doc, entities: Entities) -> Layout:
        if len(entities.groups) > MAX_ENTITIES:
            raise GptreError(
                f"The text that starts {doc[:8].text!r} has {len(entities.groups):,} entities, and "
                f"'{self.name}' pairs at most {MAX_ENTITIES:,}. Split it into several texts."
            )
        windows = self._cut(doc, [(0, len(doc))], 0) if len(entities.groups) > 1 else ()
        return Layout(doc, entities, windows)

    def _pack(self, layouts: list[Layout]) -> Iterator[tuple[list[int], Documents]]:
        scheme, device = self.bundle.scheme, self.bundle.network.device
        for rows in group_layouts(layouts, device):
            yield rows, pack_documents([layouts[row] for row in rows], scheme, device)
