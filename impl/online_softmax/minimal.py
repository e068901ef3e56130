"""Online softmax and its gradient, in one file that needs only torch and Triton. Copy it, and call `softmax`.

The letters are the paper's: a row has V inputs x and V outputs y, m is its running maximum and d its running sum.
"""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def forward_kernel(X: tl.tensor, Y: tl.tensor, V: tl.tensor, BLOCK: tl.constexpr) -> None:
    """Algorithm 3 for one row, a block of inputs at a time."""
    row = tl.program_id(0).to(tl.int64)  # row * V may not fit in 32 bits
    X, Y = X + row * V, Y + row * V

    m, d = float("-inf"), 0.0
    for start in range(0, V, BLOCK):
        j = start + tl.arange(0, BLOCK)
        x = tl.load(X + j, mask=j < V, other=float("-inf")).to(tl.float32)
        m_new = tl.maximum(m, tl.max(x))
        shift = tl.where(m_new == float("-inf"), 0.0, m_new)  # online_softmax.masked_inputs
        d = d * tl.exp(m - shift) + tl.sum(tl.exp(x - shift))
        m = m_new

    for start in range(0, V, BLOCK):
        j = start + tl.arange(0, BLOCK)
        x = tl.load(X + j, mask=j < V, other=float("-inf")).to(tl.float32)
        tl.store(Y + j, tl.exp(x - m) / d, mask=j < V)


@triton.jit
def backward_kernel(Y: tl.tensor, DY: tl.tensor, DX: tl.tensor, V: tl.tensor, BLOCK: tl.constexpr) -> None:
    """dx = y (dy - D) for one row, where D is the sum of y dy (online_softmax.gradient)."""
    row = tl.program_id(0).to(tl.int64)
    Y, DY, DX = Y + row * V, DY + row * V, DX + row * V

    D = 0.0
    for start in range(0, V, BLOCK):
        j = start + tl.arange(0, BLOCK)
        y = tl.load(Y + j, mask=j < V, other=0.0).to(tl.float32)
        dy = tl.load(DY + j, mask=j < V, other=0.0).to(tl.float32)
        D += tl.sum(y * dy)

    for start in range(0, V, BLOCK):
        j = start + tl.arange(0, BLOCK)
        y = tl.load(Y + j, mask=j < V, other=0.0).to(tl.float32)
        dy = tl.load(DY + j, mask=j < V, other=0.0).to(tl.float32)
        tl.store(DX + j, y * (dy - D), mask=j < V)


def forward(x: torch.Tensor, block: int = 2048) -> torch.Tensor:
    """y, by one program for each row."""
    x, V = x.contiguous(), x.shape[-1]
    y = torch.empty_like(x)
    forward_kernel[(x.numel() // V,)](x, y, V, BLOCK=block)
    return y


def backward(y: torch.Tensor, dy: torch.Tensor, block: int = 2048) -> torch.Tensor:
    """dx, from the y that `forward` returned."""
    dy, V = dy.contiguous(), y.shape[-1]
    dx = torch.empty_like(y)
    backward_kernel[(y.numel() // V,)](y, dy, dx, V, BLOCK=block)
    return dx


class Softmax(torch.autograd.Function):
    """Tells PyTorch which backward pass belongs to the forward pass."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        y = forward(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, dy: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled():
            raise NotImplementedError("this softmax has no second derivative, so create_graph must be False")
        (y,) = ctx.saved_tensors
        return backward(y, dy)


def softmax(x: torch.Tensor) -> torch.Tensor:
    """The softmax along the last axis of x. An input of -inf gets the probability 0."""
    if x.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise TypeError(f"x must be float32, float16 or bfloat16, not {x.dtype}")
    if x.ndim == 0 or x.numel() == 0 or x.shape[-1] > 2**30:
        raise ValueError(f"x must have at least one row, of 1 to 2**30 inputs, not the shape {tuple(x.shape)}")
    with torch.cuda.device(x.get_device()):  # Triton launches on the current GPU
        return Softmax.apply(x)
