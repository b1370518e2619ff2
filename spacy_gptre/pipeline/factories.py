"""The factories, which spaCy finds through our entry points."""

from collections.abc import Callable
from typing import Literal

from spacy.language import Language
from thinc.api import Model

from ..relations import SPANS_KEY
from ..scoring.joint import SCORE_WEIGHTS
from ..text import accept_surrogates
from .base import Context
from .joint import Constraints, JointExtractor
from .starting_point import StartingPoint


@Language.factory(
    "gpt_joint_re",
    assigns=["doc._.relations", "doc.spans", "doc.ents"],
    default_config={
        "model": {"@architectures": "spacy_gptre.SpanPairHead.v1"},
        "weights": "auto",
        "backbone": None,
        "threshold": None,
        "top_k": None,
        "precision": "auto",
        "spans_key": SPANS_KEY,
        "set_ents": "auto",
        "max_span_length": None,
        "symmetric": None,
        "type_pairs": None,
        "window": 160,
        "overlap": 64,
        "get_spans": None,
        "scorer": {"@scorers": "spacy_gptre.joint_scorer.v1"},
    },
    default_score_weights=SCORE_WEIGHTS,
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
    accept_surrogates(nlp)
    return JointExtractor(
        nlp.vocab,
        model,
        name,
        starting_point=StartingPoint(weights, backbone, nlp.lang or ""),
        context=Context(window, overlap, get_spans),
        constraints=Constraints(max_span_length, symmetric, type_pairs),
        threshold=threshold,
        top_k=top_k,
        precision=precision,
        spans_key=spans_key,
        set_ents=set_ents,
        scorer=scorer,
    )
