"""Keep pairs of spans in `Doc.user_data`, in a form that every spaCy operation preserves.

Spans cannot be serialised, so an entry holds plain values. `Doc.from_docs` and `Span.as_doc`
shift only keys of the form `("._.", name, start_char, end_char)`, so the key is anchored on the
head and the tail is relative to it. `as_doc` also copies entries whose text it leaves behind;
a checksum of the text, in the key's name, exposes those.
"""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any, cast

from spacy.tokens import Doc, Span

from .errors import GptreError, check_version

FORMAT_VERSION = 1
Entry = tuple[Span, Span, tuple[Any, ...]]  # head, tail and values of the caller's own


def write_pairs(doc: Doc, kind: str, entries: Iterable[Entry]) -> None:
    """Replace all entries of this kind. If one is refused, the old ones stay."""
    text = ""
    stored: dict[tuple, list] = {}
    for head, tail, values in entries:
        if head.doc is not doc or tail.doc is not doc:
            raise GptreError(
                f"The pair ({head.text!r}, {tail.text!r}) belongs to another Doc. "
                "Take both spans from the Doc that you assign them to."
            )
        if not len(head) or not len(tail):
            raise GptreError("A head or tail is an empty span. Give each at least one token.")
        text = text or doc.text
        anchor = head.start_char
        checksum = _checksum(text, anchor, head.end_char, tail.start_char, tail.end_char)
        key = ("._.", f"gptre:{kind}:{checksum}", anchor, head.end_char)
        offsets = [tail.start_char - anchor, tail.end_char - anchor]
        stored.setdefault(key, []).append(
            [FORMAT_VERSION, offsets, _attributes(head), _attributes(tail), list(values)]
        )
    _clear(doc, kind)
    _store(doc).update(stored)


def read_pairs(doc: Doc, kind: str) -> Iterator[Entry]:
    keys = _keys(doc, kind)
    text = doc.text if keys else ""
    for key in keys:
        _, name, anchor, head_end = key
        for entry in _store(doc)[key]:
            check_version(entry[0], FORMAT_VERSION, what="A relation stored in this Doc")
            _, (tail_start, tail_end), head_attributes, tail_attributes, values = entry
            offsets = (anchor, head_end, anchor + tail_start, anchor + tail_end)
            in_text = min(offsets) >= 0 and max(offsets) <= len(text)
            if in_text and name.endswith(f":{_checksum(text, *offsets)}"):
                head = _span(doc, *offsets[:2], *head_attributes)
                yield head, _span(doc, *offsets[2:], *tail_attributes), tuple(values)


def write_value(doc: Doc, kind: str, value: Any) -> None:
    """Store a value about the whole Doc, or with None remove it."""
    _clear(doc, kind)
    if value is not None:
        _store(doc)["._.", f"gptre:{kind}:{FORMAT_VERSION}", 0, 0] = value


def read_value(doc: Doc, kind: str) -> Any:
    """Of Docs joined by `Doc.from_docs`, the first that had a value gives it."""
    return next((_store(doc)[key] for key in _keys(doc, kind)), None)


def _store(doc: Doc) -> dict[Any, Any]:
    return doc.user_data  # spaCy's stubs allow only strings as keys


def _keys(doc: Doc, kind: str) -> list[tuple]:
    prefix = f"gptre:{kind}:"
    return [
        key
        for key in _store(doc)
        if isinstance(key, tuple) and len(key) == 4 and str(key[1]).startswith(prefix)
    ]


def _clear(doc: Doc, kind: str) -> None:
    for key in _keys(doc, kind):
        del _store(doc)[key]


def _checksum(text: str, *offsets: int) -> int:
    return zlib.crc32(text[min(offsets) : max(offsets)].encode("utf8", "surrogatepass"))


def _attributes(span: Span) -> list[str]:
    return [span.label_, span.kb_id_, span.id_]


def _span(doc: Doc, start: int, end: int, label: str, kb_id: str, entity_id: str) -> Span:
    # Tokens may have been merged since.
    span = doc.char_span(start, end, label, kb_id, alignment_mode="expand", span_id=entity_id)
    return cast(Span, span)
