"""FewRel's JSON: sentences grouped by relation, with one labelled pair each."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field

from .record import Link, Mention, Record, TokenText, closest, reading

_Indices = Annotated[list[int], Field(min_length=1)]
_Entity = tuple[str, str, Annotated[list[_Indices], Field(min_length=1)]]  # name, id, mentions


class _Instance(BaseModel):
    tokens: list[str]
    h: _Entity
    t: _Entity


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and any(
        isinstance(instance, dict) and {"h", "tokens"} <= set(instance)
        for instances in data.values()
        for instance in (instances[:1] if isinstance(instances, list) else ())
    )


def read(data: Any, name: str) -> Iterator[Record]:
    with reading(name):
        if not isinstance(data, dict) or not all(isinstance(each, list) for each in data.values()):
            raise ValueError("FewRel maps each relation to a list of instances")
    for label, instances in data.items():
        for number, item in enumerate(instances, 1):
            with reading(f"{name}, instance {number} of {label}"):
                instance = _Instance.model_validate(item)
                text = TokenText(instance.tokens)
                heads, tails = (
                    _mentions(text, instance.h, "head"),
                    _mentions(text, instance.t, "tail"),
                )
                head, tail = closest(heads, tails)
                record = Record(
                    id=f"{label}-{number}",
                    text=text.text,
                    tokens=text.tokens,
                    sentences=[(0, len(text.text))],
                    entities=heads + tails,
                    relations=[Link(head=head, label=label, tail=tail)],
                    partial=True,
                )
            yield record


def _mentions(text: TokenText, entity: _Entity, role: str) -> list[Mention]:
    _, kb_id, mentions = entity
    return [
        text.mention(min(each), max(each) + 1, kb_id=kb_id, entity_id=role) for each in mentions
    ]
