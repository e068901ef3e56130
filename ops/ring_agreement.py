"""The check that opens every call on a process group: either all ranks go on, or all raise."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..impl.ring_attention.ring import naming_lost_ranks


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
def agreement(function: str, group: dist.ProcessGroup | None) -> Iterator[Call]:
    """Check this rank's arguments and describe them in the body. On leaving it, the ranks compare their calls."""
    rank, call = rank_in(group), Call({"the function called": function})
    try:
        yield call
    except Exception as error:  # raising at once would leave the other ranks waiting
        _gather(Call(refusal=str(error)), rank, group)
        raise
    calls = _gather(call, rank, group)
    for other, theirs in enumerate(calls):
        if theirs.refusal is not None:
            raise ValueError(f"{function} was refused on rank {other}: {theirs.refusal}")
    for other, theirs in enumerate(calls):
        for name, first in calls[0].settings.items():
            if (found := theirs.settings[name]) != first:
                raise ValueError(f"the ranks must agree on {name}, but rank 0 has {first} and rank {other} has {found}")
    call.lengths = [theirs.length for theirs in calls]


def _gather(call: Call, rank: int, group: dist.ProcessGroup | None) -> list[Call]:
    calls: list[Any] = [None] * dist.get_world_size(group)
    with naming_lost_ranks(rank), torch.inference_mode(False):  # gloo's threads cannot fill an inference tensor
        dist.all_gather_object(calls, call, group)
    return calls
