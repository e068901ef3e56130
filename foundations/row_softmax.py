"""Softmax for rows that fit on the chip: in PyTorch, and as one kernel."""

import torch
import triton
import triton.language as tl


def unfused_softmax(x: torch.Tensor) -> torch.Tensor:
    m = x.amax(dim=1, keepdim=True)
    shifted = x - m
    e = shifted.exp()
    l = e.sum(dim=1, keepdim=True)
    return e / l


@triton.jit
def softmax_kernel(X: tl.tensor, Y: tl.tensor, N: tl.tensor, BLOCK: tl.constexpr) -> None:
    j = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * N + j
    x = tl.load(X + offsets, mask=j < N, other=-float("inf"))
    m = tl.max(x, axis=0)
    e = tl.exp(x - m)
    y = e / tl.sum(e, axis=0)
    tl.store(Y + offsets, y, mask=j < N)


def fused_softmax(x: torch.Tensor) -> torch.Tensor:
    """The softmax of each row of a float32 matrix that is stored row after row."""
    rows, N = x.shape
    y = torch.empty_like(x)
    softmax_kernel[(rows,)](x, y, N, BLOCK=triton.next_power_of_2(N))
    return y
