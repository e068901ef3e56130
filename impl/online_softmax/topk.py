"""Algorithm 4: softmax fused with top-k, which reads each element once and writes only the k results.

The paper keeps its buffer (u, p) sorted by moving each new element forward. A GPU handles a whole block at a time, so
here the buffer is unsorted, a block's winners replace its worst entries, and it is sorted once at the end.
"""

import torch
import triton
import triton.language as tl

from ..hardware import hardware
from ..launch import launch
from .normalizer import INF, absorb, denominator, exp, merge
from .plans import Plan, plan_topk, power_of_two
from .tiles import aligned, as_rows, part_of_row, within

NO_INDEX = tl.constexpr(2**62)


@triton.jit
def insert(u: tl.tensor, p: tl.tensor, worst: tl.tensor, value: tl.tensor, index: tl.tensor) -> tl.tuple:
    """Lines 8-15: put (value, index) in the place of the worst entry; of equally bad ones, the latest.

    The buffer starts as k entries of -inf with the first k indices. An element whose index is among those takes that
    very place. So the indices are always distinct, even if the row has fewer than k elements above -inf.
    """
    priority = tl.where(p == index, NO_INDEX, tl.where(u == worst, p, -1))
    place = priority == tl.max(priority, axis=0)
    return tl.where(place, value, u), tl.where(place, index, p)


@triton.jit
def scan(
    x_row: tl.tensor,
    stride: tl.tensor,
    V: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    k: tl.tensor,
    K: tl.constexpr,
    BLOCK: tl.constexpr,
) -> tl.tuple:
    """The one pass, from start to stop: the state (m, d) and the buffer (u, p), padded from k to K entries."""
    lane, slot = tl.arange(0, BLOCK), tl.arange(0, K)
    u, p = tl.where(slot < k, -INF, INF), tl.where(slot < k, start + slot, NO_INDEX)  # spare slots are never the worst
    offsets = lane * tl.cast(stride, tl.int64)
    m, d, worst = -INF, 0.0, -INF
    for first in range(start, stop, BLOCK):
        x = tl.load(x_row + first * stride + offsets, mask=within(V, first, BLOCK), other=-INF).to(tl.float32)
        m, d = absorb(m, d, x)
        best = tl.max(x, axis=0)
        while best > worst:  # in a shuffled row, true ever more rarely
            winner = tl.min(tl.where(x == best, lane, BLOCK), axis=0)
            u, p = insert(u, p, worst, best, first + winner)
            x = tl.where(lane == winner, -INF, x)
            best, worst = tl.max(x, axis=0), tl.min(u, axis=0)
    return m, d, tl.where(slot < k, u, -INF), p


@triton.jit
def write_largest(
    Values: tl.tensor, Indices: tl.tensor, m: tl.tensor, d: tl.tensor, u: tl.tensor, p: tl.tensor, k: tl.tensor
) -> None:
    """Lines 17-20 for the k best entries of a buffer: largest first and, among equals, earliest first."""
    for rank in range(k):
        best = tl.max(u, axis=0)
        index = tl.min(tl.where(u == best, p, NO_INDEX), axis=0)
        tl.store(Values + rank, exp(best - m) / denominator(m, d))
        tl.store(Indices + rank, index)
        u, p = tl.where(p == index, -INF, u), tl.where(p == index, NO_INDEX, p)


@triton.jit
def topk_kernel(
    X: tl.tensor,
    Values: tl.tensor,
    Indices: tl.tensor,
    V: tl.tensor,
    row_stride: tl.tensor,
    stride: tl.tensor,
    k: tl.tensor,
    ALIGN: tl.constexpr,
    K: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One load for each element, and 2k stores for each row."""
    row, V = tl.program_id(0).to(tl.int64), aligned(tl.cast(V, tl.int64), ALIGN)
    m, d, u, p = scan(X + row * aligned(row_stride, ALIGN), stride, V, tl.cast(0, tl.int64), V, k, K, BLOCK)
    write_largest(Values + row * k, Indices + row * k, m, d, u, p, k)


@triton.jit
def topk_of_parts_kernel(
    X: tl.tensor,
    States: tl.tensor,  # [rows, parts, 2]
    U: tl.tensor,  # [rows, parts, K]
    P: tl.tensor,
    V: tl.tensor,
    row_stride: tl.tensor,
    stride: tl.tensor,
    k: tl.tensor,
    part: tl.tensor,
    ALIGN: tl.constexpr,
    K: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The pass over one part of a row."""
    row = tl.program_id(0).to(tl.int64)
    start, stop = part_of_row(V, part)
    m, d, u, p = scan(X + row * aligned(row_stride, ALIGN), stride, aligned(V, ALIGN), start, stop, k, K, BLOCK)
    this = row * tl.num_programs(1) + tl.program_id(1)
    tl.store(States + 2 * this, m)
    tl.store(States + 2 * this + 1, d)
    tl.store(U + this * K + tl.arange(0, K), u)
    tl.store(P + this * K + tl.arange(0, K), p)


@triton.jit
def merge_topk_kernel(
    States: tl.tensor,
    U: tl.tensor,
    P: tl.tensor,
    Values: tl.tensor,
    Indices: tl.tensor,
    k: tl.tensor,
    parts: tl.tensor,
    K: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    """A row's k best are among the k best of its parts."""
    row, part, entry = tl.program_id(0).to(tl.int64), tl.arange(0, PARTS), tl.arange(0, PARTS * K)
    slots = States + 2 * (row * parts + part)
    m, d = merge(tl.load(slots, mask=part < parts, other=-INF), tl.load(slots + 1, mask=part < parts, other=0.0))
    u = tl.load(U + row * parts * K + entry, mask=entry < parts * K, other=-INF)
    p = tl.load(P + row * parts * K + entry, mask=entry < parts * K, other=NO_INDEX)
    write_largest(Values + row * k, Indices + row * k, m, d, u, p, k)


def softmax_topk(x: torch.Tensor, k: int, plan: Plan | None = None) -> tuple[torch.Tensor, torch.Tensor]:
    """The k largest probabilities along the last axis, and their indices. k is from 1 to that axis's length."""
    x, rows = as_rows(x, -1)
    plan = plan or plan_topk(rows, k, hardware(x.device))
    grid = count, parts = plan.grid(rows)
    shape, K = (*x.shape[:-1], k), power_of_two(k)
    values, indices = x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)
    layout, constants = (x.shape[-1], *rows.strides[:2]), (rows.align, K, plan.block)
    if plan.path == "split":
        states = x.new_empty((count, parts, 2), dtype=torch.float32)
        u, p = states.new_empty((count, parts, K)), indices.new_empty((count, parts, K))
        launch(topk_of_parts_kernel, grid, x, states, u, p, *layout, k, plan.part, *constants, num_warps=plan.warps)
        launch(
            merge_topk_kernel, (count, 1), states, u, p, values, indices, k, parts, K, power_of_two(parts), num_warps=8
        )
    else:
        launch(topk_kernel, grid, x, values, indices, *layout, k, *constants, num_warps=plan.warps)
    return values, indices
