"""Cutting a sequence into the ranks' shards, and putting it together again."""

from typing import get_args

import torch
import torch.distributed as dist
from torch import Tensor

from ..impl.attention.checks import require_choice
from ..impl.ring_attention.layout import Layout, even_lengths, parts
from ..impl.ring_attention.ring import naming_lost_ranks
from .ring_agreement import agreement, rank_in, require_transport


def shard_sequence(x: Tensor, layout: Layout, *, dim: int = -2, group: dist.ProcessGroup | None = None) -> Tensor:
    """This rank's share of a whole sequence, as a differentiable copy. It needs no communication.

    Args:
        x: Any tensor with an entry for each token: queries, token ids, positions or labels.
        layout: `"contiguous"` gives each rank one stretch of tokens. `"zigzag"` gives it an early stretch and a late
            one, which balances causal attention. Either way the shards' lengths differ by one at most.
        dim: The axis of the tokens.
        group: The ranks to share among; all of them by default.
    """
    dim, rank = _checked_axis(x, layout, dim), rank_in(group)
    lengths = even_lengths(x.shape[dim], dist.get_world_size(group))
    return torch.cat([x.narrow(dim, part.start, len(part)) for part in parts(rank, lengths, layout)], dim)


def unshard_sequence(x: Tensor, layout: Layout, *, dim: int = -2, group: dist.ProcessGroup | None = None) -> Tensor:
    """The whole sequence, in order, on every rank. All ranks must call it, and no gradient flows through it.

    Args:
        x: This rank's shard, of any length.
        layout: As in `shard_sequence`.
        dim: The axis of the tokens.
        group: The ranks that hold the shards; all of them by default.
    """
    with agreement("unshard_sequence", group, x) as call:
        dim = _checked_axis(x, layout, dim)
        require_transport(x, group)
        shard = x.detach().movedim(dim, 0)
        call.length = len(shard)
        call.settings |= {"layout": layout, "dim": dim, "the other axes": tuple(shard.shape[1:])}
        call.settings |= {"the dtype": x.dtype, "the kind of device": x.device.type}
    with torch.inference_mode(False):  # gloo's threads cannot fill an inference tensor
        padded = shard.new_zeros((max(call.lengths), *shard.shape[1:]))
        padded[: len(shard)] = shard
        gathered = [torch.empty_like(padded) for _ in call.lengths]
        with naming_lost_ranks(rank_in(group)):
            dist.all_gather(gathered, padded, group)
    whole = shard.new_empty((sum(call.lengths), *shard.shape[1:]))
    for rank, theirs in enumerate(gathered):
        early, late = parts(rank, call.lengths, layout)
        whole[early.start : early.stop] = theirs[: len(early)]
        whole[late.start : late.stop] = theirs[len(early) : call.lengths[rank]]
    return whole.movedim(0, dim).contiguous()


def _checked_axis(x: Tensor, layout: Layout, dim: int) -> int:
    if not isinstance(x, Tensor):
        raise TypeError(f"x must be a torch.Tensor, not {type(x).__name__}")
    require_choice("layout", layout, get_args(Layout))
    if not isinstance(dim, int) or not -x.dim() <= dim < x.dim():
        raise ValueError(f"dim must be an axis of x, which has shape {tuple(x.shape)}, not {dim!r}")
    return dim % x.dim()
