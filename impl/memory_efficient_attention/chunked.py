"""Chunked attention (§4): summarise each chunk of keys by itself, then merge the summaries.

The backward pass is FlashAttention's, which also recomputes each tile of weights instead of storing it.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from ..attention.logsumexp import save_logsumexp
from ..attention.matrices import (
    Matrix,
    Strided,
    load_column,
    load_tile,
    matmul,
    matrix,
    store_column,
    store_tile,
    strided,
)
from ..attention.options import Options, Result, empty_result
from ..attention.problem import Head, Problem, describe, grid, head_of, key_rows, locate, query_rows
from ..attention.scores import (
    NEG_INF,
    dropout,
    finite,
    keys_seen,
    masked_scores,
    nonzero,
    pending_gain,
    prescaled,
    survivors,
)
from ..attention.tiles import Tiles, choose_tiles, launch_options
from .calls import CHUNKED


class Summaries(NamedTuple):
    """The summaries of one chunk of queries. Each tensor has a row for every (chunk of keys, query), in fp32."""

    Maxima: Strided | None  # m_c
    Weights: Strided | None  # w_c
    Values: Strided | None  # u_c
    first_query: int
    queries: int
    chunks: int
    end: None = None  # see Problem.end


@triton.jit
def of_chunk(X: Strided, summaries: Summaries, head: Head, c: tl.tensor) -> Matrix:
    return matrix(X, head.b, head.h, tl.cast(c, tl.int64) * summaries.queries, summaries.queries)


@triton.jit
def summarize_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    summaries: Summaries,
    problem: Problem,
    key_chunk_size: tl.tensor,
    Br: tl.constexpr,
    Bc: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """(m_c, w_c, u_c) for one tile of queries and one chunk of keys.

    A chunk is larger than a GPU's on-chip memory, so it goes by in tiles (memory_efficient_attention.stable_stream).
    """
    Tr = tl.cdiv(summaries.queries, Br)
    b, h, task = locate(problem.heads, Tr * summaries.chunks)
    head, c = head_of(problem, b, h), task // Tr
    slot = task % Tr * Br  # of this tile's first query, within the chunk of queries
    slots = slot + tl.arange(0, Br)
    rows = summaries.first_query + slots
    q = prescaled(load_tile(query_rows(Q, head), summaries.first_query + slot, Br, WIDTH), problem)

    m, w, u = tl.full([Br], NEG_INF, tl.float32), tl.zeros([Br], tl.float32), tl.zeros([Br, VALUE_WIDTH], tl.float32)
    stop = tl.minimum((c + 1) * key_chunk_size, keys_seen(problem, head, tl.max(rows)))
    for j in range(c * key_chunk_size, stop, Bc):
        columns = j + tl.arange(0, Bc)
        s = matmul(q, load_tile(key_rows(K, problem, head), j, Bc, WIDTH).T)  # [Br, Bc]
        s = masked_scores(s, problem, head, rows[:, None], columns[None, :], edge=True) * pending_gain(problem)
        s = tl.where(columns[None, :] < stop, s, NEG_INF)  # the next chunk's keys
        m_new = tl.maximum(m, tl.max(s, axis=1))
        weights, rescale = tl.exp(s - finite(m_new)[:, None]), tl.exp(m - finite(m_new))
        v = load_tile(key_rows(V, problem, head), j, Bc, VALUE_WIDTH)
        u = matmul(dropout(weights, problem, head, rows[:, None], columns[None, :]), v, u * rescale[:, None])
        m, w = m_new, w * rescale + tl.sum(weights, axis=1)

    store_column(of_chunk(summaries.Maxima, summaries, head, c), slots, m)
    store_column(of_chunk(summaries.Weights, summaries, head, c), slots, w)
    store_tile(of_chunk(summaries.Values, summaries, head, c), slot, u)


@triton.jit
def merge_kernel(
    summaries: Summaries,
    O: Strided,
    LSE: Strided,
    Residual: Strided,
    problem: Problem,
    Br: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """Rescale the summaries to their common maximum, add them and divide (memory_efficient_attention.chunk_merge)."""
    b, h, tile = locate(problem.heads, tl.cdiv(summaries.queries, Br))
    whole = head_of(problem, b, h)
    head = Head(b, h, summaries.first_query, summaries.queries, whole.first_key, whole.S)  # this chunk's queries only
    slots = tile * Br + tl.arange(0, Br)

    m = tl.full([Br], NEG_INF, tl.float32)
    for c in range(summaries.chunks):
        m = tl.maximum(m, load_column(of_chunk(summaries.Maxima, summaries, head, c), slots))
    w, u = tl.zeros([Br], tl.float32), tl.zeros([Br, VALUE_WIDTH], tl.float32)
    for c in range(summaries.chunks):
        rescale = tl.exp(load_column(of_chunk(summaries.Maxima, summaries, head, c), slots) - finite(m))
        w += rescale * load_column(of_chunk(summaries.Weights, summaries, head, c), slots)
        u += rescale[:, None] * load_tile(of_chunk(summaries.Values, summaries, head, c), tile * Br, Br, VALUE_WIDTH)

    store_tile(query_rows(O, head), tile * Br, survivors(u / nonzero(w)[:, None], problem))
    save_logsumexp(LSE, Residual, head, slots, m, w)


def forward(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    options: Options,
    tiles: Tiles | None = None,
    *,
    query_chunk_size: int = 1024,
    key_chunk_size: int = 4096,
) -> Result:
    """Attention, one chunk of queries at a time, so that only one chunk's summaries exist at once."""
    CHUNKED.require(options)
    result, problem = empty_result(q, v, options), describe(q, k, options)
    sizes = launch_options(tiles or choose_tiles("forward", q, v, options, tuned=False), q, v, options)
    key_chunk_size = min(key_chunk_size, max(problem.S, 1))
    chunks = triton.cdiv(problem.S, key_chunk_size)
    shape = (*q.shape[:2], chunks * min(query_chunk_size, problem.L))
    buffers = [strided(q.new_empty(size, dtype=torch.float32)) for size in (shape, shape, (*shape, v.shape[3]))]

    for first in range(0, problem.L, query_chunk_size):
        queries = min(query_chunk_size, problem.L - first)
        summaries = Summaries(buffers[0], buffers[1], buffers[2], first, queries, chunks)
        (programs,) = grid(q, options, queries, sizes["Br"])
        summarize_kernel[(programs * chunks,)](
            *map(strided, (q, k, v)),
            summaries,
            problem,
            key_chunk_size,
            **sizes,
            enable_fp_fusion=False,  # s - m must see the same rounded s as the maximum did
        )
        merge_kernel[(programs,)](summaries, *map(strided, result), problem, sizes["Br"], sizes["VALUE_WIDTH"])
    return result
