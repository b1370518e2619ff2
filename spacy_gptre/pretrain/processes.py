"""The device of this process, and its place among those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as distributed
from torch import Tensor

from ..errors import GptreError


def choose_device(gpu_id: int) -> torch.device:
    if gpu_id < 0:
        return torch.device("cpu")
    if gpu_id >= torch.cuda.device_count():
        raise GptreError(
            f"There is no GPU {gpu_id}: torch sees {torch.cuda.device_count()}. "
            "Choose -1 for the CPU."
        )
    torch.cuda.set_device(gpu_id)
    return torch.device("cuda", gpu_id)


@dataclass(frozen=True)
class Processes:
    device: torch.device
    rank: int = 0
    count: int = 1

    def total(self, value: Tensor) -> float:
        if self.count > 1:
            distributed.all_reduce(value)
        return value.item()

    def wait(self) -> None:
        if self.count > 1:
            distributed.barrier()


@contextmanager
def join_processes(gpu_id: int) -> Iterator[Processes]:
    """On each machine, processes take the GPUs from `gpu_id` upwards."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(choose_device(gpu_id))
        return
    device = choose_device(gpu_id + int(os.environ["LOCAL_RANK"]) if gpu_id >= 0 else -1)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
