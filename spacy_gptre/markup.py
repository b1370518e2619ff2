"""A text with one marked pair: `<head>Bosch</head> delivers brakes to <tail>Audi</tail>.`"""

import re
from dataclasses import dataclass

from .errors import GptreError
from .relations import Relation
from .sentences import sentence_ranges
from .text import replace_surrogates

MAX_CHARACTERS = 100_000
_TAG = re.compile(r"<\s*(/?)\s*(head|tail)\s*>", re.IGNORECASE)
_MODEL = "<head>Bosch</head> delivers brakes to <tail>Audi</tail>."


@dataclass(frozen=True)
class MarkedText:
    text: str
    head: tuple[int, int]  # character offsets
    tail: tuple[int, int]

    def __post_init__(self) -> None:
        if self.head == self.tail:
            raise refusal(str(self), "has the same words as its head and its tail")

    @classmethod
    def parse(cls, marked: str) -> MarkedText:
        marked = replace_surrogates(marked).strip()
        if len(marked) > MAX_CHARACTERS:
            raise refusal(f"{marked[:80]}...", f"has over {MAX_CHARACTERS:,} characters")
        places: dict[str, int] = {}
        removed = 0
        for match in _TAG.finditer(marked):
            tag = f"<{match[1]}{match[2].lower()}>"
            if tag in places:
                raise refusal(marked, f"has {tag} more than once")
            places[tag] = match.start() - removed
            removed += len(match[0])
        text = _TAG.sub("", marked)

        def extent(role: str) -> tuple[int, int]:
            start, end = places.get(f"<{role}>"), places.get(f"</{role}>")
            if start is None:
                raise refusal(marked, f"has no <{role}>")
            if end is None or end < start:
                raise refusal(marked, f"does not close its <{role}> with </{role}>")
            if not text[start:end].strip():
                raise refusal(marked, f"has no words between <{role}> and </{role}>")
            return _stripped(text, start, end)

        return cls(text, extent("head"), extent("tail"))

    @classmethod
    def from_relation(cls, relation: Relation) -> MarkedText:
        """Take the sentences that the relation spans."""
        doc, ends = relation.head.doc, (relation.head, relation.tail)
        if relation.tail.doc is not doc:
            raise GptreError(f"The ends of {relation} lie in two Docs. Take both from one.")
        first, last = min(span.start for span in ends), max(span.end for span in ends)
        ranges = [
            (start, end) for start, end in sentence_ranges(doc) if start < last and first < end
        ]
        context = doc[ranges[0][0] : ranges[-1][1]]
        text, shift = context.text, context.start_char
        head, tail = (
            _stripped(text, span.start_char - shift, span.end_char - shift) for span in ends
        )
        return cls(text, head, tail)

    def __str__(self) -> str:
        # At one place, closing comes first, and the shorter span lies inside.
        tags = []
        for role, (start, end) in (("head", self.head), ("tail", self.tail)):
            tags += [(start, 1, -end, f"<{role}>"), (end, 0, -start, f"</{role}>")]
        marked = self.text
        for place, _, _, tag in sorted(tags, reverse=True):
            marked = marked[:place] + tag + marked[place:]
        return marked


def has_tags(text: str) -> bool:
    return _TAG.search(text) is not None


def refusal(
    example: str, fault: str, fix: str = f"Mark one pair, like this: {_MODEL}"
) -> GptreError:
    return GptreError(f"The example {example!r} {fault}. {fix}")


def _stripped(text: str, start: int, end: int) -> tuple[int, int]:
    words = text[start:end]
    return end - len(words.lstrip()), start + len(words.rstrip())
