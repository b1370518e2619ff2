"""Group mentions into entities. docs/documents.md states the rules."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import count

from spacy.tokens import Doc, Span

from .relations import extent, identity

COREF_PREFIX = "coref_clusters"  # how spaCy's coreference component names its span groups
_NO_ID = frozenset(["", "NIL"])  # NIL is the entity linker's answer when it finds nothing
_PEOPLE = frozenset(["per", "person", "peop", "", "entity"])  # the last two are untyped
_ORGANISATIONS = frozenset(["org", "organization", "organisation", "company"])
_LEGAL_FORMS = frozenset("ag co company corp corporation gmbh inc llc ltd nv plc sa se".split())
_GENERATIONS = frozenset(["jr", "sr", "i", "ii", "iii", "iv"])
_EDGES = re.compile(r"^the\s+|\s*['\u2019]s$")


def group_mentions(
    doc: Doc, mentions: Iterable[Span], coref_prefix: str | None = COREF_PREFIX
) -> dict[str, list[Span]]:
    """Return each entity's mentions in text order, by its name. They are copies with that `id_`."""
    spans = sorted({identity(span): span for span in mentions}.values(), key=extent)
    ids = _given_ids(spans)
    # An entity is known by its id, or else by the row of its first mention.
    entities: list[Hashable] = list(ids)
    for cluster in _clusters(doc, spans, coref_prefix):
        entity = next((entities[row] for row in cluster if entities[row] is not None), None)
        for row in cluster:
            if entities[row] is None:
                entities[row] = cluster[0] if entity is None else entity
    _join_by_text(spans, entities)

    groups: dict[Hashable, list[Span]] = defaultdict(list)
    for entity, span in zip(entities, spans, strict=True):
        groups[entity].append(span)
    taken = set(ids)
    named = {}
    for entity, group in groups.items():
        name = entity if isinstance(entity, str) else _new_name(group, taken)
        named[name] = [
            Span(doc, span.start, span.end, span.label, kb_id=span.kb_id, span_id=name)
            for span in {extent(span): span for span in group}.values()
        ]
    return named


def closest[T](
    heads: Iterable[T], tails: Iterable[T], offsets: Callable[[T], tuple[int, int]]
) -> tuple[T, T]:
    """Choose the two mentions that carry a fact between whole entities."""
    ordered = sorted(tails, key=offsets)

    def neighbours(head: T) -> Iterator[tuple[T, T]]:
        row = bisect_left(ordered, offsets(head), key=offsets)
        return ((head, tail) for tail in ordered[max(row - 2, 0) : row + 2])

    def gap(pair: tuple[T, T]) -> tuple[bool, int]:
        head, tail = map(offsets, pair)
        return head == tail, max(head[0] - tail[1], tail[0] - head[1])

    return min((pair for head in heads for pair in neighbours(head)), key=gap)


def _given_ids(spans: Sequence[Span]) -> list[str | None]:
    """A knowledge-base id also covers the mentions that share an `id_` with its own."""
    linked = {span.id_: span.kb_id_ for span in spans if span.id_ and span.kb_id_ not in _NO_ID}
    return [
        linked.get(span.id_, span.id_ or None) if span.kb_id_ in _NO_ID else span.kb_id_
        for span in spans
    ]


def _clusters(doc: Doc, spans: Sequence[Span], prefix: str | None) -> Iterator[list[int]]:
    """Yield the rows of each cluster's mentions. A cluster's other spans, like "she", are none."""
    starts = [span.start for span in spans]
    for key, cluster in doc.spans.items() if prefix else ():
        if key.startswith(prefix):
            yield sorted(
                row
                for phrase in cluster
                for row in range(bisect_left(starts, phrase.start), bisect_left(starts, phrase.end))
                if _refers_to(phrase, spans[row])
            )


def _refers_to(phrase: Span, mention: Span) -> bool:
    """So "the chemist Marie Curie" refers to her, and "the mayor of Paris" not to Paris."""
    if mention.end > phrase.end:
        return False
    if phrase[0].dep:
        return mention.start <= phrase.root.i < mention.end
    others = [token for token in phrase if not mention.start <= token.i < mention.end]
    return all(token.is_stop or token.is_punct for token in others)


def _join_by_text(spans: Sequence[Span], entities: list[Hashable]) -> None:
    """Give each mention without an entity the one last called so, or else a new one."""
    forms = [(span.label, _normalised(span.text)) for span in spans]
    called: dict[tuple[int, str], Hashable] = {
        form: entity
        for form, entity in reversed(list(zip(forms, entities, strict=True)))
        if entity is not None
    }
    for row, (span, form) in enumerate(zip(spans, forms, strict=True)):
        if entities[row] is None:
            entities[row] = called.get(form, row)
        for text in (*_short_forms(span), form[1]):
            called[span.label, text] = entities[row]


def _short_forms(span: Span) -> Iterator[str]:
    """Places have none but their initials: York is not New York."""
    every = re.findall(r"\w[\w'\u2019.-]*", span.text)
    words = [_normalised(word) for word in every if word[0].isupper() and word.lower() != "the"]
    if len(words) < 2:
        return
    kind = span.label_.casefold()
    if kind in _PEOPLE:
        words = [word for word in words if word not in _GENERATIONS] or words
        yield from (words[0], words[-1], words[0] + words[-1])
        yield from (_normalised("".join(every[-size:])) for size in (2, 3))  # "de la Rocha"
        return
    yield "".join(word[0] for word in words)
    if kind in _ORGANISATIONS and words[-1] in _LEGAL_FORMS:
        yield _normalised(span.text).removesuffix(words[-1]).rstrip(",&")


def _normalised(text: str) -> str:
    text = _EDGES.sub("", unicodedata.normalize("NFKC", text).casefold().strip())
    # Tokenised corpora add spaces. A full stop counts only in a number.
    return re.sub(r"\s|\.(?!\d)", "", text)


def _new_name(group: list[Span], taken: set[str | None]) -> str:
    text = " ".join(max((span.text for span in group), key=len).split())
    names = (f"{text} ({number})" if number > 1 else text for number in count(1))
    name = next(name for name in names if name not in taken)
    taken.add(name)
    return name
