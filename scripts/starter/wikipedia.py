"""FewRel and DocRED under the starter's labels, split into training and held-out parts."""

import random
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations
from pathlib import Path

from spacy_gptre.corpora import read_records
from spacy_gptre.corpora.record import Link, Mention, Pair, Record, closest

from ..fetch import locate
from .labels import PROPERTIES

_HELD_OUT_DOCUMENTS = 100
# Re-DocRED adds many of these by inference, which no sentence states.
_INFERRED = {
    "applies_to_jurisdiction",
    "basin_country",
    "continent",
    "country",
    "country_of_citizenship",
    "country_of_origin",
    "located_in_the_administrative_territorial_entity",
}
Fact = tuple[str, str, str]  # head entity, label, tail entity


def read_fewrel(data: Path) -> tuple[list[Record], list[Record]]:
    """Hold out a twentieth by text, because a sentence can occur under several relations."""
    parts: tuple[list[Record], list[Record]] = ([], [])
    for name in ("fewrel/train_wiki.json", "fewrel/val_wiki.json"):
        for record in read_records(locate(data, name)):
            (link,) = record.relations
            link.label, inverted = PROPERTIES[link.label]
            if inverted:
                link.head, link.tail = link.tail, link.head
            parts[zlib.crc32(record.text.encode()) % 20 == 0].append(record)
    return parts


def merge_by_text(records: Iterable[Record]) -> list[Record]:
    merged: dict[str, Record] = {}
    for record in records:
        first = merged.setdefault(record.text, record)
        if first is not record:
            first.entities += record.entities
            first.relations += record.relations
    return list(merged.values())


def read_redocred_dev(data: Path) -> tuple[list[Record], list[Record]]:
    documents = list(read_records(locate(data, "redocred/dev_revised.json")))
    random.Random(0).shuffle(documents)
    return documents[_HELD_OUT_DOCUMENTS:], documents[:_HELD_OUT_DOCUMENTS]


def document_facts(document: Record) -> dict[Fact, set[int]]:
    """Map each fact to the sentences given as its evidence."""
    facts = defaultdict(set)
    for head, property_id, tail, evidence in document.meta["evidence"]:
        if property_id in PROPERTIES:
            label, inverted = PROPERTIES[property_id]
            facts[(tail, label, head) if inverted else (head, label, tail)].update(evidence)
    return dict(facts)


def split_into_sentences(
    document: Record, trusted_share: float, rng: random.Random
) -> Iterator[Record]:
    """A sentence gets the facts that it states, and leaves other related pairs unknown.

    trusted_share: how many of the pairs without any fact count as unrelated.
    """
    sentences = document.sentences or []
    entities: list[dict[str, list[Mention]]] = [defaultdict(list) for _ in sentences]
    for (start, end), mentions in zip(sentences, entities, strict=True):
        for mention in document.entities:
            if start <= mention.start < end:
                offsets = {"start": mention.start - start, "end": mention.end - start}
                mentions[mention.entity_id].append(mention.model_copy(update=offsets))

    links = defaultdict(list)
    facts = document_facts(document)
    for (head, label, tail), evidence in facts.items():
        stating = {index for index, each in enumerate(entities) if head in each and tail in each}
        if evidence or label in _INFERRED:
            stating &= evidence
        if len(stating) == 1:
            index = stating.pop()
            ends = closest(entities[index][head], entities[index][tail])
            links[index].append(Link(head=ends[0], label=label, tail=ends[1]))

    related = {frozenset((head, tail)) for head, _, tail in facts}
    for index, (start, end) in enumerate(sentences):
        marked = [mention for group in entities[index].values() for mention in group]
        pairs = list(permutations(marked, 2))
        unrelated = [
            Pair(head=head, tail=tail)
            for head, tail in pairs
            if frozenset((head.entity_id, tail.entity_id)) not in related
            and rng.random() < trusted_share
        ]
        partial = len(unrelated) < len(pairs)
        yield Record(
            text=document.text[start:end],
            tokens=[
                (first - start, last - start)
                for first, last in document.tokens or ()
                if start <= first < end
            ],
            sentences=[(0, end - start)],
            entities=marked,
            relations=links[index],
            unrelated=unrelated if partial else [],
            partial=partial,
        )
