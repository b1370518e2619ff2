"""List the pairs of a batch's entities, with the labels that they may have and do have."""

import torch
from torch import Tensor

from .batch import ANY_TYPE, Batch, Gold, Scheme


def pair_up(batch: Batch, spans: Tensor) -> Tensor:
    """List the ordered pairs (n_pairs, 2) of different spans in one window, window by window."""
    windows = batch.window_of(spans)
    pairs = (windows[:, None] == windows).nonzero()
    pairs = pairs[(spans[pairs[:, 0]] != spans[pairs[:, 1]]).any(1)]
    return pairs[windows[pairs[:, 0]].argsort(stable=True)]


def rows_of(wanted: Tensor, pairs: Tensor) -> Tensor:
    """Find each wanted pair (n_wanted, 2) among `pairs`, which must hold it."""
    keys, order = _keys(pairs).sort()
    return order[torch.searchsorted(keys, _keys(wanted))]


def in_both_orders(pairs: Tensor) -> Tensor:
    """Add the reverse of each pair, unless it is there."""
    keys = torch.cat([_keys(pairs), _keys(pairs.flip(1))]).unique()
    return torch.stack([keys >> 32, keys & (2**32 - 1)], dim=1)


def rows_by_text_order(spans: Tensor, pairs: Tensor) -> Tensor:
    """Return rows (n_pairs / 2, 2) of `pairs`: one in the order of the text, and its reverse."""
    places = _keys(spans)
    forward = (places[pairs[:, 0]] < places[pairs[:, 1]]).nonzero()[:, 0]
    return torch.stack([forward, rows_of(pairs[forward].flip(1), pairs)], dim=1)


def _keys(pairs: Tensor) -> Tensor:
    return (pairs[:, 0] << 32) + pairs[:, 1]


def allowed_labels(scheme: Scheme, pair_types: Tensor) -> Tensor:
    """Map type indices (n_pairs, 2) to the labels they permit (n_pairs, n_labels)."""
    names = scheme.type_names
    size = len(names) + 1  # UNTYPED selects the last row
    allowed = torch.ones(size, size, len(scheme.labels), dtype=torch.bool)
    for label, type_pairs in scheme.type_pairs.items():
        table = allowed[:, :, scheme.labels.index(label)].fill_(False)
        for pair in type_pairs:
            table[
                tuple(slice(None) if name == ANY_TYPE else names.index(name) for name in pair)
            ] = True
    return allowed.to(pair_types.device)[pair_types[:, 0], pair_types[:, 1]]


def pair_targets(
    batch: Batch, gold: Gold, spans: Tensor, pairs: Tensor, is_symmetric: Tensor
) -> tuple[Tensor, Tensor]:
    """Return which labels each pair has (n_pairs, n_labels), and whether that is all it has.

    `spans` starts with the gold ones.
    """
    ends, labels = gold.relations[:, :2], gold.relations[:, 2]
    forward = rows_of(ends, pairs)
    holds = torch.zeros(len(pairs), len(is_symmetric), dtype=torch.bool, device=pairs.device)
    holds[rows_of(ends.flip(1), pairs), labels] = is_symmetric[labels]
    holds[forward, labels] = True
    known = ~gold.pairs_partial[batch.window_of(spans)[pairs[:, 0]]]
    known[forward] = True
    known[rows_of(gold.unrelated, pairs)] = True
    return holds, known


def list_relations(
    pairs: Tensor, scores: Tensor, keep: Tensor
) -> list[tuple[int, int, int, float]]:
    """Return (head, tail, label, score) wherever `keep` (n_pairs, n_labels) is set."""
    rows, labels = keep.nonzero().T
    columns = (*pairs[rows].T, labels, scores[rows, labels])
    return list(zip(*(column.tolist() for column in columns), strict=True))
