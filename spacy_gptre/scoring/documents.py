"""The scores of document-level benchmarks: F1, Ign F1, and F1 within and across sentences."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache
from typing import Any

from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import registry

from ..facts import FactAnnotation
from ..grouping import COREF_PREFIX
from ..relations import SPANS_KEY, Relation, get_relations
from ..sentences import sentence_ranges
from .matching import Verdicts, judge_relations
from .scorers import prefixed, summarise
from .seen import SeenEntities


@registry.scorers("spacy_gptre.doc_re_scorer.v1")
def make_document_scorer() -> Callable[..., dict[str, Any]]:
    return score_documents


def score_documents(
    examples: Iterable[Example],
    *,
    source: str | None = None,
    spans_key: str = SPANS_KEY,
    symmetric: Collection[str] = (),
    coref_prefix: str | None = COREF_PREFIX,
    seen: SeenEntities | None = None,
) -> dict[str, Any]:
    """A prediction is right on any mentions of a gold fact's entities. Ign F1 needs `seen`."""
    overall, intra, inter, known = Verdicts(), Verdicts(), Verdicts(), Verdicts()
    for example in examples:
        gold = FactAnnotation.from_doc(example.reference, spans_key, coref_prefix)
        found = gold.align(get_relations(example.predicted, source))
        is_intra = _sentence_test(example.reference, gold)
        overall.extend(judge_relations(found, gold, symmetric, strict=False))
        for verdicts, wanted in ((intra, True), (inter, False)):
            relations = [each for each in gold.relations if is_intra(each) == wanted]
            share = replace(gold, relations=relations, unplaced=[] if wanted else gold.unplaced)
            own = [each for each in found if is_intra(each) == wanted]
            verdicts.extend(judge_relations(own, share, symmetric, strict=False))
        if seen:
            in_training = [each for each in found if seen.has_fact(each, gold)]
            known.extend(judge_relations(in_training, gold, symmetric, strict=False))
    scores = summarise(overall)
    scores |= {"intra_f": summarise(intra)["micro_f"], "inter_f": summarise(inter)["micro_f"]}
    if seen:
        scores["ign_f"] = _ign_f(overall, known, scores["micro_r"])
    return prefixed("docre", scores)


def _sentence_test(reference: Doc, gold: FactAnnotation) -> Callable[[Relation], bool]:
    """Whether any sentence mentions both of a relation's entities."""
    starts = [reference[start].idx for start, _ in sentence_ranges(reference)]

    @cache
    def of_entity(name: str) -> set[int]:
        return {bisect_right(starts, span.start_char) for span in gold.entities.groups[name]}

    def sentences(span: Span) -> set[int]:
        name = gold.entities.name_of(span)
        return {bisect_right(starts, span.start_char)} if name is None else of_entity(name)

    return lambda relation: not sentences(relation.head).isdisjoint(sentences(relation.tail))


def _ign_f(overall: Verdicts, known: Verdicts, recall: float) -> float:
    """As in DocRED's script, right answers that training also had leave only the precision."""
    n_right, n_known = (sum(right for *_, right in each.predicted) for each in (overall, known))
    precision = (n_right - n_known) / max(len(overall.predicted) - n_known, 1)
    return 2 * precision * recall / (precision + recall) if precision else 0.0


DOCUMENT_WEIGHTS = dict.fromkeys(score_documents([])) | {
    "docre_micro_p": 0.0,
    "docre_micro_r": 0.0,
    "docre_micro_f": 1.0,
    "docre_inter_f": 0.0,
}
