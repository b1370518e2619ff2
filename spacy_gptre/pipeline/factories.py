"""The factories, which spaCy finds through our entry points."""

from collections.abc import Callable
from typing import Literal

from spacy.language import Language
from thinc.api import Model

from ..errors import GptreError
from ..grouping import COREF_PREFIX
from ..nn.document_head import DocumentHead
from ..nn.fewshot_head import FewShotHead
from ..nn.head import Head
from ..relations import SPANS_KEY
from ..scoring.documents import DOCUMENT_WEIGHTS
from ..scoring.scorers import CLASSIFIER_WEIGHTS, FEWSHOT_WEIGHTS, JOINT_WEIGHTS
from ..text import accept_surrogates
from .classifier import RelationClassifier
from .constraints import Constraints
from .documents import DocumentClassifier
from .fewshot import FewShotClassifier
from .joint import JointExtractor
from .predicting import Context
from .starting_point import DOCUMENT_FOLDER, FEWSHOT_FOLDER, STARTER_FOLDER, StartingPoint

_ARCHITECTURES = {
    "gpt_joint_re": "spacy_gptre.SpanPairHead.v1",
    "gpt_relcls": "spacy_gptre.PairClassifier.v1",
    "gpt_fewshot": "spacy_gptre.MatchingHead.v1",
    "gpt_doc_re": "spacy_gptre.DocumentHead.v1",
}
_OWN_STARTERS = {"gpt_fewshot": FEWSHOT_FOLDER, "gpt_doc_re": DOCUMENT_FOLDER}
_SHARED_DEFAULTS = {
    "weights": "auto",
    "backbone": None,
    "threshold": None,
    "top_k": None,
    "precision": "auto",
}
_SENTENCES = {"window": 160, "overlap": 64, "get_spans": None}
_NO_CONSTRAINTS = {"symmetric": None, "type_pairs": None}


@Language.factory(
    "gpt_joint_re",
    assigns=["doc._.relations", "doc.spans", "doc.ents"],
    default_config={
        "model": {"@architectures": _ARCHITECTURES["gpt_joint_re"]},
        **_SHARED_DEFAULTS,
        **_SENTENCES,
        **_NO_CONSTRAINTS,
        "spans_key": SPANS_KEY,
        "set_ents": "auto",
        "max_span_length": None,
        "scorer": {"@scorers": "spacy_gptre.joint_scorer.v1"},
    },
    default_score_weights=JOINT_WEIGHTS,
)
def make_joint_extractor(
    nlp: Language,
    name: str,
    model: Model,
    *,
    weights: str | None,
    backbone: str | None,
    threshold: float | dict[str, float] | None,
    top_k: int | None,
    precision: Literal["auto", "float32", "bfloat16"],
    spans_key: str,
    set_ents: Literal["auto"] | bool,
    max_span_length: int | None,
    symmetric: list[str] | None,
    type_pairs: dict[str, list[list[str]]] | None,
    window: int,
    overlap: int,
    get_spans: Callable | None,
    scorer: Callable | None,
) -> JointExtractor:
    """Find entities and the relations between them. docs/component.md explains each setting."""
    _check_model(model, name, "gpt_joint_re")
    accept_surrogates(nlp)
    return JointExtractor(
        nlp.vocab,
        model,
        name,
        starting_point=_starting_point(nlp, model, weights, backbone),
        context=Context(window, overlap, get_spans),
        constraints=Constraints(symmetric, type_pairs, max_span_length),
        threshold=threshold,
        top_k=top_k,
        precision=precision,
        spans_key=spans_key,
        set_ents=set_ents,
        scorer=scorer,
    )


@Language.factory(
    "gpt_relcls",
    requires=["doc.ents"],
    assigns=["doc._.relations"],
    default_config={
        "model": {"@architectures": _ARCHITECTURES["gpt_relcls"]},
        **_SHARED_DEFAULTS,
        **_SENTENCES,
        **_NO_CONSTRAINTS,
        "spans_key": None,
        "scorer": {"@scorers": "spacy_gptre.relcls_scorer.v1"},
    },
    default_score_weights=CLASSIFIER_WEIGHTS,
)
def make_relation_classifier(
    nlp: Language,
    name: str,
    model: Model,
    *,
    weights: str | None,
    backbone: str | None,
    threshold: float | dict[str, float] | None,
    top_k: int | None,
    precision: Literal["auto", "float32", "bfloat16"],
    spans_key: str | None,
    symmetric: list[str] | None,
    type_pairs: dict[str, list[list[str]]] | None,
    window: int,
    overlap: int,
    get_spans: Callable | None,
    scorer: Callable | None,
) -> RelationClassifier:
    """Label the pairs of given entities. docs/component.md explains each setting."""
    _check_model(model, name, "gpt_relcls")
    accept_surrogates(nlp)
    return RelationClassifier(
        nlp,
        model,
        name,
        starting_point=_starting_point(nlp, model, weights, backbone),
        context=Context(window, overlap, get_spans),
        constraints=Constraints(symmetric, type_pairs),
        threshold=threshold,
        top_k=top_k,
        precision=precision,
        spans_key=spans_key,
        scorer=scorer,
    )


@Language.factory(
    "gpt_fewshot",
    requires=["doc.ents"],
    assigns=["doc._.relations"],
    default_config={
        "model": {"@architectures": _ARCHITECTURES["gpt_fewshot"]},
        **_SHARED_DEFAULTS,
        **_SENTENCES,
        "spans_key": None,
        "scorer": {"@scorers": "spacy_gptre.fewshot_scorer.v1"},
    },
    default_score_weights=FEWSHOT_WEIGHTS,
)
def make_fewshot_classifier(
    nlp: Language,
    name: str,
    model: Model,
    *,
    weights: str | None,
    backbone: str | None,
    threshold: float | dict[str, float] | None,
    top_k: int | None,
    precision: Literal["auto", "float32", "bfloat16"],
    spans_key: str | None,
    window: int,
    overlap: int,
    get_spans: Callable | None,
    scorer: Callable | None,
) -> FewShotClassifier:
    """Label the pairs of given entities from a few examples. See docs/fewshot.md."""
    _check_model(model, name, "gpt_fewshot")
    accept_surrogates(nlp)
    return FewShotClassifier(
        nlp,
        model,
        name,
        starting_point=_starting_point(nlp, model, weights, backbone),
        context=Context(window, overlap, get_spans),
        constraints=Constraints(),
        threshold=threshold,
        top_k=top_k,
        precision=precision,
        spans_key=spans_key,
        scorer=scorer,
    )


@Language.factory(
    "gpt_doc_re",
    requires=["doc.ents"],
    assigns=["doc._.relations"],
    default_config={
        "model": {"@architectures": _ARCHITECTURES["gpt_doc_re"]},
        **_SHARED_DEFAULTS,
        **_NO_CONSTRAINTS,
        "window": 512,
        "overlap": 128,
        "spans_key": None,
        "coref_prefix": COREF_PREFIX,
        "scorer": {"@scorers": "spacy_gptre.doc_re_scorer.v1"},
    },
    default_score_weights=DOCUMENT_WEIGHTS,
)
def make_document_classifier(
    nlp: Language,
    name: str,
    model: Model,
    *,
    weights: str | None,
    backbone: str | None,
    threshold: float | dict[str, float] | None,
    top_k: int | None,
    precision: Literal["auto", "float32", "bfloat16"],
    spans_key: str | None,
    coref_prefix: str | None,
    symmetric: list[str] | None,
    type_pairs: dict[str, list[list[str]]] | None,
    window: int,
    overlap: int,
    scorer: Callable | None,
) -> DocumentClassifier:
    """Label the pairs of whole entities, across sentences. See docs/documents.md."""
    _check_model(model, name, "gpt_doc_re")
    accept_surrogates(nlp)
    return DocumentClassifier(
        nlp,
        model,
        name,
        starting_point=_starting_point(nlp, model, weights, backbone),
        context=Context(window, overlap, None),
        constraints=Constraints(symmetric, type_pairs),
        threshold=threshold,
        top_k=top_k,
        precision=precision,
        spans_key=spans_key,
        coref_prefix=coref_prefix,
        scorer=scorer,
    )


def _factories_for(model: Model) -> list[str]:
    head = model.attrs["head_spec"].head_class
    if issubclass(head, FewShotHead):
        return ["gpt_fewshot"]
    if issubclass(head, DocumentHead):
        return ["gpt_doc_re"]
    return ["gpt_relcls"] if head.extract is Head.extract else ["gpt_joint_re", "gpt_relcls"]


def _check_model(model: Model, name: str, factory: str) -> None:
    if factory not in (suited := _factories_for(model)):
        raise GptreError(
            f"The `model` of '{name}' does not suit `{factory}`. Use {_ARCHITECTURES[factory]}, "
            f"or use this one in `{suited[0]}`."
        )


def _starting_point(
    nlp: Language, model: Model, weights: str | None, backbone: str | None
) -> StartingPoint:
    if weights == "auto" and model.has_ref("tok2vec"):
        weights = None  # the starter's head fits only its own encoder
    starter = _OWN_STARTERS.get(_factories_for(model)[0], STARTER_FOLDER)
    return StartingPoint(weights, backbone, nlp.lang or "", starter)
