"""The factories, which spaCy finds through our entry points."""

from collections.abc import Callable
from typing import Literal

from spacy.language import Language
from thinc.api import Model

from ..errors import GptreError
from ..nn.fewshot_head import FewShotHead
from ..nn.head import Head
from ..relations import SPANS_KEY
from ..scoring.scorers import CLASSIFIER_WEIGHTS, FEWSHOT_WEIGHTS, JOINT_WEIGHTS
from ..text import accept_surrogates
from .classifier import RelationClassifier
from .constraints import Constraints
from .fewshot import FewShotClassifier
from .joint import JointExtractor
from .predicting import Context
from .starting_point import StartingPoint

_SHARED_DEFAULTS = {
    "weights": "auto",
    "backbone": None,
    "threshold": None,
    "top_k": None,
    "precision": "auto",
    "window": 160,
    "overlap": 64,
    "get_spans": None,
}
_NO_CONSTRAINTS = {"symmetric": None, "type_pairs": None}


@Language.factory(
    "gpt_joint_re",
    assigns=["doc._.relations", "doc.spans", "doc.ents"],
    default_config={
        "model": {"@architectures": "spacy_gptre.SpanPairHead.v1"},
        **_SHARED_DEFAULTS,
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
    if model.attrs["head_spec"].head_class.extract is Head.extract:
        raise GptreError(
            f"The `model` of '{name}' cannot find entities. Use spacy_gptre.SpanPairHead.v1, "
            "or use this one in `gpt_relcls`."
        )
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
        "model": {"@architectures": "spacy_gptre.PairClassifier.v1"},
        **_SHARED_DEFAULTS,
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
    if _is_fewshot(model):
        raise GptreError(
            f"The `model` of '{name}' needs examples. Use spacy_gptre.PairClassifier.v1, "
            "or use this one in `gpt_fewshot`."
        )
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
        "model": {"@architectures": "spacy_gptre.MatchingHead.v1"},
        **_SHARED_DEFAULTS,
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
    if not _is_fewshot(model):
        raise GptreError(
            f"The `model` of '{name}' cannot use examples. Use spacy_gptre.MatchingHead.v1, "
            "or use this one in `gpt_relcls`."
        )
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


def _is_fewshot(model: Model) -> bool:
    return issubclass(model.attrs["head_spec"].head_class, FewShotHead)


def _starting_point(
    nlp: Language, model: Model, weights: str | None, backbone: str | None
) -> StartingPoint:
    if weights == "auto" and model.has_ref("tok2vec"):
        weights = None  # the starter's head fits only its own encoder
    return StartingPoint(weights, backbone, nlp.lang or "", _is_fewshot(model))
