"""FlashAttention's forward pass as users run it: a program for each tile of queries, which sweeps the keys.

It departs from Algorithm 1 (`printed.py`) in loop order, late division, base 2 and one saved logsumexp.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from ..attention.logsumexp import save_logsumexp
from ..attention.matrices import Matrix, Strided, load_tile, matmul, store_tile, strided
from ..attention.options import Options, Result, empty_result
from ..attention.problem import Head, Problem, describe, grid, head_of, key_rows, locate, query_rows
from ..attention.scores import (
    LOG2E,
    NEG_INF,
    dropout,
    finite,
    masked_scores,
    nonzero,
    pending_gain,
    prescaled,
    sink,
    survivors,
)
from ..attention.tiles import Tiles, choose_tiles, launch_options
from ..attention.visits import Stretch, stretches, tile_visited, with_visits
from ..launch import launch
from .calls import PORTABLE


class State(NamedTuple):
    """What a tile of queries has gathered from the keys so far."""

    m: tl.tensor  # [Br], the largest score, before the gain
    l: tl.tensor  # [Br]
    acc: tl.tensor  # [Br, value width], the output before its division by ℓ


@triton.jit
def absorb_block(m: tl.tensor, l: tl.tensor, acc: tl.tensor, s: tl.tensor, gain: tl.tensor) -> tuple[tl.tensor, ...]:
    """Move the state to the new maximum, and weigh one block of scores (flash_attention.block_invariant)."""
    m_new = tl.maximum(m, tl.max(s, axis=1))  # [Br]
    shift = finite(m_new)
    # Subtract first, then multiply: the largest exponent is then exactly 0, however large the scores.
    p = tl.exp2((s - shift[:, None]) * (gain * LOG2E))  # [Br, Bc] (flash_attention.base_2)
    rescale = tl.exp2((m - shift) * (gain * LOG2E))
    return m_new, l * rescale + tl.sum(p, axis=1), acc * rescale[:, None], p


@triton.jit
def sweep_keys(
    state: State,
    q: tl.tensor,
    K: Matrix,
    V: Matrix,
    problem: Problem,
    head: Head,
    i: tl.tensor,
    stretch: Stretch,
    Bc: tl.constexpr,
    EDGE: tl.constexpr,
) -> State:
    """Fold a stretch of the keys into the state of the queries from i on."""
    m, l, acc = state
    rows = i + tl.arange(0, q.shape[0])
    if stretch.start < stretch.stop:  # if the loop could run no times, NVIDIA's assembler would serialise its products
        for t in range(stretch.start, stretch.stop):
            j = tile_visited(stretch, t, problem) * Bc
            columns = j + tl.arange(0, Bc)
            s = matmul(q, load_tile(K, j, Bc, q.shape[1], EDGE).T)  # [Br, Bc]
            s = masked_scores(s, problem, head, rows[:, None], columns[None, :], EDGE)
            m, l, acc, p = absorb_block(m, l, acc, s, pending_gain(problem))
            p = dropout(p, problem, head, rows[:, None], columns[None, :])
            acc = matmul(p, load_tile(V, j, Bc, acc.shape[1], EDGE), acc)
    return State(m, l, acc)


@triton.jit
def forward_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    O: Strided,
    LSE: Strided,
    Residual: Strided,
    problem: Problem,
    Br: tl.constexpr,
    Bc: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """FlashAttention-2's Algorithm 1, for one tile of queries of one head."""
    Tr = tl.cdiv(problem.L, Br)
    b, h, tile = locate(problem.heads, Tr)
    head = head_of(problem, b, h)
    i = (Tr - 1 - tile) * Br  # last tile first: under a causal mask it has the most to do
    if i >= head.L:  # a packed sequence shorter than the longest
        return
    q = prescaled(load_tile(query_rows(Q, head), i, Br, WIDTH), problem)
    keys, values = key_rows(K, problem, head), key_rows(V, problem, head)

    m, l = tl.full([Br], NEG_INF, tl.float32), tl.zeros([Br], tl.float32)
    if problem.sinks is not None:  # a first key with no value
        m, l = tl.maximum(m, sink(problem, head) / pending_gain(problem)), l + 1.0
    state = State(m, l, tl.zeros([Br, VALUE_WIDTH], tl.float32))
    interior, edge = stretches(problem, head, i, Br, Bc)
    state = sweep_keys(state, q, keys, values, problem, head, i, interior, Bc, EDGE=False)
    m, l, acc = sweep_keys(state, q, keys, values, problem, head, i, edge, Bc, EDGE=True)

    o = acc * (1.0 / nonzero(l))[:, None]  # flash_attention.late_division
    store_tile(query_rows(O, head), i, survivors(o, problem))
    save_logsumexp(LSE, Residual, head, i + tl.arange(0, Br), m * pending_gain(problem), l)


def forward(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, options: Options, tiles: Tiles | None = None) -> Result:
    """Attention from q, (B, H, L, E), to k, (B, H / group, S, E), and v, (B, H / group, S, Ev)."""
    PORTABLE.require(options)
    result, problem = empty_result(q, v, options), describe(q, k, options)
    sizes = launch_options(tiles or choose_tiles("forward", q, v, options), q, v, options)
    problem = with_visits(q, problem, options, sizes["Br"], sizes["Bc"])
    programs = grid(q, options, problem.L, sizes["Br"])
    launch(forward_kernel, programs, *map(strided, (q, k, v, *result)), problem, **sizes)
    return result
