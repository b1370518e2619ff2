"""Wrap a torch network for Thinc, with torch's fused optimizer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch
from thinc.api import Optimizer, Shim

from ..nn.batch import Batch, Entities, Gold
from ..nn.documents import Documents, Facts
from ..nn.network import Network
from ..nn.precision import Precision
from ..nn.transformer import GPTransformer, is_added

Pretrained = Literal["all", "embeddings", "none"]


@dataclass(frozen=True)
class Tuning:
    """How the backbone trains. The architectures explain each setting."""

    adapter_rank: int
    backbone_rate: float
    head_rate: float
    pretrained: Pretrained
    n_layers: int | None = None

    def prepare(self, transformer: GPTransformer) -> None:
        transformer.set_adapter(self.adapter_rank)
        for name, parameter in transformer.named_parameters():
            if self.adapter_rank:
                parameter.requires_grad_(is_added(name))
            else:
                # Word embeddings are a third of the weights, and few rows see a gradient.
                wanted = name != "words" or self.pretrained == "none"
                parameter.requires_grad_(wanted and self.backbone_rate > 0)


class NetworkShim(Shim):
    """Runs a network that the component attaches once its weights are loaded.

    Thinc's own Adam is three times slower, clips each tensor alone and decays biases.
    """

    def __init__(self, tuning: Tuning) -> None:
        super().__init__(None)
        self.tuning = tuning
        self.next_step_scale = 1.0
        self._n_texts = 0  # since the last step: losses are sums, divided once

    def attach(self, network: Network) -> None:
        self._model = network
        self._optimizer = None

    def __call__(self, inputs: tuple, is_train: bool) -> tuple[Any, Callable[..., Any]]:
        """The network computes its own loss and gradients, so the callback has nothing to do."""
        return (self._learn if is_train else self._predict)(*inputs), lambda _: None

    def _predict(self, batch: Batch | Documents, entities: Entities | None, *settings: Any) -> Any:
        if isinstance(batch, Documents):
            return self._model.relate(batch, *settings)
        if entities is None:
            return self._model.extract(batch, *settings)
        return self._model.classify(batch, entities, *settings)

    def _learn(self, batch: Batch | Documents, gold: Gold | Facts, precision: Precision) -> float:
        if not self._n_texts and isinstance(self._model.encoder, GPTransformer):
            self.tuning.prepare(self._model.encoder)
        self._n_texts += batch.n_texts
        return self._model.learn(batch, gold, precision)

    def finish_update(self, optimizer: Optimizer) -> None:
        if not self._n_texts:
            return
        adam = self._optimizer = self._optimizer or self._make_adam()
        for group in adam.param_groups:
            group.update(
                lr=optimizer.learn_rate * self.next_step_scale * group["rate"],
                betas=(optimizer.b1, optimizer.b2),
                eps=optimizer.eps,
                weight_decay=optimizer.L2 * group["decay"],
            )
        # The fused step divides gradients by `grad_scale`, which saves a pass over all of them.
        scale = torch.tensor(float(self._n_texts), device=self._model.device)
        gradients = [each.grad for each in self._model.parameters() if each.grad is not None]
        if optimizer.grad_clip and gradients:
            scale = scale.maximum(torch.nn.utils.get_total_norm(gradients) / optimizer.grad_clip)
        adam.grad_scale = scale  # type: ignore[union-attr]
        adam.step()
        adam.zero_grad(set_to_none=False)  # fresh memory each step costs more in page faults
        self._model.train()  # drops the weights prepared for prediction
        self._n_texts, self.next_step_scale = 0, 1.0

    def _make_adam(self) -> torch.optim.AdamW:
        groups: dict[tuple[float, bool], list[torch.nn.Parameter]] = {}
        for name, parameter in self._model.named_parameters():
            if parameter.requires_grad:
                is_ours = name.startswith("head.") or is_added(name.removeprefix("encoder."))
                rate = self.tuning.head_rate if is_ours else self.tuning.backbone_rate
                groups.setdefault((rate, parameter.ndim > 1), []).append(parameter)
        return torch.optim.AdamW(
            [
                {"params": each, "rate": rate, "decay": decay}
                for (rate, decay), each in groups.items()
            ],
            fused=True,
        )
