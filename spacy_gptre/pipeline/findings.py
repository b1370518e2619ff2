"""Merge the predictions of a Doc's windows into spans and relations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from spacy.tokens import Doc, Span

from ..nn.batch import UNTYPED, Found, Scheme
from ..relations import Relation
from .windows import Window

GENERIC_TYPE = "ENTITY"  # the label of spans from a model that knows no entity types
Tokens = tuple[int, int]


@dataclass
class Findings:
    """What was found in one Doc, in token indices."""

    types: dict[Tokens, str] = field(default_factory=dict)
    scores: dict[tuple[Tokens, Tokens, str], float] = field(default_factory=dict)

    def resolve(
        self, doc: Doc, *, top_k: int | None, source: str
    ) -> tuple[list[Span], list[Relation]]:
        spans = {tokens: Span(doc, *tokens, self.types[tokens]) for tokens in sorted(self.types)}
        relations = []
        n_labels: Counter[tuple[Tokens, Tokens]] = Counter()
        for (head, tail, label), score in sorted(self.scores.items(), key=lambda item: -item[1]):
            n_labels[head, tail] += 1
            if top_k is None or n_labels[head, tail] <= top_k:
                relations.append(Relation(spans[head], label, spans[tail], score, source))
        return list(spans.values()), relations


def collect(
    found: Found, windows: Sequence[Window], scheme: Scheme, docs: Sequence[Findings]
) -> None:
    """Add a batch's predictions to their Docs. Where windows overlap, the more central decides."""
    words = [(window, word) for window in windows for word in range(len(window.tokens))]
    entities: list[tuple[Window, int, int, Tokens, str] | None] = []
    for (first, stop), index, standalone in zip(
        found.spans, found.types, found.standalone, strict=True
    ):
        window, start = words[first]
        end = start + stop - first
        if window.is_cut(start, end):
            entities.append(None)
            continue
        tokens = (window.tokens[start], window.tokens[end - 1] + 1)
        name = GENERIC_TYPE if index == UNTYPED else scheme.entity_types[index]
        entities.append((window, start, end, tokens, name))
        if standalone and window.owns(start, end):
            docs[window.doc_index].types[tokens] = name

    for head_row, tail_row, index, score in found.relations:
        head_entity, tail_entity = entities[head_row], entities[tail_row]
        if head_entity is None or tail_entity is None:
            continue
        window, head_start, head_end, head, head_type = head_entity
        _, tail_start, tail_end, tail, tail_type = tail_entity
        if window.owns(min(head_start, tail_start), max(head_end, tail_end)):
            findings = docs[window.doc_index]
            findings.types.setdefault(head, head_type)
            findings.types.setdefault(tail, tail_type)
            label = scheme.labels[index]
            key = (
                (tail, head, label)
                if label in scheme.symmetric and tail < head
                else (head, tail, label)
            )
            findings.scores[key] = max(score, findings.scores.get(key, 0.0))
