"""Flash-Decoding: with few queries there are too few tiles to fill a GPU, so the keys are split over programs too.

One kernel attends to each split, and a second combines the splits by their logsumexps.
"""

import torch
import triton
import triton.language as tl

from ..attention.logsumexp import logsumexp_of, save_logsumexp
from ..attention.matrices import Strided, load_tile, matmul, matrix, store_tile, strided
from ..attention.options import Options, Result, empty_result
from ..attention.problem import Head, Problem, describe, grid, head_of, key_rows, locate, query_rows
from ..attention.scores import (
    NEG_INF,
    dropout,
    entries,
    finite,
    first_key_seen,
    keys_seen,
    masked_scores,
    nonzero,
    pending_gain,
    prescaled,
    sink,
    survivors,
)
from ..attention.tiles import Tiles, choose_tiles, launch_options, padded
from ..flash_attention.forward import absorb_block
from ..hardware import hardware
from ..launch import launch
from .calls import DECODING

MAX_SPLITS = 128  # the second kernel holds them all in one tile


@triton.jit
def split_kernel(
    Q: Strided,
    K: Strided,
    V: Strided,
    Outputs: Strided,
    Logsumexps: Strided,
    problem: Problem,
    splits: tl.tensor,
    Br: tl.constexpr,
    Bc: tl.constexpr,
    WIDTH: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """O_s and L_s for one split of one head of keys. They go to row (query · splits + s) of the query's own head.

    The queries of all the heads that share these keys make up one tile, so the keys are read once.
    """
    queries = problem.group * problem.L
    b, key_head, task = locate(problem.heads // problem.group, splits * tl.cdiv(queries, Br))
    split, slots = task % splits, (task // splits * Br + tl.arange(0, Br))[:, None]
    first = head_of(problem, b, key_head * problem.group)
    head = Head(b, first.h + slots // problem.L, first.first_query, first.L, first.first_key, first.S)  # h is [Br, 1]
    rows = tl.where(slots < queries, slots % problem.L, problem.L)  # [Br, 1]
    channels = tl.arange(0, WIDTH)[None, :]
    q = tl.load(entries(Q, head, rows, channels), (rows < head.L) & (channels < Q.width), other=0.0)
    q, keys, values = prescaled(q, problem), key_rows(K, problem, first), key_rows(V, problem, first)

    m, l, acc = tl.full([Br], NEG_INF, tl.float32), tl.zeros([Br], tl.float32), tl.zeros([Br, VALUE_WIDTH], tl.float32)
    start, stop = first_key_seen(problem, first, 0) // Bc * Bc, keys_seen(problem, first, problem.L - 1)
    # Each sequence shares out its own keys, and a split may get none.
    size = tl.cdiv(tl.cdiv(stop - start, Bc), splits) * Bc
    for j in range(start + split * size, tl.minimum(start + (split + 1) * size, stop), Bc):
        columns = j + tl.arange(0, Bc)[None, :]
        s = masked_scores(matmul(q, load_tile(keys, j, Bc, WIDTH).T), problem, head, rows, columns, edge=True)
        m, l, acc, p = absorb_block(m, l, acc, s, pending_gain(problem))
        acc = matmul(dropout(p, problem, head, rows, columns), load_tile(values, j, Bc, VALUE_WIDTH), acc)

    place, channels = rows * splits + split, tl.arange(0, VALUE_WIDTH)[None, :]
    o = acc * (1.0 / nonzero(l))[:, None]
    tl.store(entries(Outputs, head, place, channels), o, (rows < head.L) & (channels < Outputs.width))
    logsumexp, residual = logsumexp_of(m * pending_gain(problem), l)
    tl.store(entries(Logsumexps, head, place, 0), logsumexp[:, None], rows < head.L)
    tl.store(entries(Logsumexps, head, place, 1), residual[:, None], rows < head.L)


@triton.jit
def combine_kernel(
    Outputs: Strided,
    Logsumexps: Strided,
    O: Strided,
    LSE: Strided,
    Residual: Strided,
    problem: Problem,
    splits: tl.tensor,
    SPLITS: tl.constexpr,
    VALUE_WIDTH: tl.constexpr,
) -> None:
    """O = Σ exp(L_s - L) O_s for one query of one head (flash_decoding.combine)."""
    b, h, row = locate(problem.heads, problem.L)
    head, s = head_of(problem, b, h), tl.arange(0, SPLITS)
    addresses = entries(Logsumexps, head, row * splits + s, 0)
    L_s = tl.load(addresses, s < splits, other=NEG_INF)
    residual = tl.load(addresses + Logsumexps.column_stride, s < splits, other=0.0)  # all of log ℓ, if L_s is huge
    O_s = load_tile(matrix(Outputs, b, h, row * splits, splits), 0, SPLITS, VALUE_WIDTH)

    m = tl.maximum(tl.max(L_s, axis=0, keep_dims=True), sink(problem, head))  # [1]
    weights = tl.exp(L_s - finite(m) + residual)  # an empty split has L_s = -inf, and weighs nothing
    l = tl.sum(weights, axis=0, keep_dims=True) + tl.exp(sink(problem, head) - finite(m))
    o = tl.sum(weights[:, None] * O_s, axis=0, keep_dims=True) / nonzero(l)[:, None]
    store_tile(query_rows(O, head), row, survivors(o, problem))
    save_logsumexp(LSE, Residual, head, row + tl.arange(0, 1), m, l)


def forward(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    options: Options,
    tiles: Tiles | None = None,
    *,
    splits: int | None = None,
) -> Result:
    """Attention with the keys of each sequence cut into `splits` parts; by default, enough to fill the GPU."""
    DECODING.require(options)
    result, problem = empty_result(q, v, options), describe(q, k, options)
    queries = problem.group * problem.L
    if tiles is None:
        tiles = choose_tiles("decoding", q, v, options)
        tiles = tiles._replace(Br=min(tiles.Br, padded(queries)))
    sizes = launch_options(tiles, q, v, options)
    (programs,) = grid(k, options, queries, tiles.Br)
    keys = problem.S if problem.before is None else min(problem.S, problem.before + problem.L + (problem.after or 0))
    splits = splits or choose_splits(programs, -(-keys // tiles.Bc), hardware(q.device).multiprocessors)

    shape = (*q.shape[:2], problem.L * splits)
    parts = [strided(q.new_empty((*shape, width), dtype=torch.float32)) for width in (v.shape[3], 2)]
    launch(split_kernel, (programs * splits,), *map(strided, (q, k, v)), *parts, problem, splits, **sizes)
    constants = padded(splits), sizes["VALUE_WIDTH"]
    launch(combine_kernel, grid(q, options, problem.L), *parts, *map(strided, result), problem, splits, *constants)
    return result


def choose_splits(programs: int, key_tiles: int, multiprocessors: int) -> int:
    """As many as keep two programs on every multiprocessor, all running at once, each with a few tiles to read.

    With more programs than that already, two: the GPU is partly idle while the last ones run, so keep them short.
    """
    return max(min(2 * multiprocessors // max(programs, 1) or 2, key_tiles // 2, MAX_SPLITS), 1)
