"""PubTator: a title, an abstract, then mentions with concept ids and facts between those ids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from ..errors import GptreError
from ..relations import means_no_relation
from .record import Link, Mention, Record, closest, reading

_TEXT = re.compile(r"\s*([^|\s]+)\|([ta])\|(.*)", re.IGNORECASE)
_NO_IDS = ("", "-", "-1")
_VARIANT = re.compile(r"\|(SUB|DEL|INS|INDEL|DUP|FS|Allele)\|")  # as in c|SUB|C|677|T


@dataclass
class Abstract:
    """One record's parts, as its lines bring them."""

    id: str
    text: str
    mentions: list[tuple[Mention, str]] = field(default_factory=list)  # each with its ids
    facts: list[tuple[str, str, str]] = field(default_factory=list)  # head id, label, tail id

    def add_mention(self, cells: list[str]) -> None:
        """cells: the start, the end, the text, the type, and perhaps the ids."""
        if len(cells) < 4 or not (cells[0].isdecimal() and cells[1].isdecimal()):
            raise ValueError("a mention needs a start, an end, its text and a type, parted by tabs")
        start, end = int(cells[0]), int(cells[1])
        found = self.text[start:end]
        # PubTator writes a mention's double quotes as spaces.
        if end > len(self.text) or _letters(found) != _letters(cells[2]) or not found.strip():
            raise ValueError(
                f"characters {start}-{end} are {found!r}, not {cells[2]!r}. They count through "
                "the title, one space and the abstract"
            )
        self.mentions.append((Mention(start=start, end=end, label=cells[3]), "".join(cells[4:5])))

    def to_record(self) -> Record:
        named = {end for head, _, tail in self.facts for end in (head, tail)}
        entities: dict[str, dict[tuple[int, int], Mention]] = defaultdict(dict)
        for mention, ids in self.mentions:
            for each in _split_ids(ids, named):
                own = mention.model_copy(update={"kb_id": each})
                entities[each].setdefault((mention.start, mention.end), own)
        links, unplaced = [], []
        for head, label, tail in dict.fromkeys(self.facts):
            if head in entities and tail in entities:
                ends = closest(entities[head].values(), list(entities[tail].values()))
                links.append(Link(head=ends[0], label=label, tail=ends[1]))
            elif not means_no_relation(label):
                unplaced.append((head, label, tail))
        mentions = [mention for group in entities.values() for mention in group.values()]
        return Record(
            id=self.id,
            text=self.text,
            entities=sorted(mentions, key=lambda mention: (mention.start, mention.end)),
            relations=links,
            unplaced=unplaced,
        )


def recognises(lines: Iterable[str]) -> bool:
    return any(map(_TEXT.match, islice(filter(str.strip, lines), 5)))


def read(lines: Iterable[str], name: str) -> Iterator[Record]:
    abstract = None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        match = _TEXT.match(line)
        if match and match[2] in "tT":
            if abstract:
                yield abstract.to_record()
            abstract = Abstract(match[1], match[3])
            continue
        with reading(f"{name}, line {number}"):
            identity, *cells = [match[1]] if match else split_cells(line)
            if not abstract or identity != abstract.id:
                raise ValueError(
                    "each line must start with the id of the title line above it, such as "
                    "'123|t|A title', and go on after '|a|' or a tab"
                )
            if match:
                abstract.text += f" {match[3]}" if match[3] else ""
            elif cells and cells[0].isdecimal():
                abstract.add_mention(cells)
            elif len(cells) > 2 and all(cells[:3]):
                abstract.facts.append((cells[1], cells[0], cells[2]))
            else:
                raise ValueError("a relation needs a label and two ids, parted by tabs")
    if not abstract:
        raise GptreError(f"{name} holds no records. Check that it is the right file.")
    yield abstract.to_record()


def split_cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().split("\t")]


def _split_ids(ids: str, named: set[str]) -> list[str]:
    """A mention belongs to each of its ids. One that has none gets the empty id."""
    parts = [ids] if _VARIANT.search(ids) else re.split(r"\s*[|,;]\s*", ids)
    return [each for each in ([ids] if ids in named else parts) if each not in _NO_IDS] or [""]


def _letters(text: str) -> str:
    return "".join(text.replace('"', " ").split())
