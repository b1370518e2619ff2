"""A page on the clusters that some words fall into, layer by layer."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..pretrain.clusters import Clusters
from .pages import render_page
from .plots import plot_clusters_by_layer

_CLUSTERS, _EXAMPLES, _WORDS = 8, 4, 10  # shown for a layer, and for a cluster
_CONTEXT = 55  # characters on either side
_CUT = "\N{HORIZONTAL ELLIPSIS}"


def render_clusters(clusters: Clusters, words: Sequence[str]) -> str:
    sections = {word: _layers(clusters, clusters.rows_of(word)) for word in words}
    counts = {word: [each["count"] for each in layers] for word, layers in sections.items()}
    return render_page(
        "clusters.html",
        backbone=clusters.backbone,
        n_tokens=clusters.assignments.shape[1],
        plot=plot_clusters_by_layer(counts, clusters.clusters_per_word()),
        sections=sections,
    )


def _layers(clusters: Clusters, rows: np.ndarray) -> list[dict[str, Any]]:
    layers = []
    for layer, own in enumerate(clusters.assignments[:, rows]):
        counts = Counter(own.tolist())
        shown = []
        for cluster, count in counts.most_common(_CLUSTERS):
            members = clusters.members(layer, cluster)
            examples = [*_spread(rows[own == cluster]), *_spread(np.setdiff1d(members, rows))[:2]]
            shown.append(
                {
                    "number": cluster,
                    "count": count,
                    "size": len(members),
                    "words": clusters.commonest(members, _WORDS),
                    "examples": [(row in rows, *_in_context(clusters, row)) for row in examples],
                }
            )
        layers.append({"count": len(counts), "clusters": shown})
    return layers


def _spread(rows: np.ndarray) -> np.ndarray:
    """Neighbouring rows come from the same passage."""
    return rows[:: max(1, len(rows) // _EXAMPLES)][:_EXAMPLES]


def _in_context(clusters: Clusters, row: int) -> tuple[str, str, str]:
    found = clusters.occurrence(row)
    before, after = found.before, found.after
    return (
        _CUT * (len(before) > _CONTEXT) + before[-_CONTEXT:],
        found.word,
        after[:_CONTEXT] + _CUT * (len(after) > _CONTEXT),
    )
