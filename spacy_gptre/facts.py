"""Annotation whose relations hold between whole entities, on whichever mentions they stand."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import mode

from spacy.tokens import Doc, Span

from .annotation import Annotation
from .grouping import COREF_PREFIX, closest, group_mentions
from .relations import SPANS_KEY, Relation, extent


@dataclass(frozen=True)
class Entities:
    """A Doc's groups of mentions, by name."""

    groups: dict[str, list[Span]]
    _carriers: dict[tuple[str, str], tuple[Span, Span]] = field(default_factory=dict)

    def carriers(self, head: str, tail: str) -> tuple[Span, Span]:
        """The closest two mentions of these entities."""
        if head > tail:  # of equally close ones, both directions get the same
            return self.carriers(tail, head)[::-1]
        if (head, tail) not in self._carriers:
            self._carriers[head, tail] = closest(self.groups[head], self.groups[tail], extent)
        return self._carriers[head, tail]

    def type_of(self, name: str) -> str:
        """The commonest type among the entity's mentions."""
        return mode([span.label_ for span in self.groups[name] if span.label] or [""])

    def name_of(self, span: Span) -> str | None:
        """Find the entity of a span, which may come from another Doc of the same text."""
        names = self._names_by_extent.get(extent(span), [None])
        return next((name for name in names if name in (span.kb_id_, span.id_)), names[0])

    def move(self, head: Span, tail: Span) -> tuple[Span, Span]:
        """Move a pair to its entities' carriers. It stays if either end is no mention."""
        first, second = self.name_of(head), self.name_of(tail)
        return (head, tail) if first is None or second is None else self.carriers(first, second)

    @cached_property
    def _names_by_extent(self) -> dict[tuple[int, int], list[str | None]]:
        names: dict[tuple[int, int], list[str | None]] = {}
        for name, group in self.groups.items():
            for span in group:
                names.setdefault(extent(span), []).append(name)
        return names


@dataclass(frozen=True)
class FactAnnotation(Annotation):
    """Each fact stands once, on its closest mentions. Every span's `id_` names its entity."""

    entities: Entities

    @classmethod
    def from_doc(
        cls, doc: Doc, spans_key: str = SPANS_KEY, coref_prefix: str | None = COREF_PREFIX
    ) -> FactAnnotation:
        plain = Annotation.from_doc(doc, spans_key)
        entities = Entities(group_mentions(doc, plain.spans, coref_prefix))
        gold = cls(**vars(plain), entities=entities)
        unrelated = [entities.move(*pair) for pair in plain.unrelated]
        return replace(gold, relations=gold.align(plain.relations), unrelated=unrelated)

    def place(self, span: Span) -> tuple:
        return (*extent(span), span.id_)

    def mentions_like(self, span: Span) -> list[Span]:
        return self.entities.groups.get(self.entities.name_of(span) or "", [span])

    def align(self, relations: Iterable[Relation]) -> list[Relation]:
        best: dict[tuple, Relation] = {}
        for relation in sorted(relations, key=lambda relation: -relation.score):
            head, tail = self.entities.move(relation.head, relation.tail)
            key = self.place(head), self.place(tail), relation.label
            best.setdefault(key, replace(relation, head=head, tail=tail))
        return list(best.values())
