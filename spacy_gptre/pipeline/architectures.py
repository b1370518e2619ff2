"""The registered architectures: a head, and how the encoder under it trains.

Each takes these settings:
tok2vec: a layer that supplies the tokens' vectors in place of our own transformer, such as a
    spacy-transformers listener. The few-shot heads lack it, as they also encode their examples,
    and so does the document head, which biases attention.
adapter_rank: above 0, train low-rank adapters instead of the backbone.
backbone_rate: the backbone's share of the optimizer's learning rate. 0 freezes it.
head_rate: the same for the head and adapters, for an optimizer whose rate suits other components.
pretrained: which of the backbone's weights to start from. The others are random.
"""

from collections.abc import Callable
from typing import Any, Literal

from spacy.util import registry
from thinc.api import Model

from ..errors import GptreError
from ..nn.document_head import Classifier, DocumentHead
from ..nn.document_reader import Pooling
from ..nn.exhaustive_head import ExhaustiveHead
from ..nn.head import HeadSpec
from ..nn.marked_head import MarkedHead
from ..nn.markings import MARKINGS
from ..nn.matching_head import MatchingHead
from ..nn.prototype_head import PrototypeHead
from ..nn.reader_head import ReaderHead
from ..nn.span_pair_head import SpanPairHead
from ..nn.structure import PAIR_TYPES, TRANSFORMATIONS
from .constraints import check_names
from .shim import NetworkShim, Pretrained, Tuning

_READER_MARKINGS = ("pair_reader", "appended_markers")


@registry.architectures("spacy_gptre.SpanPairHead.v1")
def build_span_pair_model(
    width: int = 256,
    unmarked_span_weight: float = 0.05,
    unknown_pair_weight: float = 0.0,
    tok2vec: Model | None = None,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
    head_rate: float = 1.0,
    pretrained: Pretrained = "all",
) -> Model:
    """Typed, possibly nested entities, then multi-label relations between them.

    unmarked_span_weight, unknown_pair_weight: how much a span or pair that partial annotation
        leaves open counts as a negative.
    """
    settings = {
        "width": _checked_width(width),
        "unmarked_span_weight": unmarked_span_weight,
        "unknown_pair_weight": unknown_pair_weight,
    }
    tuning = Tuning(adapter_rank, backbone_rate, head_rate, pretrained)
    return _wrap(HeadSpec(SpanPairHead, settings), tok2vec, tuning)


@registry.architectures("spacy_gptre.ExhaustiveHead.v1")
def build_exhaustive_model(
    negatives_per_positive: int = 6,
    allow_overlap: bool = False,
    filter_intersecting: bool = True,
    max_triples: int = 100,
    lm_weight: float = 0.0,
    tok2vec: Model | None = None,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
    head_rate: float = 1.0,
    pretrained: Pretrained = "all",
) -> Model:
    """The thesis's search over all pairs of spans.

    negatives_per_positive: its beta. lm_weight: its alpha. Its gamma is the pipe's threshold.
    allow_overlap: whether a triple's head and tail may share words.
    filter_intersecting: drop a triple whose spans both touch those of a better one.
    max_triples: the k of a top-k search, for each window.
    """
    settings = {
        "negatives_per_positive": negatives_per_positive,
        "allow_overlap": allow_overlap,
        "filter_intersecting": filter_intersecting,
        "max_triples": max_triples,
        "lm_weight": lm_weight,
    }
    tuning = Tuning(adapter_rank, backbone_rate, head_rate, pretrained)
    return _wrap(HeadSpec(ExhaustiveHead, settings), tok2vec, tuning)


@registry.architectures("spacy_gptre.PairClassifier.v1")
def build_pair_classifier(
    marking: str = "pair_reader",
    lm_weight: float = 0.0,
    width: int = 256,
    unknown_pair_weight: float = 0.0,
    tok2vec: Model | None = None,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
    head_rate: float = 1.0,
    pretrained: Pretrained = "all",
) -> Model:
    """Label pairs of given entities.

    marking: how the network is told which entities are meant.
    lm_weight: the thesis's alpha, the weight of a language-model loss.
    width, unknown_pair_weight: as for the span-pair head, for the markings that use its reader.
    """
    _check_marking(marking, [*_READER_MARKINGS, *MARKINGS])
    if marking in _READER_MARKINGS:
        settings = {
            "width": _checked_width(width),
            "unknown_pair_weight": unknown_pair_weight,
            "lm_weight": lm_weight,
            "append_markers": marking == "appended_markers",
        }
        spec = HeadSpec(ReaderHead, settings)
    else:
        spec = HeadSpec(MarkedHead, {"marking": marking, "lm_weight": lm_weight})
    return _wrap(spec, tok2vec, Tuning(adapter_rank, backbone_rate, head_rate, pretrained))


@registry.architectures("spacy_gptre.MatchingHead.v1")
def build_matching_model(
    width: int = 256,
    n_layers: int | None = None,
    lm_weight: float = 0.0,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
    head_rate: float = 1.0,
    pretrained: Pretrained = "all",
) -> Model:
    """Match pairs with each label's examples, name and description, or with none.

    n_layers: keep at most this many of a bare backbone's layers. Its top ones serve its
        pretraining task, and tell relations apart less well.
    """
    if n_layers is not None and n_layers < 1:
        raise GptreError(f"n_layers = {n_layers} leaves no encoder. Choose 1 or more, or null.")
    spec = HeadSpec(MatchingHead, {"width": width, "lm_weight": lm_weight})
    return _wrap(spec, None, Tuning(adapter_rank, backbone_rate, head_rate, pretrained, n_layers))


@registry.architectures("spacy_gptre.PrototypeHead.v1")
def build_prototype_model(
    marking: str = "entity_indicators",
    shot: int = 1,
    lm_weight: float = 0.0,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
    head_rate: float = 1.0,
    pretrained: Pretrained = "all",
) -> Model:
    """The thesis's prototypical network. shot: the examples of a prototype, in training."""
    _check_marking(marking, list(MARKINGS))
    if shot < 1:
        raise GptreError(f"shot = {shot} leaves a prototype without examples. Choose 1 or more.")
    spec = HeadSpec(PrototypeHead, {"marking": marking, "shot": shot, "lm_weight": lm_weight})
    return _wrap(spec, None, Tuning(adapter_rank, backbone_rate, head_rate, pretrained))


@registry.architectures("spacy_gptre.DocumentHead.v1")
def build_document_model(
    transformation: Literal["biaffine", "decomposed", "none"] = "biaffine",
    without: list[str] | None = None,
    pooling: Pooling = "logsumexp",
    context: bool = True,
    salience: bool = False,
    classifier: Classifier = "feed_forward",
    learned_threshold: bool = True,
    annotated_share: float = 0.0,
    width: int = 384,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
    head_rate: float = 1.0,
    pretrained: Pretrained = "all",
) -> Model:
    """Label pairs of whole entities, with attention biased by their structure.

    docs/documents.md explains each setting.
    """
    terms, without = TRANSFORMATIONS[transformation], without or []
    check_names(without, [*PAIR_TYPES, *terms], "without")
    if not 0 <= annotated_share < 1:
        raise GptreError(f"annotated_share = {annotated_share} must be from 0 to below 1.")
    settings = {
        "pair_types": [name for name in PAIR_TYPES if name not in without],
        "terms": [name for name in terms if name not in without],
        "pooling": pooling,
        "context": context,
        "salience": salience,
        "classifier": classifier,
        "learned_threshold": learned_threshold,
        "annotated_share": annotated_share,
        "width": width,
    }
    tuning = Tuning(adapter_rank, backbone_rate, head_rate, pretrained)
    return _wrap(HeadSpec(DocumentHead, settings), None, tuning)


def _check_marking(marking: str, names: list[str]) -> None:
    if marking not in names:
        raise GptreError(f"There is no marking {marking!r}. Choose from: {', '.join(names)}.")


def _checked_width(width: int) -> int:
    if width <= 0 or width % 4:
        raise GptreError(f"width = {width} does not divide among 4 heads. Use a multiple of 4.")
    return width


def _wrap(spec: HeadSpec, tok2vec: Model | None, tuning: Tuning) -> Model:
    return Model(
        "gptre_network",
        _forward,
        layers=[tok2vec] if tok2vec else [],
        refs={"tok2vec": tok2vec},
        shims=[NetworkShim(tuning)],
        attrs={"head_spec": spec},
    )


def _forward(model: Model, inputs: tuple, is_train: bool) -> tuple[Any, Callable]:
    return model.shims[0](inputs, is_train)
