"""The registered architectures: a head, and how the transformer under it trains."""

from collections.abc import Callable
from typing import Any

from spacy.util import registry
from thinc.api import Model

from ..errors import GptreError
from ..nn.exhaustive_head import ExhaustiveHead
from ..nn.joint import HeadSpec
from ..nn.span_pair_head import SpanPairHead
from .shim import NetworkShim


@registry.architectures("spacy_gptre.SpanPairHead.v1")
def build_span_pair_model(
    width: int = 256,
    unmarked_span_weight: float = 0.05,
    unknown_pair_weight: float = 0.0,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
) -> Model:
    """Typed, possibly nested entities, then multi-label relations between them.

    unmarked_span_weight, unknown_pair_weight: how much a span or pair that partial annotation
        leaves open counts as a negative.
    adapter_rank: above 0, train low-rank adapters instead of the backbone.
    backbone_rate: the backbone's share of the optimizer's learning rate.
    """
    if width <= 0 or width % 4:
        raise GptreError(f"width = {width} does not divide among 4 heads. Use a multiple of 4.")
    settings = {
        "width": width,
        "unmarked_span_weight": unmarked_span_weight,
        "unknown_pair_weight": unknown_pair_weight,
    }
    return _wrap(HeadSpec(SpanPairHead, settings), adapter_rank, backbone_rate)


@registry.architectures("spacy_gptre.ExhaustiveHead.v1")
def build_exhaustive_model(
    negatives_per_positive: int = 6,
    allow_overlap: bool = False,
    filter_intersecting: bool = True,
    max_triples: int = 100,
    lm_weight: float = 0.0,
    adapter_rank: int = 0,
    backbone_rate: float = 0.07,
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
    return _wrap(HeadSpec(ExhaustiveHead, settings), adapter_rank, backbone_rate)


def _wrap(spec: HeadSpec, adapter_rank: int, backbone_rate: float) -> Model:
    shim = NetworkShim(adapter_rank=adapter_rank, backbone_rate=backbone_rate)
    return Model("gptre_network", _forward, shims=[shim], attrs={"head_spec": spec})


def _forward(model: Model, inputs: tuple, is_train: bool) -> tuple[Any, Callable]:
    return model.shims[0](inputs, is_train)
