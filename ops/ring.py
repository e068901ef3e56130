"""Attention over a sequence that is spread across the ranks of a process group."""

from typing import Any, get_args

import torch
import torch.distributed as dist
from torch import Tensor

from ..impl.attention.checks import require_choice
from ..impl.attention.options import Result
from ..impl.ring_attention.layout import Layout
from ..impl.ring_attention.ring import Ring
from .attention_inputs import prepare, unfold
from .attention_operator import attend, differentiate
from .devices import device_of
from .registration import refuse_double_backward, refuse_forward_mode
from .ring_agreement import agreement, rank_in, require_transport


def ring_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    is_causal: bool = False,
    layout: Layout | None = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    group: dist.ProcessGroup | None = None,
) -> Tensor:
    """This rank's shard of attention over a whole sequence, of which every rank passes in its own shard.

    Every rank of the group must make the call, and later run its backward pass. Only the lengths may differ between
    ranks, and a length may be 0. Any other difference, or a bad argument on one rank, raises on all of them.

    Args:
        query: This rank's queries, (..., H, L, E), as in `flash_attention`.
        key: This rank's keys, (..., H, S, E).
        value: This rank's values, (..., H, S, Ev).
        is_causal: A token sees the tokens up to its own place in the whole sequence. It needs `layout`, and L = S.
        layout: Which tokens the ranks hold, as in `shard_sequence`. With `"contiguous"` the shards follow each other.
            With `"zigzag"` the first L // 2 tokens of each shard come first, and then the rest in the reverse order of
            the ranks; this gives all ranks the same causal work.
        scale: Multiplies the scores; 1/√E by default.
        enable_gqa: Allow fewer key and value heads. Only those are sent.
        group: The ranks of the ring; all of them by default. It needs NCCL for GPU tensors, and gloo for CPU tensors.

    Returns:
        The output for this rank's queries, (..., H, L, Ev).
    """
    run = torch.compiler.disable(_ring_attention) if torch.compiler.is_compiling() else _ring_attention
    output: Tensor = run(query, key, value, is_causal, layout, scale, enable_gqa, group)
    return output


def _ring_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    is_causal: bool,
    layout: Layout | None,
    scale: float | None,
    enable_gqa: bool,
    group: dist.ProcessGroup | None,
) -> Tensor:
    with agreement("ring_attention", group, query, key, value) as call:
        q, k, v, options, leading = prepare(query, key, value, enable_gqa, is_causal=is_causal, scale=scale)
        require_transport(q, group)
        if is_causal or layout is not None:  # no default: a wrong guess would give a wrong mask, and no error
            require_choice("layout", layout, get_args(Layout))  # type: ignore[arg-type]
        if is_causal and q.shape[2] != k.shape[2]:
            raise ValueError(f"is_causal=True needs as many keys as queries, {q.shape[2]}, not {k.shape[2]}")
        call.length = k.shape[2]
        for name, x in (("query", query), ("key", key), ("value", value)):
            call.settings[f"{name}'s shape"] = f"({', '.join(map(str, (*x.shape[:-2], 'length', x.shape[-1])))})"
        call.settings |= {
            "the dtype": q.dtype,
            "the kind of device": q.device.type,
            "is_causal": is_causal,
            "layout": layout,
            "scale": options.scale,
            "whether gradients are needed": torch.is_grad_enabled() and any(x.requires_grad for x in (q, k, v)),
        }
    ring = Ring(rank_in(group), call.lengths, group)
    return unfold(_RingAttention.apply(q, k, v, options.scale, layout if is_causal else None, ring), leading)


class _RingAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, scale: float, causal: Layout | None, ring: Ring) -> Tensor:
        from ..impl.ring_attention import passes

        with device_of(q):
            o, logsumexp, _ = passes.forward(q, k, v, scale, causal, ring, attend)
        ctx.save_for_backward(q, k, v, o, logsumexp)
        ctx.settings = scale, causal, ring
        return o

    @staticmethod
    def backward(ctx: Any, do: Tensor) -> tuple[Tensor | None, ...]:
        return *_RingGradients.apply(do, *ctx.saved_tensors, ctx.settings), None, None, None

    jvp = staticmethod(refuse_forward_mode)


class _RingGradients(torch.autograd.Function):
    """`once_differentiable` would not do: where dO needs no gradient, it passes the results off as constants."""

    @staticmethod
    def forward(ctx: Any, do: Tensor, q: Tensor, k: Tensor, v: Tensor, o: Tensor, lse: Tensor, settings: Any) -> Any:
        from ..impl.ring_attention import passes

        scale, causal, ring = settings
        with device_of(q):
            return passes.backward(do, q, k, v, Result(o, lse), scale, causal, ring, differentiate)

    backward = staticmethod(refuse_double_backward)
    jvp = staticmethod(refuse_forward_mode)
