"""A transformer with a head that finds entities and relations."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from .batch import Batch, Found, Gold, Scheme
from .precision import Precision, autocast
from .transformer import GPTransformer, TransformerConfig


class JointHead(nn.Module):
    """Turns a batch's states (n_pieces, width) into a loss or into predictions."""

    # Parameters whose first axis runs over the scheme's labels, or over its entity types.
    label_parameters: ClassVar[tuple[str, ...]] = ()
    type_parameters: ClassVar[tuple[str, ...]] = ()

    def __init__(self, config: TransformerConfig, scheme: Scheme) -> None:
        super().__init__()
        self.scheme = scheme
        self.lm_weight = 0.0

    def loss(self, states: Tensor, batch: Batch, gold: Gold) -> Tensor:
        """The loss summed over windows."""
        raise NotImplementedError

    def decode(self, states: Tensor, batch: Batch, thresholds: Tensor) -> Found:
        """Find the relations that score at least their label's threshold (n_labels,)."""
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


@dataclass(frozen=True)
class HeadSpec:
    """A head's class and settings, kept until its backbone and labels are known."""

    head_class: type[JointHead]
    settings: dict[str, Any]

    def build(self, config: TransformerConfig, scheme: Scheme) -> JointHead:
        return self.head_class(config, scheme, **self.settings)


class JointNetwork(nn.Module):
    def __init__(self, transformer: GPTransformer, spec: HeadSpec, scheme: Scheme) -> None:
        super().__init__()
        self.transformer = transformer
        self.spec = spec
        self.head = spec.build(transformer.config, scheme)

    @property
    def device(self) -> torch.device:
        return self.transformer.words.device

    def set_scheme(self, scheme: Scheme) -> None:
        """Change what the head predicts, keeping all it has learned that still applies."""
        old = self.head
        if (scheme.labels, scheme.entity_types) != (old.scheme.labels, old.scheme.entity_types):
            self.head = self.spec.build(self.transformer.config, scheme).to(self.device)
            self.head.inherit(old.state_dict(), old.scheme)
            self.head.train(self.training)
        self.head.scheme = scheme

    def loss(self, batch: Batch, gold: Gold, precision: Precision) -> Tensor:
        if not self.training:
            self.train()
        with autocast(precision, self.device):
            states = self.transformer(batch.ids, batch.pieces)
            loss = self.head.loss(states, batch, gold)
            if self.head.lm_weight:
                lm_loss = self.transformer.lm_loss(states, batch.ids, batch.pieces)
                loss = loss + self.head.lm_weight * lm_loss
        return loss

    def decode(self, batch: Batch, thresholds: Tensor, precision: Precision) -> Found:
        if self.training:
            self.eval()
        with torch.inference_mode(), autocast(precision, self.device):
            states = self.transformer(batch.ids, batch.pieces)
            return self.head.decode(states, batch, thresholds.to(self.device))
