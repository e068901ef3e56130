"""Algorithms 2 and 3 as printed: one program for each row, and every pass reads the row from memory again."""

import torch
import triton
import triton.language as tl

from ..launch import launch
from .normalizer import INF, absorb, denominator, exp


@triton.jit
def load_block(x_row: tl.tensor, stride: tl.tensor, j: tl.tensor, V: tl.tensor) -> tl.tensor:
    """Elements j of a row. Past its end stands -inf, which changes neither the maximum nor the sum."""
    return tl.load(x_row + j.to(tl.int64) * stride, mask=j < V, other=-INF).to(tl.float32)


@triton.jit
def safe_softmax_kernel(
    X: tl.tensor, Y: tl.tensor, V: tl.tensor, row_stride: tl.tensor, stride: tl.tensor, BLOCK: tl.constexpr
) -> None:
    """Algorithm 2: three loads and one store for each element."""
    row = tl.program_id(0).to(tl.int64)
    x_row, y_row = X + row * row_stride, Y + row * V
    m = -INF
    for start in range(0, tl.cast(V, tl.int64), BLOCK):
        x = load_block(x_row, stride, start + tl.arange(0, BLOCK), V)
        m = tl.maximum(m, tl.max(x, axis=0))
    d = 0.0
    for start in range(0, tl.cast(V, tl.int64), BLOCK):
        x = load_block(x_row, stride, start + tl.arange(0, BLOCK), V)
        d += tl.sum(exp(x - m), axis=0)
    for start in range(0, tl.cast(V, tl.int64), BLOCK):
        j = start + tl.arange(0, BLOCK)
        tl.store(y_row + j, exp(load_block(x_row, stride, j, V) - m) / d, mask=j < V)


@triton.jit
def online_softmax_kernel(
    X: tl.tensor, Y: tl.tensor, V: tl.tensor, row_stride: tl.tensor, stride: tl.tensor, BLOCK: tl.constexpr
) -> None:
    """Algorithm 3: two loads and one store for each element."""
    row = tl.program_id(0).to(tl.int64)
    x_row, y_row = X + row * row_stride, Y + row * V
    m, d = -INF, 0.0
    for start in range(0, tl.cast(V, tl.int64), BLOCK):
        m, d = absorb(m, d, load_block(x_row, stride, start + tl.arange(0, BLOCK), V))
    d = denominator(m, d)
    for start in range(0, tl.cast(V, tl.int64), BLOCK):
        j = start + tl.arange(0, BLOCK)
        tl.store(y_row + j, exp(load_block(x_row, stride, j, V) - m) / d, mask=j < V)


def safe_softmax(x: torch.Tensor, block: int | None = None) -> torch.Tensor:
    """The softmax of each row of a matrix, by Algorithm 2."""
    return _launch(safe_softmax_kernel, x, block)


def online_softmax(x: torch.Tensor, block: int | None = None) -> torch.Tensor:
    """The softmax of each row of a matrix, by Algorithm 3."""
    return _launch(online_softmax_kernel, x, block)


def _launch(kernel: triton.JITFunction, x: torch.Tensor, block: int | None) -> torch.Tensor:
    rows, V = x.shape
    y = x.new_empty(rows, V)
    launch(kernel, (rows,), x, y, V, *x.stride(), BLOCK=block or min(triton.next_power_of_2(V), 4096), num_warps=8)
    return y
