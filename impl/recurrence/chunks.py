"""The first kernel: all that a chunk needs and that does not depend on the state. Every chunk is done at once."""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

from ..attention.matrices import Strided, load_column, load_tile, matmul, wide
from ..gated_delta_rule.inverse import unit_lower_inverse
from ..launch import launch
from .layout import Inputs, Sizes, by_head, grid, key_rows, locate, sizes_of, value_rows
from .tiles import Plan, launch_options


class Chunks(NamedTuple):
    """Contiguous arrays with an entry, or a row of C, for each token. The last chunk is padded: α = 1, the rest 0."""

    gamma: Any  # γ: the decay from the chunk's start to this token, with its own α
    rho: Any  # ρ: the decay from this token to the chunk's end, without its own α
    P: Any  # scale · Q Kᵀ ⊙ Γ
    Xbeta: Any = None  # for the delta rule: X β, where X = (I + strict(β Γ ⊙ K Kᵀ))⁻¹
    X: Any = None  # for its backward pass
    beta: Any = None  # likewise


@triton.jit
def first_slot(sizes: Sizes, b: tl.tensor, h: tl.tensor, n: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """Where chunk n of this head starts in the arrays of `Chunks`."""
    return ((wide(b) * sizes.heads + h) * tl.cdiv(sizes.T, C) + n) * C


@triton.jit
def vector(Array: tl.tensor, slot: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """The addresses of a chunk's C numbers."""
    return Array + slot + tl.arange(0, C)


@triton.jit
def load_row(Array: tl.tensor, slot: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """A chunk's C numbers, as a row: it scales the columns of a transposed tile."""
    return tl.load(vector(Array, slot, C))[None, :]


@triton.jit
def square(Array: tl.tensor, slot: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """The addresses of a chunk's C × C matrix."""
    return Array + slot * C + (tl.arange(0, C)[:, None] * C + tl.arange(0, C)[None, :])


@triton.jit
def decay_mask(log_alpha: tl.tensor) -> tl.tensor:
    """Γ[i, j] = α[j + 1] ⋯ α[i], and 0 above the diagonal (linear_attention.segment_sums).

    Each column has its own running sum. Differences of one running sum would cancel after a strong decay, and would be
    NaN after a decay of 0.
    """
    i, j = tl.arange(0, log_alpha.shape[0])[:, None], tl.arange(0, log_alpha.shape[0])[None, :]
    return tl.where(i >= j, tl.exp(tl.cumsum(tl.where(i > j, log_alpha[:, None], 0.0), axis=0)), 0.0)


@triton.jit
def prepare_kernel(
    Q: Strided,
    K: Strided,
    LogDecay: Strided,
    Beta: Strided,
    chunks: Chunks,
    sizes: Sizes,
    scale: tl.tensor,
    C: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    """One program for each chunk of each head."""
    b, h, n = locate(sizes, tl.cdiv(sizes.T, C))
    slot, tokens = first_slot(sizes, b, h, n, C), n * C + tl.arange(0, C)
    i, j = tl.arange(0, C)[:, None], tl.arange(0, C)[None, :]
    log_alpha = load_column(value_rows(LogDecay, sizes, b, h), tokens).to(tl.float32)  # [C]
    q = load_tile(key_rows(Q, sizes, b, h), n * C, C, BK)
    k = load_tile(key_rows(K, sizes, b, h), n * C, C, BK)

    tl.store(vector(chunks.gamma, slot, C), tl.exp(tl.cumsum(log_alpha, axis=0)))
    Gamma = decay_mask(log_alpha)  # [C, C]
    tl.store(vector(chunks.rho, slot, C), tl.sum(tl.where(i == C - 1, Gamma, 0.0), axis=0))  # its last row
    tl.store(square(chunks.P, slot, C), scale * matmul(q, k.T) * Gamma)
    if Beta is not None:
        beta = load_column(value_rows(Beta, sizes, b, h), tokens).to(tl.float32)
        A = tl.where(i > j, matmul(k, k.T) * Gamma * beta[:, None], 0.0)
        if k.dtype != tl.float32:
            A = A.to(tl.float16)  # its entries are near 1 at most, and fp16 has three more bits than bf16
        X = unit_lower_inverse(A)
        tl.store(square(chunks.Xbeta, slot, C), X * beta[None, :])
        if chunks.X is not None:
            tl.store(square(chunks.X, slot, C), X)
            tl.store(vector(chunks.beta, slot, C), beta)


def prepare(x: Inputs, plan: Plan, *, for_backward: bool = False) -> Chunks:
    B, T, heads, _ = x.v.shape
    count = triton.cdiv(T, plan.C)

    def vectors() -> torch.Tensor:
        return x.v.new_empty((B, heads, count, plan.C), dtype=torch.float32)

    def squares() -> torch.Tensor:
        return x.v.new_empty((B, heads, count, plan.C, plan.C))

    chunks = Chunks(vectors(), vectors(), squares(), None if x.beta is None else squares())
    if for_backward and x.beta is not None:
        chunks = chunks._replace(X=squares(), beta=vectors())
    arguments = *by_head(x.q, x.k, x.log_decay, x.beta), chunks, sizes_of(x), x.scale
    launch(prepare_kernel, grid(x, count), *arguments, **launch_options(plan, plan.prepare, x))
    return chunks
