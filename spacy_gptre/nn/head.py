"""What every head can do: learn from a batch, and score pairs of given entities."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ..errors import GptreError
from .batch import Batch, Entities, Found, Scheme
from .documents import Documents
from .packing import Packing
from .transformer import GPTransformer


class SharedEncoder(nn.Module):
    """Stands in for the transformer where another component supplies each batch's states."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width


Encoder = GPTransformer | SharedEncoder


class Head(nn.Module):
    """A head runs the encoder itself, because some write markers into its input."""

    # Parameters whose first axis runs over the scheme's labels, or over its entity types.
    label_parameters: ClassVar[tuple[str, ...]] = ()
    type_parameters: ClassVar[tuple[str, ...]] = ()
    n_inserted = 0  # positions that it needs beyond a window's own

    def __init__(self, encoder: Encoder, scheme: Scheme, *, name: str, lm_weight: float) -> None:
        """Heads of one `name` can use each other's weights."""
        super().__init__()
        if lm_weight and not (isinstance(encoder, GPTransformer) and encoder.config.causal):
            raise GptreError(
                "`lm_weight` needs a causal backbone, such as 'openai-community/openai-gpt'. "
                "Choose one, or set lm_weight = 0."
            )
        self.name = name
        self.scheme = scheme
        self.lm_weight = lm_weight

    def losses(self, encoder: Encoder, batch: Any, gold: Any) -> Iterator[Tensor]:
        """Yield the loss summed over texts, in parts whose activations fit in memory."""
        raise NotImplementedError

    def score_pairs(
        self, encoder: Encoder, batch: Batch, entities: Entities, pairs: Tensor
    ) -> Tensor:
        """Map pairs (n_pairs, 2), as `pair_up` lists them, to scores (n_pairs, n_labels)."""
        raise NotImplementedError

    def extract(self, encoder: Encoder, batch: Batch, thresholds: Tensor) -> Found:
        """Find entities, and the relations that reach their label's threshold (n_labels,)."""
        raise NotImplementedError

    def relate(
        self, encoder: Encoder, documents: Documents, thresholds: Tensor
    ) -> list[tuple[int, int, int, float]]:
        """Return (head, tail, label, score) for the facts between whole entities."""
        raise NotImplementedError

    def inherit(self, weights: dict[str, Tensor], scheme: Scheme) -> None:
        """Take over a head trained under `scheme`. Labels and types are matched by name."""
        state = self.state_dict()
        renamed = dict.fromkeys(self.label_parameters, (scheme.labels, self.scheme.labels))
        for name in self.type_parameters:
            renamed[name] = (scheme.entity_types, self.scheme.entity_types)
        for name, tensor in weights.items():
            if name not in renamed:
                state[name] = tensor
                continue
            old, new = renamed[name]
            for row, label in enumerate(new):
                if label in old:
                    state[name][row] = tensor[old.index(label)]
        self.load_state_dict(state)

    def _lm_loss(
        self, encoder: Encoder, states: Tensor, ids: Tensor, pieces: Packing
    ) -> Tensor | float:
        if self.lm_weight and isinstance(encoder, GPTransformer):
            return self.lm_weight * encoder.lm_loss(states, ids, pieces)
        return 0.0

    def _is_symmetric(self, device: torch.device) -> Tensor:
        flags = [label in self.scheme.symmetric for label in self.scheme.labels]
        return torch.tensor(flags, device=device)


@dataclass(frozen=True)
class HeadSpec:
    """A head's class and settings, kept until its encoder and labels are known."""

    head_class: type[Head]
    settings: dict[str, Any]

    def build(self, encoder: Encoder, scheme: Scheme) -> Head:
        return self.head_class(encoder, scheme, **self.settings)


def encode(encoder: Encoder, batch: Batch) -> Tensor:
    """Return the states (n_pieces, width) of the batch's plain text."""
    return encoder(batch.ids, batch.pieces) if batch.states is None else batch.states


def own_transformer(encoder: Encoder, marking: str) -> GPTransformer:
    if isinstance(encoder, SharedEncoder):
        raise GptreError(
            f"The marking '{marking}' changes the encoder's input, so it cannot share a `tok2vec`. "
            "Remove that, or choose a marking such as 'pair_reader' or 'segment_average'."
        )
    return encoder
