"""Stream records through a pipeline."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..annotation import GIVEN_KEY
from ..corpora import Record, doc_to_record, record_to_doc
from ..corpora.docs import set_identity
from ..corpora.texts import MAX_CHARACTERS
from ..relations import SPANS_KEY
from .constraints import check_names
from .loading import fewshot_pipe, lacks_entities, relation_pipes


def teach_only(nlp: Language, examples: Path) -> list[str]:
    """Set a pipeline with `gpt_fewshot` up to find this file's labels, and return them.

    The entities are those of its NER, else of its `gpt_joint_re`, else of the starter.
    """
    fewshot = fewshot_pipe(nlp)
    labels = fewshot.add_examples_from(examples)
    others = [pipe for pipe in relation_pipes(nlp) if pipe is not fewshot]
    for pipe in others:
        nlp.disable_pipe(pipe.name)
    if lacks_entities(nlp):
        finder: Any = next((pipe for pipe in others if pipe.finds_entities), None)
        finder = finder or nlp.add_pipe("gpt_joint_re", before=fewshot.name)
        nlp.enable_pipe(finder.name)
        finder.threshold = 1.0  # it only supplies entities
        fewshot.spans_key = finder.spans_key
    return labels


def extract_records(
    nlp: Language,
    records: Iterable[Record],
    *,
    examples: Path | None = None,
    labels: Collection[str] = (),
    threshold: float | None = None,
    batch_size: int = 256,
    n_process: int = 1,
) -> Iterator[Record]:
    """Yield each record's text with the relations found in it; only `labels`, if any are given.

    A pipeline that needs entities and finds none itself takes those of the records.
    With a file of `examples`, the relations are those that it teaches.
    """
    taught = teach_only(nlp, examples) if examples else []
    pipes = [fewshot_pipe(nlp)] if examples else relation_pipes(nlp)
    if threshold is not None:
        for pipe in pipes:
            pipe.threshold = threshold
    nlp.max_length = MAX_CHARACTERS
    nlp("")  # load the weights, or fail to, before any worker starts
    check_names(labels, taught or [label for pipe in pipes for label in pipe.labels], "--labels")
    labels = labels or taught

    takes_entities = lacks_entities(nlp)

    def to_doc(record: Record) -> Doc:
        if takes_entities and record.entities:
            doc = record_to_doc(record, nlp)
            doc.spans[GIVEN_KEY] = list(doc.spans[SPANS_KEY])
            return doc
        doc = nlp.make_doc(record.text)
        set_identity(doc, record)
        return doc

    for doc in nlp.pipe(map(to_doc, records), batch_size=batch_size, n_process=n_process):
        record = doc_to_record(doc, spans_key=pipes[0].spans_key or SPANS_KEY, layout=False)
        if labels:
            record.relations = [link for link in record.relations if link.label in labels]
        yield record
