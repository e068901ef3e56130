"""The check that opens every call on a process group: either all ranks go on, or all raise."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..impl.ring_attention.ring import naming_lost_ranks
from .registration import in_transform


@dataclass
class Call:
    """What one rank was asked to do."""

    settings: dict[str, object] = field(default_factory=dict)  # these must be the same on every rank
    length: int = 0  # of this rank's shard
    refusal: str | None = None  # what is wrong with its arguments
    lengths: list[int] = field(default_factory=list)  # of every rank's shard, once they have agreed


def rank_in(group: dist.ProcessGroup | None) -> int:
    if not dist.is_initialized():
        raise RuntimeError("there is no process group: start with torchrun, and call dist.init_process_group() first")
    if group is not None and not isinstance(group, dist.ProcessGroup):
        raise TypeError(f"group must be None or a ProcessGroup that this process belongs to, not {group!r}")
    return dist.get_rank(group)


def require_transport(x: Tensor, group: dist.ProcessGroup | None) -> None:
    """Refuse a tensor that the group cannot send."""
    backends = dist.get_backend_config(group)
    if f"{x.device.type}:" not in backends or (x.is_cuda and "cuda:gloo" in backends):
        raise ValueError(f"a group of {backends} cannot send tensors on {x.device}: use NCCL for GPUs, gloo for CPUs")


@contextmanager
def agreement(function: str, group: dist.ProcessGroup | None, *tensors: object) -> Iterator[Call]:
    """Check this rank's arguments and describe them in the body. On leaving it, the ranks compare their calls.

    `tensors` are the call's, still unchecked. They tell which GPU is this rank's.
    """
    rank, call = rank_in(group), Call({"the function called": function})
    gpu = next((x.device for x in tensors if isinstance(x, Tensor) and x.is_cuda), None)
    try:
        if in_transform():
            raise NotImplementedError(f"{function} cannot run under torch.func or vmap; use ordinary autograd")
        yield call
    except Exception as error:  # raising at once would leave the other ranks waiting
        _gather(Call(refusal=str(error)), rank, group, gpu)
        raise
    calls = _gather(call, rank, group, gpu)
    for other, theirs in enumerate(calls):
        if theirs.refusal is not None:
            raise ValueError(f"{function} was refused on rank {other}: {theirs.refusal}")
    for other, theirs in enumerate(calls):
        for name, first in calls[0].settings.items():
            if (found := theirs.settings[name]) != first:
                raise ValueError(f"the ranks must agree on {name}, but rank 0 has {first} and rank {other} has {found}")
    call.lengths = [theirs.length for theirs in calls]


def _gather(call: Call, rank: int, group: dist.ProcessGroup | None, gpu: torch.device | None) -> list[Call]:
    calls: list[Any] = [None] * dist.get_world_size(group)
    with (
        naming_lost_ranks(rank),
        nullcontext() if gpu is None else torch.cuda.device(gpu),  # NCCL sends objects from the current GPU
        torch.inference_mode(False),  # gloo's threads cannot fill an inference tensor
        torch._C._DisableFuncTorch(),  # nor can objects be read from a tensor that torch.func has wrapped
    ):
        dist.all_gather_object(calls, call, group)
    return calls
