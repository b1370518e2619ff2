"""TACRED's JSON: a list of tokenised sentences, each with a subject, an object and a label."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from .record import Link, Record, TokenText, reading

# The Penn Treebank's names for brackets, which no backbone has read.
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}


class _Sentence(BaseModel, extra="allow"):
    id: int | str | None = None
    token: list[str]
    relation: str
    subj_start: int
    subj_end: int  # inclusive, as is obj_end
    subj_type: str = ""
    obj_start: int
    obj_end: int
    obj_type: str = ""


def recognises(data: Any) -> bool:
    return isinstance(data, list) and isinstance(data[0], dict) and "subj_start" in data[0]


def read(data: Any, name: str) -> Iterator[Record]:
    for number, item in enumerate(data, 1):
        with reading(f"{name}, sentence {number}"):
            sentence = _Sentence.model_validate(item)
            text = TokenText([_BRACKETS.get(token.upper(), token) for token in sentence.token])
            head = text.mention(
                sentence.subj_start, sentence.subj_end + 1, label=sentence.subj_type
            )
            tail = text.mention(sentence.obj_start, sentence.obj_end + 1, label=sentence.obj_type)
            record = Record(
                id=sentence.id,
                text=text.text,
                tokens=text.tokens,
                sentences=[(0, len(text.text))],
                entities=[head, tail],
                relations=[Link(head=head, label=sentence.relation, tail=tail)],
                partial=True,
                meta=sentence.model_extra or {},
            )
        yield record
