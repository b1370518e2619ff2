"""Stream records through a pipeline."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ..annotation import GIVEN_KEY
from ..corpora import Record, doc_to_record, record_to_doc
from ..corpora.docs import set_identity
from ..corpora.texts import MAX_CHARACTERS
from ..relations import SPANS_KEY, get_relations, set_relations
from .constraints import check_names
from .learning import RelationPipe
from .loading import lacks_entities, relation_pipes


def find_only(nlp: Language, pipe: RelationPipe) -> bool:
    """Set the pipeline up so that only `pipe` finds relations. Return whether it lacked an NER.

    The entities are those of its NER, else of its `gpt_joint_re`, else of the starter.
    """
    others = [each for each in relation_pipes(nlp) if each is not pipe]
    for each in others:
        nlp.disable_pipe(each.name)
    if not lacks_entities(nlp):
        return False
    finder: Any = next((each for each in others if each.finds_entities), None)
    finder = finder or nlp.add_pipe("gpt_joint_re", before=pipe.name)
    nlp.enable_pipe(finder.name)
    finder.threshold = 1.0  # it only supplies entities
    pipe.spans_key = finder.spans_key
    return True


def extract_records(
    nlp: Language,
    records: Iterable[Record],
    *,
    only: RelationPipe | None = None,
    taught: Collection[str] = (),
    labels: Collection[str] = (),
    threshold: float | None = None,
    batch_size: int = 256,
    n_process: int = 1,
) -> Iterator[Record]:
    """Yield each record's text with the relations found in it; only `labels`, if any are given.

    A pipeline that needs entities and has no NER takes those of the records.
    only: the one component whose relations are wanted. taught: its labels that are.
    """
    takes_entities = find_only(nlp, only) if only else lacks_entities(nlp)
    pipes = [only] if only else relation_pipes(nlp)
    if threshold is not None:
        for pipe in pipes:
            pipe.threshold = threshold
    nlp.max_length = MAX_CHARACTERS
    nlp("")  # load the weights, or fail to, before any worker starts
    check_names(labels, [*taught] or [label for pipe in pipes for label in pipe.labels], "--labels")
    labels = labels or taught

    def to_doc(record: Record) -> Doc:
        if takes_entities and record.entities:
            doc = record_to_doc(record, nlp)
            doc.spans[GIVEN_KEY] = list(doc.spans[SPANS_KEY])
            return doc
        doc = nlp.make_doc(record.text)
        set_identity(doc, record)
        return doc

    for doc in nlp.pipe(map(to_doc, records), batch_size=batch_size, n_process=n_process):
        if only:
            set_relations(doc, get_relations(doc, only.name))
        record = doc_to_record(doc, spans_key=pipes[0].spans_key or SPANS_KEY, layout=False)
        if labels:
            record.relations = [link for link in record.relations if link.label in labels]
        yield record
