"""Read plain text of any size, in bounded memory."""

import heapq
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from spacy.tokens import Doc

from ..corpora.texts import TEXT_SUFFIXES, find_files
from ..errors import GptreError
from ..files import explain_read_errors, file_suffix, open_text, parse_json_lines, read_lines
from ..pipeline.loading import blank_pipeline
from ..sentences import sentence_ranges
from ..text import replace_surrogates

MAX_DOCUMENT = 4_000_000  # characters: a long novel. Anything longer becomes several documents
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_BREAKS = ("\n\n", "\n", ". ", " ")
_PASSAGE = 2_000  # characters
_MAX_STRINGS = 200_000


@dataclass(frozen=True)
class Document:
    name: str
    text: str


class Source:
    """Files and folders of text. A file is one document, and so is a line of JSON Lines."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths
        self.name = ", ".join(map(str, paths))
        self.files, self.skipped = find_files(paths, TEXT_SUFFIXES + _JSON_LINES, "Check the path.")

    def __iter__(self) -> Iterator[Document]:
        is_empty = True
        for path in self.files:
            reader = _read_json_lines if file_suffix(path) in _JSON_LINES else _read_text
            for name, chunks in reader(path):
                for text in filter(None, map(str.strip, cut(chunks, MAX_DOCUMENT))):
                    is_empty = False
                    yield Document(replace_surrogates(name), text)
        if is_empty:
            raise GptreError(f"{self.name} holds no text. Name a corpus that has some.")


def _read_text(path: Path) -> Iterator[tuple[str, Iterable[str]]]:
    def chunks() -> Iterator[str]:
        with explain_read_errors(path), open_text(path) as file:
            while chunk := file.read(MAX_DOCUMENT):
                if "\0" in chunk:  # UTF-16 without a byte order mark, or a binary file
                    raise UnicodeError
                yield chunk

    yield str(path), chunks()


def _read_json_lines(path: Path) -> Iterator[tuple[str, Iterable[str]]]:
    for number, item in parse_json_lines(read_lines(path), path):
        if not (isinstance(item, dict) and isinstance(text := item.get("text"), str)):
            raise GptreError(
                f'{path}, line {number} has no "text". Write each document as {{"text": "..."}}.'
            )
        yield f"{path}:{number}", [replace_surrogates(text).replace("\r\n", "\n")]


def cut(chunks: Iterable[str], size: int, breaks: Sequence[str] = _BREAKS) -> Iterator[str]:
    """Cut a stream of text into parts of at most `size`, at the best break in each second half.

    The break's whitespace begins the next part.
    """
    text = ""
    for chunk in chunks:
        text, start = text + chunk, 0
        while len(text) - start > size:
            end = start + size
            for each in breaks:
                if (found := text.rfind(each, start + size // 2 + 1, end)) >= 0:
                    end = found + len(each.rstrip())
                    break
            yield text[start:end]
            start = end
        text = text[start:]
    if text:
        yield text


def sample_passages(documents: Iterable[Document], n_characters: int, seed: int) -> list[str]:
    """Draw a few paragraphs at a time from all of the text, and return them in random order."""
    rng = random.Random(seed)
    heap: list[tuple[float, str]] = []
    total = 0
    for passage in chain.from_iterable(cut([each.text], _PASSAGE) for each in documents):
        heapq.heappush(heap, (rng.random(), passage))
        total += len(passage)
        while total - len(heap[0][1]) >= n_characters:
            total -= len(heapq.heappop(heap)[1])
    return [passage for _, passage in sorted(heap)]


class Words:
    """spaCy's tokenizer for a language, without its memory of every word it has seen."""

    def __init__(self, lang: str) -> None:
        self._nlp = blank_pipeline(lang)

    def __call__(self, text: str) -> Doc:
        if len(self._nlp.vocab.strings) > _MAX_STRINGS:
            self._nlp = blank_pipeline(str(self._nlp.lang))
        return self._nlp.tokenizer(text)

    def sentences(self, text: str) -> Iterator[str]:
        """Each on one line, with single spaces."""
        doc = self(text)
        for start, end in sentence_ranges(doc):
            if sentence := " ".join(doc[start:end].text.split()):
                yield sentence
