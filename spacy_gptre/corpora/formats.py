"""Recognise a corpus's format from its content, and read or write it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.vocab import Vocab

from ..errors import GptreError
from ..files import explain_read_errors, parse_json, read_lines, side_file
from . import docred, fewrel, gda, jsonl, pubtator, semeval, spert, tacred
from .docbin import read_docs, write_docs
from .docs import doc_to_record, record_to_doc
from .record import Record, reading

_JSON_READERS = {"spert": spert, "fewrel": fewrel, "docred": docred, "tacred": tacred}
_LINE_READERS = {"jsonl": jsonl, "semeval": semeval, "pubtator": pubtator}
OUTPUT_FORMATS = ("spacy", "jsonl")
FORMATS = (*OUTPUT_FORMATS, *_JSON_READERS, "semeval", "pubtator", "gda")
_DOCBIN_START = b"\x78\x9c"  # zlib's header


def read_records(path: Path, format: str | None = None) -> Iterator[Record]:
    if format not in (None, *FORMATS):
        raise GptreError(f"There is no format {format!r}. Choose from: {', '.join(FORMATS)}.")
    format = format or _streamed_format(path)
    if format == "spacy":
        return _read_docbin(path)
    if format == "gda":
        return gda.read(path)
    if format in _LINE_READERS:
        return _LINE_READERS[format].read(read_lines(path), str(path))
    text = "".join(read_lines(path))
    data = parse_json(text, path) if text.strip() else []
    if not data or not isinstance(data, list | dict):
        raise GptreError(f"{path} holds no records. Check that it is the right file.")
    return _JSON_READERS[format or _json_format(data, path)].read(data, str(path))


def write_records(
    records: Iterable[Record], path: Path, nlp: Language, format: str | None = None
) -> None:
    """`nlp` tokenises the records that have no tokens."""
    format = format or path.suffix.lower().removeprefix(".")
    if format not in OUTPUT_FORMATS:
        raise GptreError(
            f"Cannot write {path} as {format!r}. End its name in .spacy or .jsonl, "
            "or pass --to spacy or --to jsonl."
        )
    with side_file(path) as side:
        if format == "spacy":
            write_docs((record_to_doc(record, nlp) for record in records), side)
        else:
            with side.open("w", encoding="utf-8", newline="\n") as file:
                jsonl.write(records, file)


def _read_docbin(path: Path) -> Iterator[Record]:
    for number, doc in enumerate(read_docs(path, Vocab()), 1):
        with reading(f"{path}, document {number}"):
            record = doc_to_record(doc)
        yield record


def _streamed_format(path: Path) -> str | None:
    """Recognise the formats that are not one JSON value."""
    if gda.recognises(path):
        return "gda"
    with explain_read_errors(path), path.open("rb") as file:
        if file.read(2) == _DOCBIN_START:
            return "spacy"
    first_line = next((line for line in read_lines(path) if line.strip()), "")
    try:
        first = json.loads(first_line)
    except ValueError, RecursionError:
        if pubtator.recognises(read_lines(path)):
            return "pubtator"
        return "semeval" if semeval.recognises(read_lines(path)) else None
    return "jsonl" if isinstance(first, dict) and not fewrel.recognises(first) else None


def _json_format(data: Any, path: Path) -> str:
    for name, reader in _JSON_READERS.items():
        if reader.recognises(data):
            return name
    raise GptreError(
        f"{path} is JSON, but in none of the formats {', '.join(FORMATS)}. For JSON Lines, put "
        "each record on one line; docs/data.md describes each format."
    )
