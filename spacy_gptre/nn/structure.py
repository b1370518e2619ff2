"""Entity structure and the attention bias that it causes (SSAN; Xu et al., 2021).

Every type of token pair but "none" has a mention on one side. So biases are computed only for
the rows and columns of mentions, which are about a quarter of a text.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .documents import NO_SENTENCE, Passages, unroll
from .transformer import TransformerConfig

PAIR_TYPES = ("intra+coref", "inter+coref", "intra+relate", "inter+relate", "intraNE")
TRANSFORMATIONS = {
    "biaffine": ("biaffine", "prior"),  # q A k + b
    "decomposed": ("query", "key", "prior"),  # q K + Q k + b
    "none": (),
}
_INTRA_NE = PAIR_TYPES.index("intraNE")


class Structure:
    """Which pieces of each window belong to which entities, and the type of each pair of them.

    `marked` (n_windows, n_marked) lists the pieces in mentions, padded with other pieces.
    """

    def __init__(self, part: Passages) -> None:
        pieces, slots = part.batch.pieces, part.slots
        mentions, inside = unroll(*part.batch.piece_ranges(part.spans))
        members = torch.zeros(*pieces.mask.shape, slots.mask.shape[1], device=inside.device)
        members[pieces.sequence[inside], pieces.position[inside], slots.of_mentions[mentions]] = 1
        is_marked = members.any(2)
        self.marked = (~is_marked).argsort(dim=1, stable=True)[:, : int(is_marked.sum(1).max())]
        self.members = members.take_along_dim(self.marked[:, :, None], 1)  # (.., n_marked, n_slots)

        sentences = part.piece_sentences()
        self.is_word = sentences != NO_SENTENCE
        own = sentences.gather(1, self.marked)[:, :, None]
        real = is_marked.gather(1, self.marked)[:, :, None]
        is_inter, is_relate = own != own.mT, self.members @ self.members.mT == 0
        types = (2 * is_relate + is_inter).masked_fill(~(real & real.mT), -1)
        # Both have an axis for attention heads.
        self.among_marked = [(types == index)[:, None] for index in range(_INTRA_NE)]
        self.intra_ne = (real & (own == sentences[:, None]) & ~is_marked[:, None])[:, None]

    def select(self, values: Tensor) -> Tensor:
        """Keep the marked rows of (n_windows, n_heads, longest, ...)."""
        return values.gather(2, self._rows(values.shape[1], values.shape[3]))

    def add_rows(self, logits: Tensor, rows: Tensor) -> Tensor:
        """The inverse of `select`, in place."""
        return logits.scatter_add_(2, self._rows(rows.shape[1], rows.shape[3]), rows)

    def add_columns(self, logits: Tensor, columns: Tensor) -> Tensor:
        return logits.scatter_add_(3, self.marked[:, None, None].expand_as(columns), columns)

    def sum_by_type(self, bias: Tensor) -> Tensor:
        """Map a bias on all pairs to its total and its count for each type, (2, n_types)."""
        rows, columns = self.select(bias).float().mean(1), self.select(bias.mT).float().mean(1)
        among = rows.take_along_dim(self.marked[:, None], 2)
        values = [among[mask[:, 0]] for mask in self.among_marked]
        values.append(torch.cat([each[self.intra_ne[:, 0]] for each in (rows, columns)]))
        return torch.tensor([[each.sum(), len(each)] for each in values]).T

    def _rows(self, n_heads: int, n_columns: int) -> Tensor:
        return self.marked[:, None, :, None].expand(-1, n_heads, -1, n_columns)


class StructureBias(nn.Module):
    """Each layer, pair type and attention head has its own terms. All start at zero."""

    def __init__(
        self, config: TransformerConfig, types: Sequence[str], terms: Sequence[str]
    ) -> None:
        super().__init__()
        self.types = [PAIR_TYPES.index(name) for name in types] if terms else []
        width = config.width // config.n_heads
        shapes = {"biaffine": (width, width), "query": (width, 1), "key": (1, width)}
        # Adam moves all weights equally fast. These scales make each term move a logit about as
        # fast as the others do.
        self._scales = {"biaffine": width**-0.5, "query": 1, "key": 1, "prior": width}
        self.terms = nn.ModuleDict(
            {
                term: nn.ParameterList(
                    torch.zeros(len(PAIR_TYPES), config.n_heads, *shapes.get(term, (1, 1)))
                    for _ in range(config.n_layers)
                )
                for term in terms
                if types
            }
        )

    def weights(self, layer: int, pair_type: int) -> dict[str, Tensor]:
        """The paper's A, K, Q and b by the name of their term, each (n_heads, ...)."""
        return {
            term: self._scales[term] * layers[layer][pair_type]  # type: ignore[index]
            for term, layers in self.terms.items()
        }

    def forward(
        self, structure: Structure, layer: int, query: Tensor, key: Tensor, mask: Tensor | None
    ) -> Tensor | None:
        """Return `mask` plus the bias, scaled as the attention logits are."""
        if not self.types:
            return mask
        n_windows, n_heads, longest, width = query.shape
        queries, keys = structure.select(query), structure.select(key)
        bias = query.new_zeros(()) if mask is None else mask.to(query.dtype)
        bias = bias.expand(n_windows, n_heads, longest, longest)
        bias = bias.clone(memory_format=torch.contiguous_format)
        rows = query.new_zeros(*queries.shape[:3], longest)
        among = query.new_zeros(*queries.shape[:3], keys.shape[2])
        for index in self.types:
            weights = {
                term: (weight * width**-0.5).to(query.dtype)
                for term, weight in self.weights(layer, index).items()
            }
            if index == _INTRA_NE:
                rows = _transform(queries, key, weights) * structure.intra_ne
                columns = _transform(keys, query, _transposed(weights)) * structure.intra_ne
                structure.add_columns(bias, columns.mT)
            else:
                among = _transform(queries, keys, weights).where(
                    structure.among_marked[index], among
                )
        return structure.add_rows(bias, structure.add_columns(rows, among))


def _transform(left: Tensor, right: Tensor, weights: dict[str, Tensor]) -> Tensor:
    """The bias for all pairs of rows. Most of the work falls on `left`, the shorter."""
    bias = weights.get("prior", left.new_zeros(()))
    if "query" in weights:
        bias = bias + left @ weights["query"]
    if "key" in weights:
        bias = bias + weights["key"] @ right.mT
    if "biaffine" in weights:
        bias = bias + left @ weights["biaffine"] @ right.mT
    return bias.expand(*left.shape[:3], right.shape[2])


def _transposed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The same terms, for keys on the left."""
    swapped = {"query": "key", "key": "query"}
    return {swapped.get(term, term): weight.mT for term, weight in weights.items()}
