"""Merge the predictions of a Doc's windows into spans and relations."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from spacy.tokens import Doc, Span

from ..nn.batch import UNTYPED, Found, Scheme
from ..relations import Relation
from .given import SpanIndex, Words
from .windows import Window

GENERIC_TYPE = "ENTITY"  # the label of spans from a model that knows no entity types
# A span's start and end token, and for a given span also its row. Or an entity and a mention of it.
Key = tuple[int, ...]
_Located = tuple[Window, Words, Key, Span]


@dataclass
class Findings:
    """What was found in one Doc."""

    doc: Doc
    spans: dict[Key, Span] = field(default_factory=dict)
    standalone: set[Key] = field(default_factory=set)  # entities even if in no relation
    scores: dict[tuple[Key, Key, str], float] = field(default_factory=dict)

    @classmethod
    def of_given(cls, doc: Doc, given: SpanIndex) -> Findings:
        spans = {_given_key(given, row): span for row, span in enumerate(given.spans)}
        return cls(doc, spans, set(spans))

    def above(self, thresholds: Mapping[str, float]) -> Findings:
        kept = {key: score for key, score in self.scores.items() if score >= thresholds[key[2]]}
        return replace(self, scores=kept)

    def entities(self) -> list[Span]:
        keys = self.standalone.union(*(key[:2] for key in self.scores))
        return [self.spans[key] for key in sorted(keys)]

    def relations(self, *, top_k: int | None, source: str) -> list[Relation]:
        """From best to worst."""
        relations = []
        n_labels: Counter[tuple[Key, Key]] = Counter()
        for (head, tail, label), score in sorted(self.scores.items(), key=lambda item: -item[1]):
            n_labels[head[:2], tail[:2]] += 1
            if top_k is None or n_labels[head[:2], tail[:2]] <= top_k:
                relations.append(Relation(self.spans[head], label, self.spans[tail], score, source))
        return relations


def collect_extracted(
    found: Found, windows: Sequence[Window], scheme: Scheme, docs: Sequence[Findings]
) -> None:
    """Add a batch's predictions to their Docs. Where windows overlap, the more central decides."""
    words = [(window, word) for window in windows for word in range(len(window.tokens))]
    entities: list[_Located | None] = []
    for (first, stop), index, standalone in zip(
        found.spans, found.types, found.standalone, strict=True
    ):
        window, start = words[first]
        end = start + stop - first
        if window.is_cut(start, end):
            entities.append(None)
            continue
        findings = docs[window.doc_index]
        key = (window.tokens[start], window.tokens[end - 1] + 1)
        name = GENERIC_TYPE if index == UNTYPED else scheme.entity_types[index]
        span = Span(findings.doc, *key, name)
        entities.append((window, (start, end), key, span))
        if standalone and window.owns(start, end):
            findings.spans[key] = span
            findings.standalone.add(key)
    _collect_relations(found.relations, entities, scheme, docs)


def collect_classified(
    relations: Iterable[tuple[int, int, int, float]],
    windows: Sequence[Window],
    given: Sequence[SpanIndex],
    scheme: Scheme,
    docs: Sequence[Findings],
) -> None:
    """The relations' ends count the given entities of each window in turn."""
    entities = [
        (window, words, _given_key(index, row), index.spans[row])
        for window, index in zip(windows, given, strict=True)
        for row, words in index.within(window).items()
    ]
    _collect_relations(relations, entities, scheme, docs)


def _given_key(given: SpanIndex, row: int) -> Key:
    return given.spans[row].start, given.spans[row].end, row


def _collect_relations(
    relations: Iterable[tuple[int, int, int, float]],
    entities: Sequence[_Located | None],
    scheme: Scheme,
    docs: Sequence[Findings],
) -> None:
    for head_row, tail_row, index, score in relations:
        head_entity, tail_entity = entities[head_row], entities[tail_row]
        if head_entity is None or tail_entity is None:
            continue
        window, (head_start, head_end), head, head_span = head_entity
        _, (tail_start, tail_end), tail, tail_span = tail_entity
        if window.owns(min(head_start, tail_start), max(head_end, tail_end)):
            findings = docs[window.doc_index]
            findings.spans.setdefault(head, head_span)
            findings.spans.setdefault(tail, tail_span)
            label = scheme.labels[index]
            key = (
                (tail, head, label)
                if label in scheme.symmetric and tail < head
                else (head, tail, label)
            )
            findings.scores[key] = max(score, findings.scores.get(key, 0.0))
