"""Collect the texts to extract from: files, folders and standard input."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..errors import GptreError
from ..files import ENCODING, explain_read_errors, file_suffix, open_text
from .formats import read_records
from .record import Record

MAX_CHARACTERS = 20_000_000  # in one text: several times the longest novels
STANDARD_INPUT = Path("-")
_CORPUS_SUFFIXES = (".jsonl", ".ndjson", ".json", ".spacy", ".pubtator")
TEXT_SUFFIXES = (".txt", ".text", ".md")


def find_files(
    inputs: Iterable[Path],
    suffixes: Sequence[str] = TEXT_SUFFIXES + _CORPUS_SUFFIXES,
    if_missing: str = 'Check the path, or give a text with --text "...".',
) -> tuple[list[Path], list[Path]]:
    """Expand folders. Return the files to read, and those in folders that are of other kinds."""
    files: list[Path] = []
    skipped: list[Path] = []
    for path in inputs:
        if path.is_dir():
            readable: list[Path] = []
            for file in sorted(path.rglob("*")):
                if file.is_file() and not any(
                    part[0] == "." for part in file.relative_to(path).parts
                ):
                    (readable if file_suffix(file) in suffixes else skipped).append(file)
            if not readable:
                raise GptreError(
                    f"The folder {path} has no {', '.join(suffixes)} "
                    "files. Name files of other kinds one by one."
                )
            files += readable
        elif path == STANDARD_INPUT or path.exists():
            files.append(path)
        else:
            raise GptreError(f"{path} does not exist. {if_missing}")
    return files, skipped


def read_texts(files: Iterable[Path]) -> Iterator[Record]:
    """A corpus gives each of its texts and their entities. Any other file is one text."""
    for path in files:
        if file_suffix(path) in _CORPUS_SUFFIXES:
            for number, record in enumerate(read_records(path), 1):
                identity = f"{path}:{number}" if record.id is None else record.id
                text = _checked(record.text, f"{path}, record {number}")
                entities = {tuple(vars(each).values()): each for each in record.mentions()}
                yield Record(
                    id=identity,
                    text=text,
                    entities=list(entities.values()),
                    tokens=record.tokens,
                    sentences=record.sentences,
                    meta=record.meta,
                )
            continue
        name = "Standard input" if path == STANDARD_INPUT else path
        with explain_read_errors(name):
            if path == STANDARD_INPUT:
                file = io.TextIOWrapper(sys.stdin.buffer, encoding=ENCODING)
                text = file.read(MAX_CHARACTERS + 1)
                file.detach()
            else:
                with open_text(path) as opened:
                    text = opened.read(MAX_CHARACTERS + 1)
            if "\0" in text:  # UTF-16 without a byte order mark, or a binary file
                raise UnicodeError
        yield Record(id=str(path), text=_checked(text, name))


def _checked(text: str, name: object) -> str:
    if len(text) > MAX_CHARACTERS:
        raise GptreError(
            f"{name} has over {MAX_CHARACTERS:,} characters. Split it into several texts."
        )
    return text
