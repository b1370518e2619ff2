"""The component behind `gpt_relcls`: relations between entities that others have found."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from spacy.language import Language
from spacy.pipeline import EntityRecognizer, EntityRuler, SpanCategorizer, SpanRuler
from spacy.tokens import Doc, Span

from ..annotation import GIVEN_KEY
from .findings import Findings
from .joint import JointExtractor
from .learning import RelationPipe
from .predicting import Threshold

_SOURCES = (EntityRecognizer, EntityRuler, SpanRuler, SpanCategorizer, JointExtractor)


class RelationClassifier(RelationPipe):
    def __init__(self, nlp: Language, *args: Any, **shared: Any) -> None:
        """Other arguments are those of `RelationPipe`."""
        super().__init__(nlp.vocab, *args, **shared)
        self._nlp = nlp
        self._types_checked = self._source_checked = False

    def find(self, docs: Sequence[Doc], threshold: Threshold) -> list[Findings]:
        findings = super().find(docs, threshold)
        texts = [] if self._source_checked else [doc for doc in docs if len(doc)]
        if texts:
            self._source_checked = True
            if not any(map(self.has_source, texts)):
                place = "doc.ents" if self.spans_key is None else f"doc.spans[{self.spans_key!r}]"
                warnings.warn(
                    f"'{self.name}' labels pairs of given entities, and nothing has set {place}. "
                    "Add `ner` or `entity_ruler` before it, set `spans_key` to a span group that "
                    "is filled, or use `gpt_joint_re`, which finds entities itself.",
                    stacklevel=1,
                )
        return findings

    def has_source(self, doc: Doc) -> bool:
        """spaCy's components leave their mark even on a Doc in which they find nothing."""
        if GIVEN_KEY in doc.spans:
            return True
        if self.spans_key is None:
            return doc.has_annotation("ENT_IOB")
        return self.spans_key in doc.spans

    def _given_entities(self, doc: Doc) -> Iterable[Span]:
        return doc.ents if self.spans_key is None else doc.spans.get(self.spans_key, ())

    def _valid_types(self) -> Sequence[str]:
        return sorted({*self.entity_types, *self._upstream_types()})

    def _check_types(self) -> None:
        # Entities from the user's own code may have any type.
        if not self._types_checked and self.bundle.scheme.type_pairs and self._upstream_types():
            super()._check_types()
        self._types_checked = True

    def _upstream_types(self) -> list[str]:
        earlier = takewhile(lambda pipe: pipe is not self, dict(self._nlp.pipeline).values())
        return [
            name
            for pipe in earlier
            if isinstance(pipe, _SOURCES)
            for name in (pipe.entity_types if isinstance(pipe, JointExtractor) else pipe.labels)
        ]
