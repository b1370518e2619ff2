"""Everything that a gold `Doc` says about entities and relations, read once."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from spacy.tokens import Doc, Span

from .relations import (
    SPANS_KEY,
    Relation,
    extent,
    get_relations,
    get_unplaced,
    get_unrelated,
    identity,
    is_partial,
)

# A span group of entities that every component takes as given, in place of any others.
GIVEN_KEY = "gptre_given"


def marked_spans(doc: Doc, spans_key: str = SPANS_KEY) -> list[Span]:
    """A Doc's entities: its span group if it has one, else `doc.ents`."""
    return list(doc.spans.get(spans_key) or doc.spans.get(SPANS_KEY) or doc.ents)


@dataclass(frozen=True)
class Annotation:
    mentions: dict[tuple[int, int], Span]  # by character offsets; includes the ends of all pairs
    spans: list[Span]  # the same, but a mention of several entities stands once for each
    relations: list[Relation]
    unplaced: list[str]  # the labels of facts that no mentions can carry
    unrelated: list[tuple[Span, Span]]
    pairs_partial: bool

    @classmethod
    def from_doc(cls, doc: Doc, spans_key: str = SPANS_KEY) -> Annotation:
        relations, unrelated = get_relations(doc), get_unrelated(doc)
        spans = marked_spans(doc, spans_key)
        spans += [span for relation in relations for span in (relation.head, relation.tail)]
        spans += [span for pair in unrelated for span in pair]
        mentions: dict[tuple[int, int], Span] = {}
        named: dict[tuple, Span] = {}
        for span in sorted(spans, key=lambda span: not span.label):  # typed ones first
            mentions.setdefault(extent(span), span)
            if span.kb_id or span.id:
                named.setdefault(identity(span), span)
        has_name = {key[:2] for key in named}
        spans = [*named.values(), *(span for key, span in mentions.items() if key not in has_name)]
        unplaced = [label for _, label, _ in get_unplaced(doc)]
        return cls(mentions, spans, relations, unplaced, unrelated, is_partial(doc))

    def place(self, span: Span) -> tuple:
        """What the ends of two relations must share to be the same. It starts with the offsets."""
        return extent(span)

    def mentions_like(self, span: Span) -> list[Span]:
        """The mentions for which a relation on this span holds."""
        return [span]

    def align(self, relations: Iterable[Relation]) -> list[Relation]:
        """Restate predictions so that they compare with these relations by `place`."""
        return list(relations)

    @cached_property
    def spans_partial(self) -> bool:
        """Whether the text may hold entities that nobody marked.

        Partial corpora such as FewRel mark only the pairs they label. A further entity, in no
        relation, shows that entities were marked for their own sake.
        """
        if not self.pairs_partial:
            return False
        entities = {span.id_ or offsets for offsets, span in self.mentions.items()}
        related = {
            span.id_ or extent(span)
            for relation in self.relations
            for span in (relation.head, relation.tail)
        }
        return len(entities) <= 2 or entities <= related

    @property
    def has_overlap(self) -> bool:
        offsets = sorted(self.mentions)
        return any(
            after[0] < before[1] for before, after in zip(offsets, offsets[1:], strict=False)
        )
