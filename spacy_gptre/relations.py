"""`Relation`, and the `Doc` extensions that hold relations and gold annotation."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from typing import Any

from spacy.tokens import Doc, Span
from spacy.util import SimpleFrozenList

from .anchors import read_pairs, read_value, write_pairs, write_value
from .errors import GptreError

SPANS_KEY = "gptre"
_NO_RELATION = re.compile(r"no[ _-]?rel(ation)?|none|n/?a", re.IGNORECASE)


@dataclass(frozen=True)
class Relation:
    """A directed, labelled link between two spans. `source` names the pipe that wrote it."""

    head: Span
    label: str
    tail: Span
    score: float = 1.0
    source: str = ""


def means_no_relation(label: str) -> bool:
    return _NO_RELATION.fullmatch(label) is not None


def extent(span: Span) -> tuple[int, int]:
    """Character offsets, which compare across tokenisations."""
    return span.start_char, span.end_char


def identity(span: Span) -> tuple[int, int, str, str]:
    """Tells apart the parts of a mention such as "renal and hepatic failure", which has two ids."""
    return *extent(span), span.kb_id_, span.id_


def get_relations(doc: Doc, source: str | None = None) -> list[Relation]:
    """The Doc's relations in text order, as a read-only list.

    source: give those of this pipe, even where another pipe had found the same.
    """
    relations = (each for each in _stored(doc) if source in (None, each.source))
    return _read_only(_in_order(relations), "relations")


def set_relations(doc: Doc, relations: Iterable[Relation]) -> None:
    """Replace the Doc's relations. Of two that say the same, the first stays."""
    _store(doc, _in_order(map(_checked, relations)))


def replace_relations(doc: Doc, source: str, relations: Iterable[Relation]) -> None:
    """Replace those of one source. One that repeats another source's is kept behind it."""
    stored = list(_stored(doc))
    ranks = {(_triple(each), each.source): rank for rank, each in enumerate(stored)}
    stored = [each for each in stored if each.source != source] + _in_order(
        map(_checked, relations)
    )
    _store(doc, sorted(stored, key=lambda each: ranks.get((_triple(each), each.source), inf)))


def get_unrelated(doc: Doc) -> list[tuple[Span, Span]]:
    """The (head, tail) pairs known to have no relation in that direction."""
    pairs = {
        (identity(head), identity(tail)): (head, tail)
        for head, tail, _ in read_pairs(doc, "unrelated")
    }
    return _read_only((pairs[key] for key in sorted(pairs)), "unrelated")


def set_unrelated(doc: Doc, pairs: Iterable[tuple[Span, Span]]) -> None:
    write_pairs(doc, "unrelated", ((head, tail, ()) for head, tail in pairs))


def is_partial(doc: Doc) -> bool:
    """Whether pairs without annotation are unknown, rather than unrelated."""
    return bool(read_value(doc, "partial"))


def set_partial(doc: Doc, partial: bool) -> None:
    write_value(doc, "partial", True if partial else None)


def get_unplaced(doc: Doc) -> list[tuple[str, str, str]]:
    """Gold facts (head id, label, tail id) with an end that the text does not mention."""
    return list(map(tuple, json.loads(read_value(doc, "unplaced") or "[]")))


def set_unplaced(doc: Doc, facts: list[tuple[str, str, str]]) -> None:
    write_value(doc, "unplaced", json.dumps(facts) if facts else None)


def register_extensions(name: str = "relations") -> None:
    """Offer the relations as `doc._.<name>`, and in JSON form as `doc._.<name>_json`."""
    for attribute, getter, setter in (
        (name, get_relations, set_relations),
        (f"{name}_json", _get_json, _set_json),
        ("unrelated", get_unrelated, set_unrelated),
        ("relations_partial", is_partial, set_partial),
    ):
        Doc.set_extension(attribute, getter=getter, setter=setter, force=True)


def _stored(doc: Doc) -> Iterator[Relation]:
    for head, tail, (label, score, source) in read_pairs(doc, "relation"):
        yield Relation(head, label, tail, score, source)


def _store(doc: Doc, relations: list[Relation]) -> None:
    entries = (
        (relation.head, relation.tail, (relation.label, float(relation.score), relation.source))
        for relation in relations
    )
    write_pairs(doc, "relation", entries)


def _triple(relation: Relation) -> tuple:
    return extent(relation.head), extent(relation.tail), relation.label


def _checked(relation: Relation) -> Relation:
    if not (
        isinstance(relation, Relation)
        and isinstance(relation.head, Span)
        and isinstance(relation.tail, Span)
        and isinstance(relation.label, str)
        and relation.label
    ):
        raise GptreError(
            f"{relation!r} is not a labelled relation between two spans. "
            "Write it like Relation(doc[0:2], 'employer', doc[5:6])."
        )
    if means_no_relation(relation.label):
        raise GptreError(
            f"The label {relation.label!r} says that there is no relation. "
            "Leave the pair out, or put it in doc._.unrelated."
        )
    return relation


def _in_order(relations: Iterable[Relation]) -> list[Relation]:
    unique: dict[tuple, list[Relation]] = {}
    for relation in relations:
        kept = unique.setdefault(_triple(relation), [])
        if all(
            _differ(each.head, relation.head) or _differ(each.tail, relation.tail) for each in kept
        ):
            kept.append(relation)
    return [relation for key in sorted(unique) for relation in unique[key]]


def _differ(one: Span, other: Span) -> bool:
    """Whether two spans of the same words stand for different entities."""
    ids = [(one.kb_id_, other.kb_id_), (one.id_, other.id_)]
    return next((first != second for first, second in ids if first and second), False)


def _read_only(items: Iterable[Any], name: str) -> list[Any]:
    error = f"doc._.{name} is read-only. Assign a new list: doc._.{name} = [*doc._.{name}, new]"
    return SimpleFrozenList(items, error=error)


def _get_json(doc: Doc) -> list[dict[str, Any]]:
    def plain(span: Span) -> dict[str, Any]:
        start, end = extent(span)
        return {
            "start": start,
            "end": end,
            "label": span.label_,
            "kb_id": span.kb_id_,
            "entity_id": span.id_,
        }

    return [
        {**vars(relation), "head": plain(relation.head), "tail": plain(relation.tail)}
        for relation in get_relations(doc)
    ]


def _set_json(doc: Doc, items: Iterable[dict[str, Any]]) -> None:
    def span(plain: dict[str, Any]) -> Span:
        start, end = plain["start"], plain["end"]
        found = doc.char_span(
            start, end, plain["label"], plain["kb_id"], span_id=plain["entity_id"]
        )
        if found is None:
            raise GptreError(
                f"Characters {start}-{end} of a relation do not fall on this Doc's tokens. "
                "Use the tokens that the relation was saved with."
            )
        return found

    set_relations(
        doc,
        (
            Relation(**{**item, "head": span(item["head"]), "tail": span(item["tail"])})
            for item in items
        ),
    )
