"""The record that every reader yields. Its JSON form is our JSON Lines schema."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from .. import grouping
from ..errors import GptreError, check_version
from ..relations import means_no_relation
from ..text import replace_surrogates

FORMAT_VERSION = 1


def _clean(value: Any) -> Any:
    return replace_surrogates(value) if isinstance(value, str) else value


def _clean_label(value: Any) -> Any:
    """Differences that nobody can see must not make a new label."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", replace_surrogates(value)).strip()
    return "" if value is None else value


Label = Annotated[str, BeforeValidator(_clean_label)]
Text = Annotated[str, BeforeValidator(_clean)]
Name = Annotated[str, BeforeValidator(lambda value: "" if value is None else _clean(value))]


class _Part(BaseModel):
    # A misspelt key must not drop its annotation.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Mention(_Part):
    text: Text | None = None  # if given, it must be what the offsets select
    start: int
    end: int
    label: Label = ""
    kb_id: Name = ""
    entity_id: Name = ""


class Pair(_Part):
    head: Mention
    tail: Mention


class Link(_Part):
    head: Mention
    label: Label = Field(min_length=1)
    tail: Mention
    score: float = 1.0
    source: Name = ""


class Record(_Part):
    """A text and its annotation. Offsets count characters, and ends are exclusive."""

    version: int = FORMAT_VERSION
    id: int | Text | None = None
    text: Text
    entities: list[Mention] = []
    relations: list[Link] = []
    unrelated: list[Pair] = []
    unplaced: list[tuple[Text, Label, Text]] = []  # facts by id, with an end that has no mention
    partial: bool = False
    sentences: list[tuple[int, int]] | None = None
    tokens: list[tuple[int, int]] | None = None
    meta: dict[str, Any] = {}

    def mentions(self) -> Iterator[Mention]:
        yield from self.entities
        pairs: list[Link | Pair] = [*self.relations, *self.unrelated]
        for pair in pairs:
            yield from (pair.head, pair.tail)

    def to_json(self) -> dict[str, Any]:
        """Optional keys appear only where they say something."""
        plain = self.model_dump(exclude_defaults=True)
        for relation, link in zip(plain.get("relations", ()), self.relations, strict=True):
            relation["score"] = link.score
        identity = {} if self.id is None else {"id": self.id}
        return {
            "version": self.version,
            **identity,
            "text": "",
            "entities": [],
            "relations": [],
            **plain,
        }

    @model_validator(mode="before")
    @classmethod
    def _keep_other_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        check_version(data.get("version", FORMAT_VERSION), FORMAT_VERSION, what="it")
        other = {key: value for key, value in data.items() if key not in cls.model_fields}
        for key in other:
            if key.lower() in cls.model_fields:
                raise ValueError(f"write the key {key!r} in lower case")
        if not other or not isinstance(data.get("meta", {}), dict):
            return data
        known = {key: value for key, value in data.items() if key not in other}
        return known | {"meta": other | data.get("meta", {})}

    @model_validator(mode="after")
    def _check_offsets(self) -> Self:
        for mention in self.mentions():
            place = f"characters {mention.start}-{mention.end}"
            found = self.text[mention.start : mention.end]
            if not 0 <= mention.start < mention.end <= len(self.text) or found.isspace():
                raise ValueError(
                    f"{place} select no word of this text of {len(self.text)} characters"
                )
            if mention.text not in (None, found):
                raise ValueError(f"{place} are {found!r}, not {mention.text!r}; ends are exclusive")
            mention.text = found
        for name, ranges in (("tokens", self.tokens), ("sentences", self.sentences)):
            offsets = [0, *(offset for each in ranges or () for offset in each), len(self.text)]
            if any(before > after for before, after in pairwise(offsets)):
                raise ValueError(f"`{name}` must be [start, end] offsets in the text, in order")
        denied = [link for link in self.relations if means_no_relation(link.label)]
        self.unrelated = self.unrelated + [Pair(head=link.head, tail=link.tail) for link in denied]
        self.relations = [link for link in self.relations if not means_no_relation(link.label)]
        return self


class TokenText:
    """A text for a corpus that has only tokens: they are joined by single spaces."""

    def __init__(self, words: Sequence[str]) -> None:
        self.text = " ".join(words)
        self.tokens = []
        start = 0
        for word in words:
            self.tokens.append((start, start + len(word)))
            start += len(word) + 1

    def range(self, start: int, end: int) -> tuple[int, int]:
        """Map a range of tokens to characters."""
        if not 0 <= start < end <= len(self.tokens):
            raise ValueError(
                f"tokens {start}-{end} are no range within its {len(self.tokens)} tokens"
            )
        return self.tokens[start][0], self.tokens[end - 1][1]

    def mention(self, start: int, end: int, **attributes: Any) -> Mention:
        start, end = self.range(start, end)
        return Mention(start=start, end=end, **attributes)


def closest(heads: Iterable[Mention], tails: Sequence[Mention]) -> tuple[Mention, Mention]:
    """Choose the mentions to carry a fact that a corpus states between whole entities."""
    return grouping.closest(heads, tails, lambda mention: (mention.start, mention.end))


def pick(items: Sequence[Any], index: int) -> Any:
    if not 0 <= index < len(items):
        raise ValueError(f"it refers to item {index} of a list of {len(items)}; they count from 0")
    return items[index]


@contextmanager
def reading(place: str, page: str = "data") -> Iterator[None]:
    """Report a fault in one record, with its file and position."""
    try:
        yield
    except ValueError as error:
        reason = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            reason = (f"`{field}`: " if field else "") + first["msg"].removeprefix("Value error, ")
        raise GptreError(
            f"{place}: {reason.rstrip('.')}. "
            f"Correct this record; docs/{page}.md describes each format."
        ) from None
