"""FlashAttention's backward pass (Algorithm 4), which recomputes each tile of P from the saved logsumexp.

Algorithm 4 adds to dQ from every block of keys. Programs that run side by side would need atomic additions for that,
so the work is split: one kernel owns a tile of queries and sums its dQ, and another owns a tile of keys and sums its
dK and dV. Each recomputes P, and every sum has a fixed order.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from ..attention.matrices import Strided, load_column, load_tile, matmul, store_column, store_tile, strided
from ..attention.options import Options, Result, empty_like
from ..attention.problem import Head, Problem, describe, grid, head_of, key_rows, locate, query_rows
from ..attention.scores import (
    LOG2E,
    capped,
    dropout,
    entries,
    finite,
    gain_after_cap,
    masked_scores,
    prescaled,
    survivors,
)
from ..attention.tiles import Tiles, choose_tiles, launch_options
from ..attention.visits import Stretch, listed, query_tiles, stretches, tile_visited, with_visits
from ..launch import launch
from .calls import BACKWARD


class Saved(NamedTuple):
    """What both kernels read."""

    Q: Strided | None
    K: Strided | None
    V: Strided | None
    dO: Strided | None
    LSE: Strided | None
    Residual: Strided | None
    D: Strided | None  # the dQ kernel writes it first
    end: None = None  # see Problem.end


class Queries(NamedTuple):
    """The part of `Saved` that the dQ kernel keeps on chip."""

    q: tl.tensor
    do: tl.tensor
    logsumexp: tl.tensor
    residual: tl.tensor
    D: tl.tensor


class Gradients(NamedTuple):
    dq: torch.Tensor
    dk: torch.Tensor
    dv: torch.Tensor


@triton.jit
def load_logsumexp(saved: Saved, head: Head, rows: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    logsumexp = finite(load_column(query_rows(saved.LSE, head), rows))
    if saved.Residual is None:
        return logsumexp, tl.zeros_like(logsumexp)
    else:
        return logsumexp, load_column(query_rows(saved.Residual, head), rows)


@triton.jit
def probabilities(s: tl.tensor, logsumexp: tl.tensor, residual: tl.tensor, problem: Problem) -> tl.tensor:
    """P = exp(S - logsumexp), for a tile of masked scores (flash_attention.logsumexp)."""
    if problem.bias is None:
        return tl.exp2(s * (gain_after_cap(problem) * LOG2E) - logsumexp * LOG2E)
    else:  # a bias can be as low as -3.4e38, which must cancel before anything multiplies it
        return tl.exp2((s - logsumexp - residual) * LOG2E)


@triton.jit
def score_gradient(
    p: tl.tensor, dp: tl.tensor, D: tl.tensor, problem: Problem, head: Head, rows: tl.tensor, columns: tl.tensor
) -> tl.tensor:
    """dS = P ∘ (dP - D), where dP has passed back through dropout (flash_attention.gradient_s)."""
    return p * (survivors(dropout(dp, problem, head, rows, columns), problem) - D)


@triton.jit
def through_cap(ds: tl.tensor, qk: tl.tensor, problem: Problem) -> tl.tensor:
    """The gradient of the scores before a soft cap, whose slope is 1 - tanh² (flash_attention.soft_cap)."""
    if problem.softcap is not None:
        t = capped(qk, problem)
        ds *= 1.0 - t * t
    return ds


@triton.jit
def sweep_for_dq(
    dq: tl.tensor,
    queries: Queries,
    saved: Saved,
    dBias: Strided,
    problem: Problem,
    head: Head,
    i: tl.tensor,
    stretch: Stretch,
    Bc: tl.constexpr,
    EDGE: tl.constexpr,
) -> tl.tensor:
    """dQ += dS K, over a stretch of the keys (flash_attention.gradient_q)."""
    q, do, logsumexp, residual, D = queries
    rows = (i + tl.arange(0, q.shape[0]))[:, None]
    if stretch.start < stretch.stop:  # for the assembler's sake, as in forward.sweep_keys
        for t in range(stretch.start, stretch.stop):
            j = tile_visited(stretch, t, problem) * Bc
            columns = j + tl.arange(0, Bc)
            k = load_tile(key_rows(saved.K, problem, head), j, Bc, q.shape[1], EDGE)
            v = load_tile(key_rows(saved.V, problem, head), j, Bc, do.shape[1], EDGE)
            qk = matmul(q, k.T)  # [Br, Bc]
            s = masked_scores(qk, problem, head, rows, columns[None, :], EDGE)
            p = probabilities(s, logsumexp[:, None], residual[:, None], problem)
            ds = score_gradient(p, matmul(do, v.T), D[:, None], problem, head, rows, columns[None, :])
            dq = matmul(through_cap(ds, qk, problem), k, dq)
            if dBias is not None:  # many scores share one entry of a broadcast bias
                inside = (rows < head.L) & (columns[None, :] < head.S)
                tl.atomic_add(entries(dBias, head, rows, columns[None, :]), ds, inside, sem="relaxed")
    return dq


@triton.jit
def dq_kernel(
    saved: Saved,
    O: Strided,
    dLSE: Strided,
    dQ: Strided,
    dBias: Strided,
    problem: Problem,
    Br: tl.constexpr,
    Bc: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """D and dQ for one tile of queries of one head."""
    Tr = tl.cdiv(problem.L, Br)
    b, h, tile = locate(problem.heads, Tr)
    head = head_of(problem, b, h)
    i = (Tr - 1 - tile) * Br
    if i >= head.L:
        return
    rows = i + tl.arange(0, Br)
    q = prescaled(load_tile(query_rows(saved.Q, head), i, Br, WIDTH), problem)
    do = load_tile(query_rows(saved.dO, head), i, Br, VALUE_WIDTH)
    o = load_tile(query_rows(O, head), i, Br, VALUE_WIDTH)
    D = tl.sum(do.to(tl.float32) * o.to(tl.float32), axis=1)  # flash_attention.row_term
    if dLSE is not None:  # the logsumexp's own gradient adds P ∘ dLSE to dS
        D -= load_column(query_rows(dLSE, head), rows)
    store_column(query_rows(saved.D, head), rows, D)

    logsumexp, residual = load_logsumexp(saved, head, rows)
    queries = Queries(q, do, logsumexp, residual, D)
    interior, edge = stretches(problem, head, i, Br, Bc)
    dq = tl.zeros([Br, WIDTH], tl.float32)
    dq = sweep_for_dq(dq, queries, saved, dBias, problem, head, i, interior, Bc, EDGE=False)
    dq = sweep_for_dq(dq, queries, saved, dBias, problem, head, i, edge, Bc, EDGE=True)
    store_tile(query_rows(dQ, head), i, dq * (problem.prescale * problem.gain))


@triton.jit
def sweep_for_dkdv(
    dk: tl.tensor,
    dv: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    saved: Saved,
    problem: Problem,
    head: Head,
    j: tl.tensor,
    stretch: Stretch,
    Br: tl.constexpr,
    EDGE: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """dV += Pᵀ dO and dK += dSᵀ Q, over one head's queries (flash_attention.gradient_v, flash_attention.gradient_k).

    Tiles are transposed, [Bc, Br], as both products want them. Rows past the last query have dO = 0 and add nothing.
    If EDGE is None, one loop takes both kinds of tile, and the stretch's gap marks the interior ones.
    """
    columns = (j + tl.arange(0, k.shape[0]))[:, None]
    if stretch.start < stretch.stop:  # for the assembler's sake, as in forward.sweep_keys
        for t in range(stretch.start, stretch.stop):
            i = (t if EDGE is None else tile_visited(stretch, t, problem)) * Br
            rows = i + tl.arange(0, Br)
            q = load_tile(query_rows(saved.Q, head), i, Br, k.shape[1])
            do = load_tile(query_rows(saved.dO, head), i, Br, v.shape[1])
            logsumexp, residual = load_logsumexp(saved, head, rows)
            D = load_column(query_rows(saved.D, head), rows)
            edge = (t < stretch.gap_start) | (t >= stretch.gap_start + stretch.gap) if EDGE is None else EDGE
            kq = matmul(k, q.T)
            s = masked_scores(kq, problem, head, rows[None, :], columns, edge)
            dp = matmul(v, do.T)
            p = probabilities(s, logsumexp[None, :], residual[None, :], problem)
            dv = matmul(dropout(p, problem, head, rows[None, :], columns), do, dv)
            ds = score_gradient(p, dp, D[None, :], problem, head, rows[None, :], columns)
            dk = matmul(through_cap(ds, kq, problem), q, dk)
    return dk, dv


@triton.jit
def dkdv_kernel(
    saved: Saved,
    dK: Strided,
    dV: Strided,
    problem: Problem,
    Br: tl.constexpr,
    Bc: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """dK and dV for one tile of keys, summed over the query heads that share it (flash_attention.grouped_heads)."""
    b, key_head, tile = locate(problem.heads // problem.group, tl.cdiv(problem.S, Bc))
    first = head_of(problem, b, key_head * problem.group)
    j = tile * Bc
    if j >= first.S:
        return
    k = prescaled(load_tile(key_rows(saved.K, problem, first), j, Bc, WIDTH), problem)
    v = load_tile(key_rows(saved.V, problem, first), j, Bc, VALUE_WIDTH)

    dk, dv = tl.zeros([Bc, WIDTH], tl.float32), tl.zeros([Bc, VALUE_WIDTH], tl.float32)
    for member in range(problem.group):
        head = head_of(problem, b, first.h + member)
        if problem.visits is not None:
            interior, edge = listed(problem.visits, head, tile)
            dk, dv = sweep_for_dkdv(dk, dv, k, v, saved, problem, head, j, interior, Br, EDGE=False)
            dk, dv = sweep_for_dkdv(dk, dv, k, v, saved, problem, head, j, edge, Br, EDGE=True)
        else:
            start, low, high, end = query_tiles(problem, head, j, Br, Bc)
            EDGE: tl.constexpr = False if problem.before is None and problem.after is None else None
            dk, dv = sweep_for_dkdv(
                dk, dv, k, v, saved, problem, head, j, Stretch(start, end, low, high - low), Br, EDGE
            )
    store_tile(key_rows(dK, problem, first), j, dk * (problem.prescale * problem.gain))
    store_tile(key_rows(dV, problem, first), j, survivors(dv, problem))


def backward(
    do: torch.Tensor,
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    result: Result,
    options: Options,
    tiles: Tiles | None = None,
    *,
    dlogsumexp: torch.Tensor | None = None,
    dbias: torch.Tensor | None = None,
    D: torch.Tensor | None = None,
) -> Gradients:
    """The gradients of q, k and v, from those of a forward pass's output and, optionally, its logsumexp.

    dS is added to `dbias`, an fp32 tensor that broadcasts to the scores. Only that sum's order varies between runs,
    and only where it broadcasts. The row terms are left in `D`, which is like the logsumexp.
    """
    BACKWARD.require(options)
    D = torch.empty_like(result.logsumexp) if D is None else D
    dq = query_gradient(do, q, k, v, result, options, tiles, dlogsumexp, dbias, D)

    (dk, dv), problem = empty_key_gradients(k, v, options), describe(q, k, options)
    sizes = launch_options(tiles or choose_tiles("dkdv", q, v, options), q, v, options)
    problem = with_visits(q, problem, options, sizes["Br"], sizes["Bc"], of_queries=True)
    programs = grid(k, options, problem.S, sizes["Bc"])
    launch(dkdv_kernel, programs, _saved(do, q, k, v, result, D), strided(dk), strided(dv), problem, **sizes)
    return Gradients(dq, dk, dv)


def query_gradient(
    do: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, result: Result, options: Options,
    tiles: Tiles | None, dlogsumexp: torch.Tensor | None, dbias: torch.Tensor | None, D: torch.Tensor,
) -> torch.Tensor:  # fmt: skip
    """dQ. On the way it fills D and adds to `dbias`."""
    dq, problem = empty_like(q), describe(q, k, options)
    sizes = launch_options(tiles or choose_tiles("dq", q, v, options), q, v, options)
    problem = with_visits(q, problem, options, sizes["Br"], sizes["Bc"])
    programs = grid(q, options, problem.L, sizes["Br"])
    others = map(strided, (result.o, dlogsumexp, dq, dbias))
    launch(dq_kernel, programs, _saved(do, q, k, v, result, D), *others, problem, **sizes)
    return dq


def empty_key_gradients(k: torch.Tensor, v: torch.Tensor, options: Options) -> tuple[torch.Tensor, torch.Tensor]:
    dk, dv = empty_like(k), empty_like(v)
    return (dk, dv) if options.key_lengths is None else (dk.zero_(), dv.zero_())  # nothing writes past a length


def _saved(
    do: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, result: Result, D: torch.Tensor
) -> Saved:
    return Saved._make(map(strided, (q, k, v, do, result.logsumexp, result.residual, D, None)))
