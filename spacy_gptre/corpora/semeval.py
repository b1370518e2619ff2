"""The text files of SemEval-2010 Task 8: a tagged sentence, its label and a comment."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from ..errors import GptreError
from ..relations import means_no_relation
from .record import Link, Mention, Pair, Record, reading

_SENTENCE = re.compile(r"(\d+)\s+(.*)")
_TAG = re.compile(r"<(/?e[12])>", re.IGNORECASE)
_LABEL = re.compile(r"(.+?)\s*\(\s*(?:(e1)\s*,\s*e2|e2\s*,\s*e1)\s*\)", re.IGNORECASE)
_COMMENT = re.compile(r"comment:\s*(.*)", re.IGNORECASE)


def recognises(lines: Iterable[str]) -> bool:
    filled = (line.strip() for line in lines if line.strip())
    return any(_SENTENCE.match(line) and _TAG.search(line) for line in islice(filled, 5))


def read(lines: Iterable[str], name: str) -> Iterator[Record]:
    """A file has a label under each sentence or, like the released test file, under none."""
    labelled = None
    for number, (sentence, *rest) in _blocks(lines, name):
        with reading(f"{name}, line {number}"):
            comments = [match[1] for line in rest if (match := _COMMENT.fullmatch(line))]
            labels = [line for line in rest if not _COMMENT.fullmatch(line)]
            labelled = bool(labels) if labelled is None else labelled
            if len(labels) != labelled:
                raise ValueError(
                    f"{len(labels)} lines that are no comment follow this sentence. Each sentence "
                    "needs one label line, unless none has any"
                )
            identity, tagged = sentence.split(maxsplit=1)
            text, (first, second) = _remove_tags(tagged)
            relations = [link for label in labels if (link := _link(label, first, second))]
            # The label is the pair's only one, in either direction.
            unrelated = [
                Pair(head=head, tail=tail)
                for head, tail in ((first, second), (second, first))
                if labels and not any(link.head == head for link in relations)
            ]
            record = Record(
                id=int(identity),
                text=text,
                sentences=[(0, len(text))],
                entities=[first, second],
                relations=relations,
                unrelated=unrelated,
                partial=True,
                meta={"comment": " ".join(comments)} if any(comments) else {},
            )
        yield record


def _blocks(lines: Iterable[str], name: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each sentence's line number, and its line with those that follow it."""
    start, block = 0, list[str]()
    for number, line in enumerate(map(str.strip, lines), 1):
        if _SENTENCE.fullmatch(line):
            if block:
                yield start, block
            start, block = number, [line]
        elif line and not block:
            raise GptreError(
                f"{name}, line {number}: this is not a numbered sentence such as "
                "'1<tab>\"A <e1>storm</e1> caused the <e2>flood</e2>.\"'. Remove or correct it."
            )
        elif line:
            block.append(line)
    if not block:
        raise GptreError(f"{name} holds no records. Check that it is the right file.")
    yield start, block


def _remove_tags(tagged: str) -> tuple[str, list[Mention]]:
    if tagged.startswith('"'):
        if not tagged.endswith('"'):
            raise ValueError("the line must end with the sentence's closing quotation mark")
        tagged = tagged[1:-1]  # those inside it are not escaped
    text, *rest = _TAG.split(tagged)
    tags = [tag.lower() for tag in rest[::2]]
    if sorted(tags) != ["/e1", "/e2", "e1", "e2"]:
        raise ValueError("the sentence needs each of <e1>, </e1>, <e2> and </e2> once")
    offsets = {}
    for tag, part in zip(tags, rest[1::2], strict=True):
        if tag[0] == "e" and text[-1:].isalnum() and part[:1].isalnum():
            text += " "  # the corpus glues a few tags to the word before them
        offsets[tag] = len(text)
        text += part
    mentions = []
    for tag in ("e1", "e2"):
        inside = text[offsets[tag] : offsets[f"/{tag}"]]
        start = offsets[tag] + len(inside) - len(inside.lstrip())
        mentions.append(Mention(start=start, end=start + len(inside.strip())))
    return text, mentions


def _link(label: str, first: Mention, second: Mention) -> Link | None:
    if label.lower() == "other" or means_no_relation(label):
        return None
    match = _LABEL.fullmatch(label)
    if not match:
        raise ValueError(f"the label {label!r} must be Other, or end in (e1,e2) or (e2,e1)")
    head, tail = (first, second) if match[2] else (second, first)
    return Link(head=head, label=match[1], tail=tail)
