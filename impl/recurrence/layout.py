"""What the kernels are given, and how a program finds its share. Tensors are (batch, length, heads, width)."""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..attention.matrices import Matrix, Strided, matrix, strided, wide


class Inputs(NamedTuple):
    """A call. Each key head serves `heads / key heads` neighbouring value heads."""

    q: Tensor  # (B, T, key heads, K)
    k: Tensor  # (B, T, key heads, K)
    v: Tensor  # (B, T, heads, V)
    log_decay: Tensor  # (B, T, heads): log α
    beta: Tensor | None  # (B, T, heads); None for linear attention
    state: Tensor | None  # (B, heads, K, V); None for zeros
    scale: float


class Sizes(NamedTuple):
    """The length, the value heads, and how many of those share a key head."""

    T: int
    heads: int
    group: int


def sizes_of(x: Inputs) -> Sizes:
    return Sizes(x.v.shape[1], x.v.shape[2], x.v.shape[2] // x.k.shape[2])


def fixed(x: Tensor) -> Strided:
    """As `strided`, with the width and the row stride as constants, which a model never changes.

    A thread then needs one address for all its rows of a tile. With a 64-bit address for each, registers run out.
    """
    X: Any = strided(x)
    return X._replace(row_stride=tl.constexpr(X.row_stride), width=tl.constexpr(X.width))


def by_head(*tensors: Tensor | None) -> list[Strided | None]:
    """Describe tensors that have a row, or a number, for each token of each head."""
    return [None if x is None else fixed(x.transpose(1, 2)) for x in tensors]


def transposed(state: Tensor | None) -> Strided | None:
    """Describe a state's transpose, Sᵀ, which is what the chunkwise kernels hold."""
    return None if state is None else strided(state.mT)


def empty_state(k: Tensor, v: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    return v.new_empty((v.shape[0], v.shape[2], k.shape[3], v.shape[3]), dtype=dtype)


def empty_states(x: Inputs, C: int) -> Tensor:
    """Room for one Sᵀ for each chunk, one below another, in the inputs' dtype."""
    B, T, heads, V = x.v.shape
    return x.v.new_empty(B, heads, triton.cdiv(T, C) * V, x.k.shape[3])


def grid(x: Inputs, tasks: int) -> tuple[int]:
    """That many programs for each value head of each sequence."""
    return (x.v.shape[0] * tasks * x.v.shape[2],)


@triton.jit
def locate(sizes: Sizes, tasks: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """This program's sequence, value head and task. Heads vary fastest, as they do in memory."""
    program = tl.program_id(0)
    return program // sizes.heads // tasks, program % sizes.heads, program // sizes.heads % tasks


@triton.jit
def value_rows(X: Strided, sizes: Sizes, b: tl.tensor, h: tl.tensor) -> Matrix:
    """Value head h's matrix, with a row for each token."""
    return matrix(X, b, h, 0, sizes.T)


@triton.jit
def key_rows(X: Strided, sizes: Sizes, b: tl.tensor, h: tl.tensor) -> Matrix:
    """The queries or keys that value head h uses."""
    return matrix(X, b, h // sizes.group, 0, sizes.T)


@triton.jit
def state_at(States: Strided, b: tl.tensor, h: tl.tensor, n: tl.tensor, V: tl.tensor) -> Matrix:
    """Chunk n's Sᵀ, which has V rows."""
    return matrix(States, b, h, wide(n) * V, V)


@triton.jit
def columns_from(X: Matrix, first: tl.tensor) -> Matrix:
    """X[:, first:]."""
    return Matrix(X.data + first * X.column_stride, X.height, X.width - first, X.row_stride, X.column_stride)
