"""K-medoids under dot-product similarity (Eberts, 2019, algorithm 1)."""

import torch
from torch import Tensor

_CELLS = 2**22  # of similarities at once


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
        similarities[is_open], clusters[is_open] = nearest(points[is_open], points[medoids])
        offers, bidders = nearest(points[~is_open], points[medoids[moved]])
        is_better = offers > similarities[~is_open]
        won = (~is_open).nonzero()[is_better, 0]
        similarities[won], clusters[won] = offers[is_better], moved[bidders[is_better]]
    return medoids


def nearest(points: Tensor, medoids: Tensor) -> tuple[Tensor, Tensor]:
    """Return each point's greatest similarity, and the row of that medoid."""
    best = [(part @ medoids.T).max(1) for part in points.split(max(1, _CELLS // len(medoids)))]
    return torch.cat([each.values for each in best]), torch.cat([each.indices for each in best])


def _best_members(points: Tensor, clusters: Tensor, medoids: Tensor) -> Tensor:
    """A member's similarities to all members add up to its product with their sum."""
    sums = points.new_zeros(len(medoids), points.shape[1]).index_add_(0, clusters, points)
    parts = zip(points.split(4096), clusters.split(4096), strict=True)
    scores = torch.cat([torch.linalg.vecdot(part, sums[own]) for part, own in parts])
    best = scores.new_full(medoids.shape, -torch.inf).scatter_reduce_(0, clusters, scores, "amax")
    winners = (scores == best[clusters]).nonzero()[:, 0]
    return medoids.scatter_reduce(0, clusters[winners], winners, "amin", include_self=False)
