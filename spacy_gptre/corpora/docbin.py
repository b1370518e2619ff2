"""spaCy's `.spacy` files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from ..errors import GptreError
from ..files import explain_read_errors


def read_docs(path: Path, vocab: Vocab) -> Iterator[Doc]:
    with explain_read_errors(path):
        content = path.read_bytes()
    try:
        docbin = DocBin(store_user_data=True).from_bytes(content)
    except ValueError, KeyError, TypeError:
        raise GptreError(
            f"{path} is not a .spacy file. Make one with `spacy-gptre convert INPUT OUTPUT.spacy`."
        ) from None
    return docbin.get_docs(vocab)


def write_docs(docs: Iterable[Doc], path: Path) -> None:
    DocBin(store_user_data=True, docs=docs).to_disk(path)
