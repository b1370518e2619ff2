"""The JSON of DocRED and Re-DocRED: documents with facts between groups of mentions."""

from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import Annotated, Any

from pydantic import BaseModel, Field

from .record import Link, Mention, Record, TokenText, closest, pick, reading


class _Mention(BaseModel):
    sent_id: int
    pos: tuple[int, int]
    type: str = ""


class _Fact(BaseModel):
    h: int
    t: int
    r: str
    evidence: list[int] = []


class _Document(BaseModel):
    title: str | None = None
    sents: list[Annotated[list[str], Field(min_length=1)]]
    vertexSet: list[Annotated[list[_Mention], Field(min_length=1)]]
    labels: list[_Fact] | None = None  # DocRED's test file has none


def recognises(data: Any) -> bool:
    return isinstance(data, list) and isinstance(data[0], dict) and "vertexSet" in data[0]


def read(data: Any, name: str) -> Iterator[Record]:
    for number, item in enumerate(data, 1):
        with reading(f"{name}, document {number}"):
            record = _to_record(_Document.model_validate(item))
        yield record


def _to_record(document: _Document) -> Record:
    text = TokenText(list(chain(*document.sents)))
    sentences = list(pairwise([0, *accumulate(map(len, document.sents))]))
    entities: list[list[Mention]] = []
    for index, group in enumerate(document.vertexSet):
        unique = {}
        for mention in group:
            first, stop = pick(sentences, mention.sent_id)
            start, end = (first + position for position in mention.pos)
            if start < first or end > stop:
                raise ValueError(
                    f"tokens {list(mention.pos)} lie outside sentence {mention.sent_id}"
                )
            unique[start, end] = text.mention(start, end, label=mention.type, entity_id=str(index))
        entities.append(list(unique.values()))
    links = []
    for fact in document.labels or ():
        head, tail = closest(pick(entities, fact.h), pick(entities, fact.t))
        links.append(Link(head=head, label=fact.r, tail=tail))
    evidence = [[str(fact.h), fact.r, str(fact.t), fact.evidence] for fact in document.labels or ()]
    return Record(
        id=document.title,
        text=text.text,
        tokens=text.tokens,
        sentences=[text.range(*sentence) for sentence in sentences],
        entities=list(chain(*entities)),
        relations=links,
        partial=document.labels is None,
        meta={"evidence": evidence},
    )
