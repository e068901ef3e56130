"""Launch FlashAttention-3 on (B, H, L, d) tensors: fp16 or bf16, d = 64 or 128, each one `copyable`, scale > 0."""

from typing import Any, Literal

import torch
from torch import Tensor
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

from ..attention.problem import split_scale
from ..hardware import hardware
from ..launch import launch
from .backward import backward_kernel
from .forward import forward_kernel
from .rows import finish_kernel, prepare_kernel
from .schedule import deal

SWIZZLED = gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, rank=4)
PLAIN = {rank: gl.NVMMASharedLayout(swizzle_byte_width=0, element_bitwidth=32, rank=rank) for rank in (1, 2)}


def describe(x: Tensor, rows: int) -> TensorDescriptor:
    """Tell the copy engine how to move `rows` rows of one head of x. Rows past the end read as zeros."""
    shape, strides = x.shape, x.stride()
    if 1 in shape:  # such an axis may carry any stride, but the engine wants a multiple of 16 bytes
        strides = tuple(stride if size > 1 else 8 for size, stride in zip(shape, strides, strict=True))
    return descriptor(x, shape, strides, [1, 1, rows, shape[3]], SWIZZLED)


def descriptor(x: Tensor, shape: Any, strides: Any, block: list[int], layout: gl.NVMMASharedLayout) -> TensorDescriptor:
    """A TensorDescriptor, without its constructor's slow checks. The driver makes its own."""
    result = object.__new__(TensorDescriptor)
    result.base, result.shape, result.strides, result.block_shape, result.layout = x, shape, strides, block, layout
    return result


def forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float,
    causal: bool,
    *,
    reference: Literal["running", "frozen"] | None = None,
    ping_pong: bool = True,
) -> tuple[Tensor, Tensor]:
    """The output and the logsumexp. The options change the speed, and the results only by rounding.

    By default the reference is frozen in bf16. In fp16 it runs: there a weight overflows once its score is 11 above
    the reference, so ordinary inputs would often fail the guard and take a second sweep.
    """
    B, H, L, _ = q.shape
    _, key_heads, S, _ = k.shape
    reference = reference or ("frozen" if q.dtype == torch.bfloat16 else "running")
    o, lse = torch.empty_like(q), q.new_empty((B, H, L), dtype=torch.float32)
    programs, schedule = deal(B, H, -(-L // 128), causal, hardware(q.device).multiprocessors)
    prescale, _ = split_scale(scale, q.dtype)
    launch(
        forward_kernel, (programs,),
        describe(q, 128), describe(k, 128), describe(v, 128), describe(o, 64), lse,
        L, S, H // key_heads, int(causal), float(scale), prescale, *schedule, reference, ping_pong,
        num_warps=4, maxnreg=168,  # 65,536 registers over three warp groups
    )  # fmt: skip
    return o, lse


def backward(
    do: Tensor, q: Tensor, k: Tensor, v: Tensor, o: Tensor, lse: Tensor, scale: float, causal: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """dQ, dK and dV. The last bits of dQ may differ from run to run."""
    B, H, L, d = q.shape
    _, key_heads, S, _ = k.shape
    blocks = -(-L // 64)
    terms, sums = lse.new_empty(B * H * blocks * 2 * 64), lse.new_empty((B * H * blocks * d // 4, 256))
    launch(prepare_kernel, (B * H * blocks,), o, *o.stride()[:3], do, *do.stride()[:3], lse, terms, sums, H, L, d)

    dk, dv = torch.empty_like(k), torch.empty_like(v)
    programs, schedule = deal(B, key_heads, -(-S // 128), causal, hardware(q.device).multiprocessors)
    launch(
        backward_kernel, (programs,),
        describe(q, 64), describe(k, 128), describe(v, 128), describe(do, 64),
        descriptor(terms, terms.shape, (1,), [2 * 64], PLAIN[1]),
        descriptor(sums, sums.shape, (256, 1), [16, 256], PLAIN[2]),
        describe(dk, 64), describe(dv, 64),
        blocks, S, H // key_heads, int(causal), float(scale), *schedule,
        num_warps=4, maxnreg=128 if d == 64 else 168,  # four warp groups, or three
    )  # fmt: skip

    dq = torch.empty_like(q)
    launch(finish_kernel, (B * H * blocks,), sums, dq, *dq.stride()[:3], float(scale), H, L, d)
    return dq, dk, dv
