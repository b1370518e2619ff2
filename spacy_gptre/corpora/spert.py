"""SpERT's JSON: a list of tokenised sentences, as for CoNLL04 and SciERC."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from .record import Link, Record, TokenText, pick, reading


class _Entity(BaseModel):
    type: str
    start: int
    end: int


class _Relation(BaseModel):
    type: str
    head: int
    tail: int


class _Sentence(BaseModel, extra="allow"):
    tokens: list[str]
    entities: list[_Entity]
    relations: list[_Relation]
    orig_id: int | str | None = None


def recognises(data: Any) -> bool:
    return (
        isinstance(data, list)
        and isinstance(data[0], dict)
        and {"tokens", "entities"} <= set(data[0])
    )


def read(data: Any, name: str) -> Iterator[Record]:
    for number, item in enumerate(data, 1):
        with reading(f"{name}, sentence {number}"):
            sentence = _Sentence.model_validate(item)
            text = TokenText(sentence.tokens)
            entities = [
                text.mention(each.start, each.end, label=each.type) for each in sentence.entities
            ]
            record = Record(
                id=sentence.orig_id,
                text=text.text,
                tokens=text.tokens,
                sentences=[(0, len(text.text))],
                entities=entities,
                relations=[
                    Link(
                        head=pick(entities, each.head),
                        label=each.type,
                        tail=pick(entities, each.tail),
                    )
                    for each in sentence.relations
                ],
                meta=sentence.model_extra or {},
            )
        yield record
