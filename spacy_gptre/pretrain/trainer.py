"""One step of a language model's training, in any number of processes."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ..errors import GptreError
from ..nn.precision import Precision, autocast
from .language_model import LanguageModel
from .processes import Processes
from .settings import Training
from .windows import Windows


class Trainer:
    def __init__(
        self, model: LanguageModel, training: Training, precision: Precision, processes: Processes
    ) -> None:
        self.model = model.to(processes.device)
        self._training, self._precision, self._processes = training, precision, processes
        for module in model.modules():
            if isinstance(module, nn.Dropout):
                module.p = training.dropout
        self._parameters = [each for each in model.parameters() if each.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [each for each in self._parameters if each.ndim > 1]},
            {"params": [each for each in self._parameters if each.ndim < 2], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=training.betas, weight_decay=training.weight_decay, fused=True
        )
        self._shared = DistributedDataParallel(model) if processes.count > 1 else None

    def step(self, number: int, parts: Sequence[Windows], n_targets: int, rate: float) -> float:
        """Learn from this process's micro-batches. Return the mean loss over all processes."""
        processes, shared = self._processes, self._shared
        self.model.train()
        total = torch.zeros((), device=processes.device)
        for index, part in enumerate(parts):
            # Dropout depends on the place in the batch, not on the process or on its past.
            place = [self._training.seed, number, processes.rank * len(parts) + index]
            torch.manual_seed(int(np.random.SeedSequence(place).generate_state(1)[0]))
            with shared.no_sync() if shared and index < len(parts) - 1 else nullcontext():
                loss = self._loss(shared or self.model, part)
                (loss * processes.count / n_targets).backward()  # the processes' are averaged
            total += loss.detach()
        if not nn.utils.clip_grad_norm_(self._parameters, self._training.grad_clip).isfinite():
            raise GptreError(
                f"The gradients of step {number + 1} are not finite, so training stops. Start "
                "again with a lower training.learn_rate."
            )
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=False)  # fresh memory each step costs page faults
        return processes.total(total) / n_targets

    def measure(self, parts: Sequence[Windows], n_targets: int) -> float:
        """Return the mean loss over all processes, without dropout."""
        self.model.eval()
        total = torch.zeros((), device=self._processes.device)
        with torch.no_grad():
            for part in parts:
                total += self._loss(self.model, part)
        return self._processes.total(total) / n_targets

    def _loss(self, model: nn.Module, part: Windows) -> Tensor:
        device = self._processes.device
        with autocast(self._precision, device):
            return model(part.ids.to(device), part.lengths.to(device))
