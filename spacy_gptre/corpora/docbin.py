"""spaCy's `.spacy` files, and the reader that `spacy train` uses for them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.training.corpus import walk_corpus
from spacy.util import registry
from spacy.vocab import Vocab

from ..errors import GptreError
from ..files import explain_read_errors
from ..relations import get_relations


def read_docs(path: Path, vocab: Vocab) -> Iterator[Doc]:
    with explain_read_errors(path):
        content = path.read_bytes()
    try:
        docbin = DocBin(store_user_data=True).from_bytes(content)
    except (ValueError, KeyError, TypeError):
        raise GptreError(
            f"{path} is not a .spacy file. Make one with `spacy-gptre convert INPUT OUTPUT.spacy`."
        ) from None
    return docbin.get_docs(vocab)


def write_docs(docs: Iterable[Doc], path: Path) -> None:
    DocBin(store_user_data=True, docs=docs).to_disk(path)


@registry.readers("spacy_gptre.Corpus.v1")
def make_corpus(
    path: Path | None, gold_tokens: bool = False
) -> Callable[[Language], Iterator[Example]]:
    """Read a `.spacy` file or a folder of them. Unlike spaCy's reader, it never drops relations.

    gold_tokens: give the pipeline the corpus's tokens and sentences, as benchmarks do, instead
        of its raw text.
    """
    if path is None:
        raise GptreError("A corpus has no path. Pass --paths.train FILE and --paths.dev FILE.")

    def read_examples(nlp: Language) -> Iterator[Example]:
        has_relations = False
        for file in walk_corpus(path, ".spacy") if Path(path).is_dir() else [Path(path)]:
            for reference in read_docs(file, nlp.vocab):
                has_relations = has_relations or bool(get_relations(reference))
                if len(reference):
                    predicted = (
                        _bare_copy(reference) if gold_tokens else nlp.make_doc(reference.text)
                    )
                    yield Example(predicted, reference)
        if not has_relations:
            raise GptreError(
                f"The corpus {path} holds no relations. Write it with `spacy-gptre convert`, or "
                "set doc._.relations and save with DocBin(store_user_data=True)."
            )

    return read_examples


def _bare_copy(reference: Doc) -> Doc:
    doc = Doc(
        reference.vocab,
        words=[token.text for token in reference],
        spaces=[bool(token.whitespace_) for token in reference],
    )
    return doc.from_array("SENT_START", reference.to_array("SENT_START"))  # type: ignore[arg-type]
