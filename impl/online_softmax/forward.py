"""Softmax, log-softmax and logsumexp along any axis, by one of three paths.

on chip   the row fits in registers, so it is read once
online    Algorithm 3, one program for each row (`peeled_kernel` is the same for rows of odd length)
split     few long rows: each program summarises a part, and the parts' states are merged (Equation 3)
"""

import math

import torch
import triton
import triton.language as tl

from ..hardware import hardware
from ..launch import launch
from .normalizer import INF, absorb, denominator, exp, finite_shift, merge
from .plans import Plan, plan_softmax, power_of_two
from .tiles import aligned, as_rows, load_tile, part_of_row, rows_of_program, select_rows, store_tile


@triton.jit
def normalize(x: tl.tensor, state: tl.tuple, FUNCTION: tl.constexpr) -> tl.tensor:
    """Line 8 of Algorithm 3 for a tile x, or its logarithm, or a multiple of it."""
    m, d, weight = state
    if FUNCTION == "softmax":
        y = exp(x - finite_shift(m)[:, None]) * (1 / denominator(m, d))[:, None]
    elif FUNCTION == "log_softmax":
        y = (x - m[:, None]) - tl.log(denominator(m, d))[:, None]
    else:
        y = exp(x - m[:, None]) * (weight / d)[:, None]
    return y


@triton.jit
def load_weight(W: tl.tensor, i: tl.tensor, count: tl.tensor) -> tl.tensor:
    return 1.0 if W is None else tl.load(W + i, mask=i < count, other=0.0).to(tl.float32)


@triton.jit
def deal(x: tl.tensor, LANES: tl.constexpr, RUN: tl.constexpr) -> tl.tensor:
    """Deal each row out to LANES lanes, RUN elements at a time: [ROWS, BLOCK] to [ROWS, LANES, BLOCK / LANES].

    That is how a load spreads a row over the threads, so with one lane for each thread no element moves.
    """
    x = tl.reshape(x, [x.shape[0], x.shape[1] // (LANES * RUN), LANES, RUN])
    return tl.reshape(tl.permute(x, [0, 2, 1, 3]), [x.shape[0], LANES, x.shape[1] * RUN])


@triton.jit
def first_pass(
    x_rows: tl.tuple,
    start: tl.tensor,
    stop: tl.tensor,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
    LANES: tl.constexpr,
    RUN: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Lines 1-6 of Algorithm 3: the state of the elements from start to stop.

    Each lane keeps a state of its own, so no thread waits for another until the one merge at the end (Section 3.1).
    """
    m, d = tl.full([ROWS, LANES], -INF, tl.float32), tl.zeros([ROWS, LANES], tl.float32)
    for first in range(start, stop, BLOCK):
        x = load_tile(x_rows, first, BLOCK, -INF, "evict_last")
        m, d = absorb(m, d, deal(x, LANES, RUN))
    return merge(m, d)


@triton.jit
def second_pass(
    x_rows: tl.tuple,
    y_rows: tl.tuple,
    start: tl.tensor,
    stop: tl.tensor,
    state: tl.tuple,
    FUNCTION: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Lines 7-9, backwards: what the first pass read last is the likeliest to be in a cache still."""
    blocks = tl.cdiv(stop - start, BLOCK)
    for done in range(blocks):
        first = start + (blocks - 1 - done) * BLOCK
        x = load_tile(x_rows, first, BLOCK, -INF, "evict_first")
        store_tile(y_rows, first, normalize(x, state, FUNCTION), "evict_first")


@triton.jit
def on_chip_kernel(
    X: tl.tensor,
    Y: tl.tensor,
    W: tl.tensor,
    shape: tl.tuple,
    x_strides: tl.tuple,
    y_strides: tl.tuple,
    FUNCTION: tl.constexpr,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One load and one store for each element."""
    i = rows_of_program(ROWS)
    x = load_tile(select_rows(X, x_strides, shape, i, ALIGN), 0, BLOCK, -INF)  # [ROWS, BLOCK]
    m = tl.max(x, axis=1)
    d = tl.sum(exp(x - finite_shift(m)[:, None]), axis=1)
    if FUNCTION == "logsumexp":
        tl.store(Y + i, m + tl.log(d), mask=i < shape[0])
    else:
        state = m, d, load_weight(W, i, shape[0])
        store_tile(select_rows(Y, y_strides, shape, i, ALIGN), 0, normalize(x, state, FUNCTION))


@triton.jit
def online_kernel(
    X: tl.tensor,
    Y: tl.tensor,
    W: tl.tensor,
    shape: tl.tuple,
    x_strides: tl.tuple,
    y_strides: tl.tuple,
    FUNCTION: tl.constexpr,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
    LANES: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    """Two loads and one store for each element."""
    i, V = rows_of_program(ROWS), tl.cast(shape[1], tl.int64)
    x_rows, y_rows = select_rows(X, x_strides, shape, i, ALIGN), select_rows(Y, y_strides, shape, i, ALIGN)
    m, d = first_pass(x_rows, 0, V, ROWS, BLOCK, LANES, RUN)
    if FUNCTION == "logsumexp":
        tl.store(Y + i, m + tl.log(d), mask=i < shape[0])
    else:
        state = m, d, load_weight(W, i, shape[0])
        second_pass(x_rows, y_rows, 0, V, state, FUNCTION, BLOCK)


@triton.jit
def peeled_kernel(
    X: tl.tensor,
    Y: tl.tensor,
    W: tl.tensor,
    V: tl.tensor,
    x_strides: tl.tuple,
    FUNCTION: tl.constexpr,
    ALIGN: tl.constexpr,
    BLOCK: tl.constexpr,
    LANES: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    """The online path for a last axis of odd length, such as 50,257, whose rows start anywhere.

    A load of RUN elements must start at a multiple of RUN. So the few elements at each end of the row are peeled off,
    and join the state as one more block.
    """
    row, stride, i = tl.program_id(0).to(tl.int64), tl.cast(x_strides[1], tl.int64), rows_of_program(1)
    x_row, y_row = row * x_strides[0], row * V
    head = (RUN - y_row % RUN) % RUN
    body = aligned(tl.maximum(V - head, 0), RUN)
    x_body = X + aligned(x_row + head * stride, ALIGN) + tl.zeros_like(i), stride, i == row, body
    y_body = Y + aligned(y_row + head, RUN) + tl.zeros_like(i), 1, i == row, body
    ends = tl.arange(0, 2 * RUN)[None, :]
    ends = tl.where(ends < head, ends, ends + body)
    x_ends = tl.load(X + x_row + ends * stride, mask=ends < V, other=-INF).to(tl.float32)
    m, d = first_pass(x_body, 0, body, 1, BLOCK, LANES, RUN)
    m, d = absorb(m, d, x_ends)
    if FUNCTION == "logsumexp":
        tl.store(Y + i, m + tl.log(d))
    else:
        state = m, d, load_weight(W, i, row + 1)
        second_pass(x_body, y_body, 0, body, state, FUNCTION, BLOCK)
        tl.store(Y + y_row + ends, normalize(x_ends, state, FUNCTION), mask=ends < V)


@triton.jit
def summarize_parts_kernel(
    X: tl.tensor,
    States: tl.tensor,  # [rows, parts, 2]
    shape: tl.tuple,
    x_strides: tl.tuple,
    part: tl.tensor,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
    LANES: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    """The first pass over one part of a row."""
    i = rows_of_program(ROWS)
    start, stop = part_of_row(shape[1], part)
    m, d = first_pass(select_rows(X, x_strides, shape, i, ALIGN), start, stop, ROWS, BLOCK, LANES, RUN)
    slot = States + 2 * (i * tl.num_programs(1) + tl.program_id(1))
    tl.store(slot, m, mask=i < shape[0])
    tl.store(slot + 1, d, mask=i < shape[0])


@triton.jit
def merge_parts(
    States: tl.tensor, i: tl.tensor, count: tl.tensor, parts: tl.tensor, PARTS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The states of whole rows, from those of their parts. Spare lanes hold the empty state."""
    p = tl.arange(0, PARTS)[None, :]
    slots, exists = States + 2 * (i[:, None] * parts + p), (i[:, None] < count) & (p < parts)
    return merge(tl.load(slots, mask=exists, other=-INF), tl.load(slots + 1, mask=exists, other=0.0))


@triton.jit
def finish_parts_kernel(
    X: tl.tensor,
    Y: tl.tensor,
    W: tl.tensor,
    States: tl.tensor,
    shape: tl.tuple,
    x_strides: tl.tuple,
    y_strides: tl.tuple,
    part: tl.tensor,
    FUNCTION: tl.constexpr,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    """The second pass over one part. Every program repeats the small merge, which saves a third launch."""
    i = rows_of_program(ROWS)
    m, d = merge_parts(States, i, shape[0], (shape[1] - 1) // part + 1, PARTS)
    if FUNCTION == "logsumexp":
        tl.store(Y + i, m + tl.log(d), mask=i < shape[0])
    else:
        x_rows, y_rows = select_rows(X, x_strides, shape, i, ALIGN), select_rows(Y, y_strides, shape, i, ALIGN)
        start, stop = part_of_row(shape[1], part)
        second_pass(x_rows, y_rows, start, stop, (m, d, load_weight(W, i, shape[0])), FUNCTION, BLOCK)


def softmax(x: torch.Tensor, dim: int = -1, plan: Plan | None = None) -> torch.Tensor:
    """The softmax of `x` along `dim`. Here and below, `x` must not be empty, and the result is contiguous."""
    return _launch("softmax", x, _like(x), None, dim, plan)


def log_softmax(x: torch.Tensor, dim: int = -1, plan: Plan | None = None) -> torch.Tensor:
    """Its logarithm."""
    return _launch("log_softmax", x, _like(x), None, dim, plan)


def logsumexp(x: torch.Tensor, dim: int = -1, plan: Plan | None = None) -> torch.Tensor:
    """m + log d for each row. The axis `dim` disappears."""
    dim %= x.ndim
    return _launch("logsumexp", x, x.new_empty(x.shape[:dim] + x.shape[dim + 1 :]), None, dim, plan)


def weighted_softmax(x: torch.Tensor, weight: torch.Tensor, dim: int = -1, plan: Plan | None = None) -> torch.Tensor:
    """Each row's softmax times its weight, rounded once: the gradient of logsumexp."""
    return _launch("weighted", x, _like(x), weight.contiguous(), dim, plan)


def _launch(
    function: str, x: torch.Tensor, y: torch.Tensor, weight: torch.Tensor | None, dim: int, plan: Plan | None
) -> torch.Tensor:
    x, rows = as_rows(x, dim)
    plan = plan or plan_softmax(rows, x.element_size(), hardware(x.device))
    grid = tiles, parts = plan.grid(rows)
    layout, tile = (rows.shape, rows.strides, rows.dense), (rows.align, plan.rows, plan.block)
    lanes = plan.lanes, plan.run
    if plan.path == "on_chip":
        launch(on_chip_kernel, grid, x, y, weight, *layout, function, *tile, num_warps=plan.warps)
    elif plan.path == "online":
        launch(online_kernel, grid, x, y, weight, *layout, function, *tile, *lanes, num_warps=plan.warps)
    elif plan.path == "peeled":
        V, (row_stride, stride, _) = rows.shape[1], rows.strides
        align = math.gcd(row_stride - V * stride, plan.run)  # how far the rows of x keep in step with those of y
        launch(
            peeled_kernel,
            grid,
            x,
            y,
            weight,
            V,
            rows.strides,
            function,
            align,
            plan.block,
            *lanes,
            num_warps=plan.warps,
        )
    else:
        states = x.new_empty((rows.shape[0], parts, 2), dtype=torch.float32)
        launch(summarize_parts_kernel, grid, x, states, *layout[:2], plan.part, *tile, *lanes, num_warps=plan.warps)
        grid = (tiles, 1) if function == "logsumexp" else grid
        constants = function, *tile, power_of_two(parts)
        launch(finish_parts_kernel, grid, x, y, weight, states, *layout, plan.part, *constants, num_warps=plan.warps)
    return y


def _like(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(x, memory_format=torch.contiguous_format)
