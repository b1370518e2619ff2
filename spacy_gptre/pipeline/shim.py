"""Wrap a torch network for Thinc, with torch's fused optimizer."""

from collections.abc import Callable
from typing import Any

import torch
from thinc.api import Optimizer, Shim

from ..nn.joint import JointNetwork
from ..nn.transformer import is_added


class NetworkShim(Shim):
    """Runs a network that the component attaches once its weights are loaded.

    Thinc's own Adam is three times slower, clips each tensor alone and decays biases.
    """

    def __init__(self, *, adapter_rank: int, backbone_rate: float) -> None:
        super().__init__(None)
        self.adapter_rank = adapter_rank
        self.backbone_rate = backbone_rate
        self.next_step_scale = 1.0
        self._n_windows = 0  # since the last step: losses are sums, divided once

    def attach(self, network: JointNetwork) -> None:
        self._model = network
        self._optimizer = None

    def __call__(self, inputs: tuple, is_train: bool) -> tuple[Any, Callable[..., Any]]:
        if not is_train:
            return self._model.decode(*inputs), lambda _: None
        if not self._n_windows:
            self._model.transformer.set_adapter(self.adapter_rank)
        loss = self._model.loss(*inputs)

        def backprop(n_windows: int) -> None:
            loss.backward()
            self._n_windows += n_windows

        return loss.detach(), backprop

    def finish_update(self, optimizer: Optimizer) -> None:
        """The optimizer's rate is that of the head and adapters; the backbone gets a share."""
        if not self._n_windows:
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
        scale = torch.tensor(float(self._n_windows), device=self._model.device)
        if optimizer.grad_clip:
            gradients = [each.grad for each in self._model.parameters() if each.grad is not None]
            scale = scale.maximum(torch.nn.utils.get_total_norm(gradients) / optimizer.grad_clip)
        adam.grad_scale = scale  # type: ignore[union-attr]
        adam.step()
        adam.zero_grad(set_to_none=False)  # fresh memory each step costs more in page faults
        self._model.train()  # drops the weights prepared for prediction
        self._n_windows, self.next_step_scale = 0, 1.0

    def _make_adam(self) -> torch.optim.AdamW:
        groups: dict[tuple[float, bool], list[torch.nn.Parameter]] = {}
        for name, parameter in self._model.named_parameters():
            if parameter.requires_grad:
                is_ours = name.startswith("head.") or is_added(name.removeprefix("transformer."))
                key = (1.0 if is_ours else self.backbone_rate, parameter.ndim > 1)
                groups.setdefault(key, []).append(parameter)
        return torch.optim.AdamW(
            [
                {"params": each, "rate": rate, "decay": decay}
                for (rate, decay), each in groups.items()
            ],
            fused=True,
        )
