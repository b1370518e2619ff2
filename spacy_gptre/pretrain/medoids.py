"""K-medoids under dot-product similarity (Eberts, 2019, algorithm 1)."""

import torch
from torch import Tensor

_CHUNK = 2048  # points at once


def find_medoids(points: Tensor, k: int, *, max_iterations: int, seed: int) -> Tensor:
    """Return `k` rows of `points` (n_points, width). A cluster may end up empty."""
    order = torch.randperm(len(points), generator=torch.Generator().manual_seed(seed))
    medoids = order[:k].to(points.device)
    similarities, clusters = nearest(points, points[medoids])
    for _ in range(max_iterations):
        previous, medoids = medoids, _best_members(points, clusters, medoids)
        has_moved = medoids != previous
        if not has_moved.any():
            break
        # A point whose medoid stayed can only be won by one that moved.
        moved, is_open = has_moved.nonzero()[:, 0], has_moved[clusters]
        opened, kept = is_open.nonzero()[:, 0], (~is_open).nonzero()[:, 0]
        similarities[opened], clusters[opened] = nearest(points, points[medoids], opened)
        offers, bidders = nearest(points, points[medoids[moved]], kept)
        wins = offers > similarities[kept]
        similarities[kept[wins]], clusters[kept[wins]] = offers[wins], moved[bidders[wins]]
    return medoids


def nearest(points: Tensor, medoids: Tensor, rows: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """For these rows of `points`, or all, return the greatest similarity and that medoid's row."""
    rows = torch.arange(len(points), device=points.device) if rows is None else rows
    values, indices = points.new_empty(len(rows)), torch.empty_like(rows)
    # One table serves all chunks: a new one for each would fragment the heap by gigabytes.
    table = points.new_empty(min(len(rows), _CHUNK), len(medoids))
    for start in range(0, len(rows), _CHUNK):
        part = slice(start, start + _CHUNK)
        similarities = torch.mm(points[rows[part]], medoids.T, out=table[: len(rows[part])])
        torch.max(similarities, 1, out=(values[part], indices[part]))
    return values, indices


def _best_members(points: Tensor, clusters: Tensor, medoids: Tensor) -> Tensor:
    """A member's similarities to all members add up to its product with their sum."""
    sums = points.new_zeros(len(medoids), points.shape[1]).index_add_(0, clusters, points)
    scores = points.new_empty(len(points))
    for part, own, out in zip(
        *(each.split(_CHUNK) for each in (points, clusters, scores)), strict=True
    ):
        torch.linalg.vecdot(part, sums[own], out=out)
    best = scores.new_full(medoids.shape, -torch.inf).scatter_reduce_(0, clusters, scores, "amax")
    winners = (scores == best[clusters]).nonzero()[:, 0]
    return medoids.scatter_reduce(0, clusters[winners], winners, "amin", include_self=False)
