"""The reader that `spacy train` and `evaluate` use."""

from collections.abc import Callable, Iterator
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.training.corpus import walk_corpus
from spacy.util import registry

from ..annotation import GIVEN_KEY, Annotation
from ..errors import GptreError
from ..relations import get_relations
from . import gda
from .docbin import read_docs
from .docs import record_to_doc
from .formats import read_records
from .labels import check_spelling


@registry.readers("spacy_gptre.Corpus.v1")
def make_corpus(
    path: Path | None, gold_tokens: bool = False, gold_entities: bool = False
) -> Callable[[Language], Iterator[Example]]:
    """Read a corpus, or a folder of `.spacy` files. Unlike spaCy's reader, it drops no relations.

    gold_tokens: give the pipeline the corpus's tokens and sentences, as benchmarks do, instead
        of its raw text.
    gold_entities: also give our components the corpus's entities, in place of any others.
    """
    if path is None:
        raise GptreError("A corpus has no path. Pass --paths.train FILE and --paths.dev FILE.")

    def read_examples(nlp: Language) -> Iterator[Example]:
        has_relations = False
        for reference in read_references(Path(path), nlp):
            has_relations = has_relations or bool(get_relations(reference))
            if not len(reference):
                continue
            as_given = gold_tokens or gold_entities
            predicted = _bare_copy(reference) if as_given else nlp.make_doc(reference.text)
            if gold_entities:
                predicted.spans[GIVEN_KEY] = [
                    Span(
                        predicted,
                        each.start,
                        each.end,
                        each.label_,
                        kb_id=each.kb_id_,
                        span_id=each.id_,
                    )
                    for each in Annotation.from_doc(reference).spans
                ]
            yield Example(predicted, reference)
        if not has_relations:
            raise GptreError(
                f"The corpus {path} holds no relations. Write it with `spacy-gptre convert`, or "
                "set doc._.relations and save with DocBin(store_user_data=True)."
            )

    return read_examples


def read_references(path: Path, nlp: Language) -> Iterator[Doc]:
    for file in (
        walk_corpus(path, ".spacy") if path.is_dir() and not gda.recognises(path) else [path]
    ):
        if file.suffix.lower() == ".spacy":
            yield from read_docs(file, nlp.vocab)  # with the tags and trees of other components
        else:
            for record in check_spelling(read_records(file), str(file)):
                yield record_to_doc(record, nlp)


def _bare_copy(reference: Doc) -> Doc:
    doc = Doc(
        reference.vocab,
        words=[token.text for token in reference],
        spaces=[bool(token.whitespace_) for token in reference],
    )
    return doc.from_array("SENT_START", reference.to_array("SENT_START"))  # type: ignore[arg-type]
