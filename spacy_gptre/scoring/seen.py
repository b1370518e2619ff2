"""What the training data holds, so that scores can leave it out."""

from collections.abc import Iterable, Iterator
from itertools import product

from spacy.tokens import Span

from ..annotation import Annotation
from ..relations import Relation


class SeenEntities:
    """Its entities, by knowledge-base id and by text in any letter case, and their facts."""

    def __init__(self, annotations: Iterable[Annotation]) -> None:
        self._names: set[tuple[str, str]] = set()
        self._facts: set[tuple[str, str, str]] = set()
        for annotation in annotations:
            self._names.update(name for span in annotation.spans for name in _names_of(span))
            for relation in annotation.relations:
                self._facts.update(_wordings(relation, annotation))

    def are_new(self, relation: Relation) -> bool:
        return self._names.isdisjoint(_names_of(relation.head) + _names_of(relation.tail))

    def has_fact(self, relation: Relation, annotation: Annotation) -> bool:
        """Whether it had the fact, under the exact text of any mentions of its two entities."""
        return not self._facts.isdisjoint(_wordings(relation, annotation))


def _names_of(span: Span) -> list[tuple[str, str]]:
    text = ("text", "".join(span.text.casefold().split()))  # tokenised corpora add spaces
    return [text, ("id", span.kb_id_)] if span.kb_id_ else [text]


def _wordings(relation: Relation, annotation: Annotation) -> Iterator[tuple[str, str, str]]:
    heads, tails = (
        {span.text for span in annotation.mentions_like(end)}
        for end in (relation.head, relation.tail)
    )
    return product(heads, [relation.label], tails)
