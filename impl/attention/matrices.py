"""Tiles of a (batch, heads, rows, columns) tensor with any strides. Every offset is 64 bits wide."""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl


class Strided(NamedTuple):
    """A tensor as a kernel receives it. An axis of length 1 has stride 0, so it broadcasts."""

    data: Any
    batch_stride: int
    head_stride: int
    row_stride: int
    column_stride: int
    width: int


class Matrix(NamedTuple):
    """One head's matrix, inside a kernel."""

    data: tl.tensor
    height: tl.tensor
    width: tl.tensor
    row_stride: tl.tensor
    column_stride: tl.tensor


def strided(x: torch.Tensor | None) -> Strided | None:
    """Describe a (B, H, rows, columns) tensor to a kernel; a (B, H, rows) one is a single column."""
    if x is None:
        return None
    (B, H, rows, width), (batch, head, row, column) = (*x.shape, 1)[:4], (*x.stride(), 0)[:4]
    return Strided(x, batch * (B > 1), head * (H > 1), row * (rows > 1), column * (width > 1), width)


@triton.jit
def matrix(X: Strided, b: tl.tensor, h: tl.tensor, first_row: tl.tensor, height: tl.tensor) -> Matrix:
    """`height` rows of X[b, h], from `first_row` on."""
    start = wide(b) * X.batch_stride + wide(h) * X.head_stride + wide(first_row) * X.row_stride
    height, width = tl.cast(height, tl.int32), tl.cast(X.width, tl.int32)
    return Matrix(X.data + start, height, width, wide(X.row_stride), wide(X.column_stride))


@triton.jit
def wide(index: tl.tensor) -> tl.tensor:
    return tl.cast(index, tl.int64)


@triton.jit
def tile(
    X: Matrix, start: tl.tensor, ROWS: tl.constexpr, WIDTH: tl.constexpr, EDGE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The addresses of X[start : start + ROWS, :WIDTH], and which of them exist. Without EDGE, every row must."""
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)[None, :]
    offsets = wide(rows) * X.row_stride + wide(columns) * X.column_stride  # the same for every tile of a loop
    inside = columns < X.width
    if EDGE:
        inside = inside & (rows < X.height - start)
    return X.data + wide(start) * X.row_stride + offsets, inside


@triton.jit
def load_tile(
    X: Matrix, start: tl.tensor, ROWS: tl.constexpr, WIDTH: tl.constexpr, EDGE: tl.constexpr = True
) -> tl.tensor:
    """ROWS rows of X, from `start` on, padded with zeros to [ROWS, WIDTH]."""
    addresses, inside = tile(X, start, ROWS, WIDTH, EDGE)
    return tl.load(addresses, inside, other=0.0)


@triton.jit
def store_tile(X: Matrix, start: tl.tensor, x: tl.tensor) -> None:
    addresses, inside = tile(X, start, x.shape[0], x.shape[1], EDGE=True)
    tl.store(addresses, x, inside)


@triton.jit
def load_column(X: Matrix, rows: tl.tensor) -> tl.tensor:
    """One number for each row, such as its maximum; 0 past the last row."""
    return tl.load(X.data + wide(rows) * X.row_stride, rows < X.height, other=0.0)


@triton.jit
def store_column(X: Matrix, rows: tl.tensor, column: tl.tensor) -> None:
    tl.store(X.data + wide(rows) * X.row_stride, column, rows < X.height)


@triton.jit
def matmul(a: tl.tensor, b: tl.tensor, acc: tl.tensor = None) -> tl.tensor:
    """acc + a b, summed in fp32. The factors are in b's dtype.

    An fp32 factor is split into three bf16 parts, which together hold all of its 24 bits. The tensor cores then take
    the six largest of the nine products, which is as accurate as fp32 arithmetic, and several times as fast.
    """
    if acc is not None and b.dtype == tl.float32:
        # Adding each product to acc would be one chain of roundings along the whole sequence. A plain + would not
        # break the chain, because the compiler folds it back into the dot.
        return tl.fma(tl.dot(a, b, input_precision="bf16x6"), 1.0, acc)
    else:
        return tl.dot(a.to(b.dtype), b, acc, input_precision="bf16x6" if b.dtype == tl.float32 else "ieee")
