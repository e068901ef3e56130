"""Algorithm 1 as printed: keys outside, queries inside, and O, ℓ and m in HBM between the steps.

It is here to be read, and for Theorem 2 to count. With options it is Algorithm 2, and with a block mask Algorithm 5.
"""

import torch
import triton
import triton.language as tl

from ..attention.logsumexp import save_logsumexp
from ..attention.matrices import Strided, load_column, load_tile, matmul, store_column, store_tile, strided
from ..attention.options import Options, Result, empty_result
from ..attention.problem import Problem, describe, grid, head_of, key_rows, locate, query_rows
from ..attention.scores import (
    block_is_kept,
    dropout,
    finite,
    masked_scores,
    nonzero,
    pending_gain,
    prescaled,
    survivors,
)
from ..attention.tiles import Tiles, choose_tiles, launch_options
from .calls import PRINTED


@triton.jit
def algorithm_1_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    O: Strided,
    Sums: Strided,
    Maxima: Strided,
    problem: Problem,
    Br: tl.constexpr,
    Bc: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """Lines 5 to 13, for one head (flash_attention.algorithm_1)."""
    b, h, _ = locate(problem.heads, 1)
    head = head_of(problem, b, h)
    outputs, sums, maxima = query_rows(O, head), query_rows(Sums, head), query_rows(Maxima, head)
    for j in range(0, head.S, Bc):
        columns = j + tl.arange(0, Bc)
        k = load_tile(key_rows(K, problem, head), j, Bc, WIDTH)  # line 6
        v = load_tile(key_rows(V, problem, head), j, Bc, VALUE_WIDTH)
        for i in range(0, head.L, Br):
            if block_is_kept(problem, head, i, j):
                rows = i + tl.arange(0, Br)
                q = prescaled(load_tile(query_rows(Q, head), i, Br, WIDTH), problem)  # line 8
                o, l, m = load_tile(outputs, i, Br, VALUE_WIDTH), load_column(sums, rows), load_column(maxima, rows)

                s = masked_scores(matmul(q, k.T), problem, head, rows[:, None], columns[None, :], edge=True)  # line 9
                s = s * pending_gain(problem)
                m_tile = tl.max(s, axis=1)  # line 10
                p = tl.exp(s - finite(m_tile)[:, None])
                m_new = tl.maximum(m, m_tile)  # line 11
                old, new = tl.exp(m - finite(m_new)), tl.exp(m_tile - finite(m_new))
                l_new = old * l + new * tl.sum(p, axis=1)
                pv = survivors(matmul(dropout(p, problem, head, rows[:, None], columns[None, :]), v), problem)
                o = ((l * old)[:, None] * o + new[:, None] * pv) / nonzero(l_new)[:, None]  # line 12

                tl.debug_barrier()  # every thread has read the old state,
                store_tile(outputs, i, o)
                store_column(sums, rows, l_new)  # line 13
                store_column(maxima, rows, m_new)
        tl.debug_barrier()  # and the next sweep reads the new one


def algorithm_1(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, options: Options, tiles: Tiles | None = None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """(O, ℓ, m), all in fp32: a 16-bit O would be rounded once for every block of keys."""
    PRINTED.require(options)
    o = q.new_zeros((*q.shape[:3], v.shape[3]), dtype=torch.float32)  # line 2
    l = q.new_zeros(q.shape[:3], dtype=torch.float32)
    m = q.new_full(q.shape[:3], float("-inf"), dtype=torch.float32)
    if options.sinks is not None:  # a first key with no value
        m.copy_(options.sinks[:, None])
        l.fill_(1)
    problem = describe(q, k, options)
    tiles = (tiles or choose_tiles("forward", q, v, options, tuned=False))._replace(stages=1)  # O is not fetched ahead
    algorithm_1_kernel[grid(q, options)](
        *map(strided, (q, k, v, o, l, m)),
        problem,
        **launch_options(tiles, q, v, options),
        enable_fp_fusion=False,  # s - m must see the same rounded s as the maximum did
    )
    return o, l, m


@triton.jit
def logsumexp_kernel(
    Sums: Strided, Maxima: Strided, LSE: Strided, Residual: Strided, problem: Problem, Br: tl.constexpr
) -> None:
    """Turn the paper's ℓ and m into what the backward kernels read."""
    b, h, tile = locate(problem.heads, tl.cdiv(problem.L, Br))
    head, rows = head_of(problem, b, h), tile * Br + tl.arange(0, Br)
    m, l = load_column(query_rows(Maxima, head), rows), load_column(query_rows(Sums, head), rows)
    save_logsumexp(LSE, Residual, head, rows, m, l)


def forward(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, options: Options, tiles: Tiles | None = None) -> Result:
    """Algorithm 1, with the arguments and the result of the portable forward pass."""
    o, l, m = algorithm_1(q, k, v, options, tiles)
    result, problem, Br = empty_result(q, v, options), describe(q, k, options), 128
    result.o.copy_(o)
    statistics = map(strided, (l, m, result.logsumexp, result.residual))
    logsumexp_kernel[grid(q, options, problem.L, Br)](*statistics, problem, Br)
    return result
