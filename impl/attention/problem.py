"""One attention call as its kernels see it, and which part of it a program works on."""

import math
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

from .matrices import Matrix, Strided, matrix, strided
from .options import NO_LIMIT, Options


class Problem(NamedTuple):
    """The sizes and options of a call. An option that is None is compiled out of the kernel."""

    heads: int  # of queries
    group: int  # query heads that share one head of keys and values
    L: int  # queries, and
    S: int  # keys, of the longest sequence
    query_offsets: Any
    key_offsets: Any
    key_lengths: Any
    prescale: float  # scale = prescale · gain; see `split_scale`
    gain: float
    softcap: float | None
    corner: int  # a query's own place among the keys is counted from the top left (0) or the bottom right (1)
    before: int | None  # it sees so many keys before that place,
    after: int | None  # and so many after it: 0 under a causal mask
    mask: Strided | None
    bias: Strided | None
    block_mask: Strided | None
    block_rows: int
    block_columns: int
    seed: Any
    dropout_p: float
    survivor_scale: float  # 1 / (1 - dropout_p)
    sinks: Any
    visits: Strided | None = None  # see visits.py
    classified: int | None = None  # 1 if the interior tiles of `visits` need no mask
    end: None = None  # Triton 3.6 forgets a constant in a nested tuple, such as a stride of 1, unless one follows it


class Head(NamedTuple):
    """One query head of one sequence, inside a kernel."""

    b: tl.tensor
    h: tl.tensor
    first_query: tl.tensor
    L: tl.tensor
    first_key: tl.tensor
    S: tl.tensor


def describe(q: torch.Tensor, k: torch.Tensor, options: Options) -> Problem:
    """The problem of attending from q, (B, H, L, E), to k, (B, H / group, S, E)."""
    heads = q.shape[1]
    L, S = (q.shape[2], k.shape[2]) if options.query_offsets is None else options.longest
    bias, p = options.bias, options.dropout_p
    before, after = (limit if limit < max(L, S) else None for limit in options.window or (NO_LIMIT, NO_LIMIT))
    return Problem(
        heads,
        heads // max(k.shape[1], 1),
        L,
        S,
        options.query_offsets,
        options.key_offsets,
        options.key_lengths,
        *split_scale(options.scale, q.dtype),
        softcap=options.softcap,
        corner=int((options.causal or options.window_alignment) == "bottom_right"),
        before=before,
        after=after if options.causal is None else 0,
        mask=strided(options.mask if bias is None else None),
        bias=strided(bias),
        block_mask=strided(options.block_mask),
        block_rows=options.block_size[0],
        block_columns=options.block_size[1],
        seed=options.seed,
        dropout_p=float(p),
        survivor_scale=1 / (1 - p) if p < 1 else 0.0,
        sinks=options.sinks,
    )


def grid(x: torch.Tensor, options: Options, length: int = 1, tile: int = 1) -> tuple[int]:
    """A program for each sequence, each head of x and each tile of `length` rows; `locate` undoes the product."""
    sequences = x.shape[0] if options.query_offsets is None else len(options.query_offsets) - 1
    return (sequences * x.shape[1] * -(-length // tile),)


def split_scale(scale: float, dtype: torch.dtype) -> tuple[float, float]:
    """Write the scale as prescale · gain, with prescale zero or a signed power of two, and gain positive.

    Multiplying Q by the prescale is exact, and keeps Q Kᵀ from overflowing where the scaled scores would not (fp16
    products cannot). A positive gain keeps the order of the scores, so it can wait until the maximum is subtracted.
    """
    if abs(scale) < torch.finfo(torch.float32).tiny:
        return 0.0, 1.0
    exponent = 0 if dtype == torch.float16 else min(math.frexp(scale)[1] - 1, 0)
    prescale = math.copysign(2.0**exponent, scale)
    return prescale, scale / prescale


@triton.jit
def locate(heads: tl.tensor, tiles: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """This program's (sequence, head, tile). The grid has one axis because the others end at 65,535."""
    program = tl.program_id(0)
    return program // tiles // heads, program // tiles % heads, program % tiles


@triton.jit
def span(offsets: tl.tensor, b: tl.tensor, length: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The first row of sequence b, and how many it has."""
    if offsets is None:
        return tl.cast(0, tl.int64), tl.cast(length, tl.int32)
    else:
        first = tl.load(offsets + b).to(tl.int64)
        return first, (tl.load(offsets + b + 1) - first).to(tl.int32)


@triton.jit
def head_of(problem: Problem, b: tl.tensor, h: tl.tensor) -> Head:
    first_query, L = span(problem.query_offsets, b, problem.L)
    first_key, S = span(problem.key_offsets, b, problem.S)
    if problem.key_lengths is not None:
        S = tl.minimum(tl.maximum(tl.load(problem.key_lengths + b), 0), S).to(tl.int32)
    return Head(b, h, first_query, L, first_key, S)


@triton.jit
def query_rows(X: Strided, head: Head) -> Matrix:
    """This head's part of a tensor with a row for each query: Q, O, their gradients, the logsumexp."""
    return matrix(X, head.b, head.h, head.first_query, head.L)


@triton.jit
def key_rows(X: Strided, problem: Problem, head: Head) -> Matrix:
    """This head's part of a tensor with a row for each key: K, V and their gradients."""
    return matrix(X, head.b, head.h // problem.group, head.first_key, head.S)
