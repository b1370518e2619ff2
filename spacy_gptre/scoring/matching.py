"""Decide which predictions are right, and which the annotation leaves open."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from spacy.tokens import Span

from ..annotation import Annotation
from ..relations import Relation, extent

NO_TYPE = "untyped"


@dataclass
class Verdicts:
    """Each judged prediction as (label, score, is right), and each gold item's label."""

    predicted: list[tuple[str, float, bool]] = field(default_factory=list)
    gold: list[str] = field(default_factory=list)

    def extend(self, other: Verdicts) -> None:
        self.predicted += other.predicted
        self.gold += other.gold


def judge_entities(spans: Iterable[Span], gold: Annotation) -> Verdicts:
    """An untyped gold entity matches any type, and counts under the label "untyped"."""
    verdicts = Verdicts(gold=[span.label_ or NO_TYPE for span in gold.mentions.values()])
    marked = None
    if gold.spans_partial:
        marked = {offset for offsets in gold.mentions for offset in range(*offsets)}
    for span in spans:
        if _type_matches(span, gold):
            verdicts.predicted.append((gold.mentions[extent(span)].label_ or NO_TYPE, 1.0, True))
        elif marked is None or not marked.isdisjoint(range(*extent(span))):
            verdicts.predicted.append((span.label_, 1.0, False))
    return verdicts


def judge_relations(
    relations: Iterable[Relation], gold: Annotation, symmetric: Collection[str], *, strict: bool
) -> Verdicts:
    """Spans, label and direction must match; with `strict`, both entity types too.

    Under partial annotation a prediction is wrong only if its pair is annotated, or if it is a
    gold relation reversed.
    """

    def key(relation: Relation) -> tuple:
        ends = [gold.place(relation.head), gold.place(relation.tail)]
        return (*(sorted(ends) if relation.label in symmetric else ends), relation.label)

    expected = {key(relation) for relation in gold.relations}
    pairs = [*((each.head, each.tail) for each in gold.relations), *gold.unrelated]
    annotated = {(gold.place(head), gold.place(tail)) for head, tail in pairs}
    verdicts = Verdicts(gold=[label for _, _, label in expected] + gold.unplaced)
    found = {key(each): each for each in gold.align(relations)}
    for (head, tail, label), relation in found.items():
        right = (head, tail, label) in expected
        known = right or (head, tail) in annotated or (tail, head, label) in expected
        if strict:
            right = (
                right and _type_matches(relation.head, gold) and _type_matches(relation.tail, gold)
            )
        if known or not gold.pairs_partial:
            verdicts.predicted.append((label, relation.score, right))
    return verdicts


def _type_matches(span: Span, gold: Annotation) -> bool:
    mention = gold.mentions.get(extent(span))
    return mention is not None and mention.label_ in ("", span.label_)
