"""Scale, cap, bias, masks and dropout on a tile of scores.

`rows` and `columns` index queries and keys, and broadcast to the tile's shape: [Br, 1] and [1, Bc] for a tile of S,
or [1, Br] and [Bc, 1] for a tile of its transpose.
"""

import triton
import triton.language as tl
from triton.language.extra import libdevice

from .dropout import kept
from .matrices import Strided, wide
from .problem import Head, Problem

NEG_INF = tl.constexpr(float("-inf"))
LOG2E = tl.constexpr(1.4426950408889634)


@triton.jit
def prescaled(x: tl.tensor, problem: Problem) -> tl.tensor:
    """A tile of Q or K times the exact part of the scale."""
    return (x * problem.prescale).to(x.dtype)


@triton.jit
def capped(s: tl.tensor, problem: Problem) -> tl.tensor:
    """Under a soft cap c, a tile of Q Kᵀ becomes tanh(scale · Q Kᵀ / c), and c takes the place of the gain."""
    return s if problem.softcap is None else libdevice.tanh(s * problem.gain * (1.0 / problem.softcap))


@triton.jit
def gain_after_cap(problem: Problem) -> tl.tensor:
    return problem.gain if problem.softcap is None else problem.softcap


@triton.jit
def pending_gain(problem: Problem) -> tl.tensor:
    """The positive factor that `masked_scores` has yet to be multiplied by."""
    return gain_after_cap(problem) if problem.bias is None else tl.cast(1.0, tl.float32)


@triton.jit
def masked_scores(
    s: tl.tensor, problem: Problem, head: Head, rows: tl.tensor, columns: tl.tensor, edge: tl.tensor
) -> tl.tensor:
    """Cap a tile of Q Kᵀ, add the bias, and set hidden scores to -inf. `edge` may be False for an interior tile."""
    s = capped(s, problem)
    if problem.bias is not None:
        s = tl.fma(s, gain_after_cap(problem), load_entries(problem.bias, head, rows, columns).to(tl.float32))
    if problem.mask is not None and (problem.classified is None or edge):
        s = tl.where(load_entries(problem.mask, head, rows, columns), s, NEG_INF)
    if edge:
        visible = columns < head.S
        if problem.after is not None:
            visible = visible & (columns <= rows + diagonal(problem, head) + problem.after)
        if problem.before is not None:
            visible = visible & (columns >= rows + diagonal(problem, head) - problem.before)
        s = tl.where(visible, s, NEG_INF)
    return s


@triton.jit
def diagonal(problem: Problem, head: Head) -> tl.tensor:
    """Query i's own place among the keys is i + diagonal."""
    return problem.corner * (head.S - head.L)


@triton.jit
def clamp(index: tl.tensor, length: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(index, 0), length)


@triton.jit
def first_key_seen(problem: Problem, head: Head, i: tl.tensor) -> tl.tensor:
    """Query i sees the keys from this one up to `keys_seen`, as far as the causal mask and the window go."""
    return (
        tl.cast(0, tl.int32) if problem.before is None else clamp(i + diagonal(problem, head) - problem.before, head.S)
    )


@triton.jit
def keys_seen(problem: Problem, head: Head, i: tl.tensor) -> tl.tensor:
    return head.S if problem.after is None else clamp(i + diagonal(problem, head) + problem.after + 1, head.S)


@triton.jit
def first_query_seeing(problem: Problem, head: Head, j: tl.tensor) -> tl.tensor:
    """Key j is seen by the queries from this one up to `queries_seeing`."""
    return tl.cast(0, tl.int32) if problem.after is None else clamp(j - diagonal(problem, head) - problem.after, head.L)


@triton.jit
def queries_seeing(problem: Problem, head: Head, j: tl.tensor) -> tl.tensor:
    return head.L if problem.before is None else clamp(j - diagonal(problem, head) + problem.before + 1, head.L)


@triton.jit
def sink(problem: Problem, head: Head) -> tl.tensor:
    """This head's sink, a score with no value. No sink is one of -inf (flash_attention.sinks)."""
    return tl.cast(NEG_INF, tl.float32) if problem.sinks is None else tl.load(problem.sinks + head.h).to(tl.float32)


@triton.jit
def block_is_kept(problem: Problem, head: Head, i: tl.tensor, j: tl.tensor) -> tl.tensor:
    """Whether the block mask keeps the tile that starts at query i and key j (flash_attention.algorithm_5)."""
    if problem.block_mask is None:
        return tl.cast(1, tl.int1)
    else:
        return tl.load(entries(problem.block_mask, head, i // problem.block_rows, j // problem.block_columns)) != 0


@triton.jit
def dropout(x: tl.tensor, problem: Problem, head: Head, rows: tl.tensor, columns: tl.tensor) -> tl.tensor:
    """Zero the dropped entries of a tile; `survivors` scales the rest, after the sum (flash_attention.dropout)."""
    if problem.seed is not None:
        x = tl.where(kept(problem.seed, problem.dropout_p, head.b, head.h, rows, columns), x, 0.0)
    return x


@triton.jit
def survivors(x: tl.tensor, problem: Problem) -> tl.tensor:
    """Dropout's factor 1 / (1 - p)."""
    return x if problem.seed is None else x * problem.survivor_scale


@triton.jit
def finite(m: tl.tensor) -> tl.tensor:
    """A maximum that is safe to subtract: a row with no visible key yet must not give inf - inf."""
    return tl.where(m == NEG_INF, 0.0, m)


@triton.jit
def nonzero(l: tl.tensor) -> tl.tensor:
    """A sum that is safe to divide by: a row with no visible key gives 0 (flash_attention.masked_rows)."""
    return tl.where(l == 0.0, 1.0, l)


@triton.jit
def entries(X: Strided, head: Head, rows: tl.tensor, columns: tl.tensor) -> tl.tensor:
    """The addresses of X[b, h, rows, columns], for a tensor shaped like the scores."""
    start = X.data + wide(head.b) * X.batch_stride + wide(head.h) * X.head_stride
    return start + wide(rows) * X.row_stride + wide(columns) * X.column_stride


@triton.jit
def load_entries(X: Strided, head: Head, rows: tl.tensor, columns: tl.tensor) -> tl.tensor:
    return tl.load(entries(X, head, rows, columns), (rows < head.L) & (columns < head.S), other=0)
