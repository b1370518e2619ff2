"""Convert between records and Docs, losing nothing either way."""

import json
from itertools import pairwise
from typing import cast

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..anchors import read_value, write_value
from ..annotation import Annotation, marked_spans
from ..relations import (
    SPANS_KEY,
    Relation,
    extent,
    get_relations,
    get_unplaced,
    get_unrelated,
    is_partial,
    set_partial,
    set_relations,
    set_unplaced,
    set_unrelated,
)
from .record import Link, Mention, Pair, Record


def record_to_doc(record: Record, nlp: Language) -> Doc:
    """An entity or sentence that starts or ends inside a token splits that token."""
    doc = tokenize(record, nlp)

    def span(mention: Mention) -> Span:
        offsets = mention.start, mention.end
        found = doc.char_span(*offsets, mention.label, mention.kb_id, span_id=mention.entity_id)
        return cast(Span, found)  # the tokens were cut to fit

    doc.spans[SPANS_KEY] = [span(mention) for mention in record.entities]
    set_relations(
        doc,
        (
            Relation(span(link.head), link.label, span(link.tail), link.score, link.source)
            for link in record.relations
        ),
    )
    set_unrelated(doc, ((span(pair.head), span(pair.tail)) for pair in record.unrelated))
    set_partial(doc, record.partial)
    set_unplaced(doc, record.unplaced)
    set_identity(doc, record)
    if all(mention.label for mention in record.mentions()):  # so that `ner` can learn from it too
        gold = Annotation.from_doc(doc)
        default = "missing" if gold.spans_partial else "outside"
        doc.set_ents(filter_spans(gold.mentions.values()), default=default)
    return doc


def set_identity(doc: Doc, record: Record) -> None:
    """Keep the record's id and meta in the Doc, as JSON because msgpack alters lists."""
    if record.id is not None or record.meta:
        write_value(doc, "record", json.dumps({"id": record.id, "meta": record.meta}))


def doc_to_record(doc: Doc, *, spans_key: str = SPANS_KEY, layout: bool = True) -> Record:
    """With `layout`, the record also has the Doc's tokens and sentences."""

    def mention(span: Span) -> Mention:
        start, end = extent(span)
        return Mention(
            start=start, end=end, label=span.label_, kb_id=span.kb_id_, entity_id=span.id_
        )

    has_sentences = layout and len(doc) and doc.has_annotation("SENT_START")
    return Record(
        **json.loads(read_value(doc, "record") or "{}"),
        text=doc.text,
        entities=[mention(span) for span in marked_spans(doc, spans_key)],
        relations=[
            Link(**{**vars(each), "head": mention(each.head), "tail": mention(each.tail)})
            for each in get_relations(doc)
        ],
        unrelated=[
            Pair(head=mention(head), tail=mention(tail)) for head, tail in get_unrelated(doc)
        ],
        unplaced=get_unplaced(doc),
        partial=is_partial(doc),
        sentences=[extent(sentence) for sentence in doc.sents] if has_sentences else None,
        tokens=[(token.idx, token.idx + len(token)) for token in doc] if layout else None,
    )


def tokenize(record: Record, nlp: Language) -> Doc:
    text = record.text
    tokens = record.tokens
    if tokens is None:
        tokens = [(token.idx, token.idx + len(token)) for token in nlp.tokenizer(text)]
    ranges = [*tokens, *((mention.start, mention.end) for mention in record.mentions())]
    starts = {start for start, end in ranges if start < end}
    ends = {end for _, end in ranges}
    cuts = starts | ends | {offset for each in record.sentences or () for offset in each}
    words: list[str] = []
    spaces: list[bool] = []
    offsets = []
    for start, end in pairwise(sorted({0, len(text), *cuts})):
        # One space between tokens belongs to the first of them; any other gap is a token.
        if (
            text[start:end] == " "
            and start not in starts
            and end not in ends
            and spaces[-1:] == [False]
        ):
            spaces[-1] = True
        else:
            words.append(text[start:end])
            spaces.append(False)
            offsets.append(start)
    sent_starts = None
    if record.sentences is not None:
        first = {0, *(start for start, _ in record.sentences)}
        sent_starts = [offset in first for offset in offsets]
    return Doc(nlp.vocab, words=words, spaces=spaces, sent_starts=sent_starts)  # type: ignore[arg-type]
