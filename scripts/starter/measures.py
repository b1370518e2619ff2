"""The starter's measures. Texts are read raw, and a span counts if it overlaps the gold one."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from spacy.language import Language

from spacy_gptre.corpora import Record, read_records
from spacy_gptre.corpora.record import Link, Mention
from spacy_gptre.pipeline.extraction import extract_records

from ..fetch import locate
from .labels import ASSETS, PROPERTIES, SYMMETRIC
from .wikipedia import Fact, document_facts, read_fewrel, read_redocred_dev
from .written import read_sentences

# World knowledge alone gets these right.
_GUESSABLE = {PROPERTIES["P17"][0], PROPERTIES["P131"][0]}
Results = list[tuple[Record, list[Link]]]  # each gold record with the relations found in it


def read_split(data: Path, split: str) -> dict[str, list[Record]]:
    """FewRel has one held-out part, which serves both splits."""
    if split == "dev":
        documents = read_redocred_dev(data)[1]
    else:
        documents = list(read_records(locate(data, "redocred/test_revised.json")))
    return {"fewrel": read_fewrel(data)[1], "redocred": documents, "plain": read_plain(split)}


def read_plain(split: str) -> list[Record]:
    return [sentence.to_record() for sentence in read_sentences(ASSETS / f"plain-{split}.txt")]


def predict(
    nlp: Language, corpora: dict[str, list[Record]], threshold: float | None
) -> dict[str, Results]:
    return {
        name: [
            (gold, found.relations)
            for gold, found in zip(
                records, extract_records(nlp, records, threshold=threshold), strict=True
            )
        ]
        for name, records in corpora.items()
    }


def measure(results: dict[str, Results], threshold: float = 0.0) -> dict[str, float]:
    fewrel, redocred, plain = (
        [
            (gold, [link for link in links if link.score >= threshold])
            for gold, links in results[name]
        ]
        for name in ("fewrel", "redocred", "plain")
    )
    return {
        "fewrel_recall": _recall(fewrel),
        **_document_scores(redocred),
        **measure_plain(plain),
    }


def measure_plain(results: Results) -> dict[str, float]:
    return {
        "plain_recall": _recall(results),
        "plain_false_alarms": _share(bool(links) for gold, links in results if not gold.relations),
    }


def _recall(results: Results) -> float:
    return _share(
        any(
            _fact(link.head, link.label, link.tail, expected)
            for link in links
            if link.label == expected.label
        )
        for gold, links in results
        for expected in gold.relations
    )


def _fact(head: Mention, label: str, tail: Mention, expected: Link) -> bool:
    orders = [(head, tail), (tail, head)] if label in SYMMETRIC else [(head, tail)]
    return any(
        _overlap(one, expected.head) and _overlap(other, expected.tail) for one, other in orders
    )


def _document_scores(results: Results) -> dict[str, float]:
    """A triple found twice in a document counts once. A label that Re-DocRED lacks is wrong."""
    judged: list[tuple[str, bool]] = []
    recalled, recalled_in_sentence = [], []
    annotated: set[str] = set()
    for document, links in results:
        gold = {_normal(*fact) for fact in document_facts(document) if fact[1] not in _GUESSABLE}
        annotated.update(label for _, label, _ in gold)
        found = set()
        for link in links:
            if link.label not in _GUESSABLE:
                heads, tails = (
                    _entities(each, document.entities) for each in (link.head, link.tail)
                )
                readings = [_normal(head, link.label, tail) for head in heads for tail in tails]
                found.add(next((fact for fact in readings if fact in gold), readings[0]))
        judged += [(fact[1], fact in gold) for fact in found]
        sentences = [
            {mention.entity_id for mention in document.entities if start <= mention.start < end}
            for start, end in document.sentences or ()
        ]
        for fact in gold:
            recalled.append(fact in found)
            if any({fact[0], fact[2]} <= sentence for sentence in sentences):
                recalled_in_sentence.append(fact in found)
    return {
        "redocred_precision": _share(right for _, right in judged),
        "redocred_precision_on_its_labels": _share(
            right for label, right in judged if label in annotated
        ),
        "redocred_recall": _share(recalled),
        "redocred_recall_within_sentences": _share(recalled_in_sentence),
    }


def _entities(mention: Mention, gold: Sequence[Mention]) -> list[str]:
    return [each.entity_id for each in gold if _overlap(mention, each)] or [
        f"unmarked {mention.text}"
    ]


def _normal(head: str, label: str, tail: str) -> Fact:
    return (tail, label, head) if label in SYMMETRIC and tail < head else (head, label, tail)


def _overlap(one: Mention, other: Mention) -> bool:
    return one.start < other.end and other.start < one.end


def _share(outcomes: Iterable[bool]) -> float:
    listed = list(outcomes)
    return sum(listed) / max(len(listed), 1)
