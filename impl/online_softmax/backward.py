"""The gradients of softmax and log-softmax, from the saved output y and the incoming gradient dy.

Both need one sum over the row before any element can be written. A row that fits stays on chip meanwhile. A longer one
is read twice, in parts whose sums simply add: there is no maximum to reconcile.
"""

import torch
import triton
import triton.language as tl

from ..hardware import hardware
from ..launch import launch
from .normalizer import exp
from .plans import Plan, plan_backward, power_of_two
from .tiles import as_rows, load_tile, part_of_row, rows_of_program, select_rows, store_tile


@triton.jit
def row_term(y: tl.tensor, dy: tl.tensor, LOG: tl.constexpr) -> tl.tensor:
    """The sum that all the gradients of a row share."""
    return tl.sum(dy if LOG else y * dy, axis=1)


@triton.jit
def gradient(y: tl.tensor, dy: tl.tensor, total: tl.tensor, LOG: tl.constexpr) -> tl.tensor:
    """online_softmax.log_softmax_gradient, or online_softmax.gradient."""
    return dy - exp(y) * total[:, None] if LOG else y * (dy - total[:, None])


@triton.jit
def on_chip_backward_kernel(
    Y: tl.tensor,
    DY: tl.tensor,
    DX: tl.tensor,
    shape: tl.tuple,
    strides: tl.tuple,  # of Y and DX
    dy_strides: tl.tuple,
    LOG: tl.constexpr,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    i = rows_of_program(ROWS)
    y = load_tile(select_rows(Y, strides, shape, i, ALIGN), 0, BLOCK, 0.0)  # [ROWS, BLOCK]
    dy = load_tile(select_rows(DY, dy_strides, shape, i, ALIGN), 0, BLOCK, 0.0)
    store_tile(select_rows(DX, strides, shape, i, ALIGN), 0, gradient(y, dy, row_term(y, dy, LOG), LOG))


@triton.jit
def sum_parts_kernel(
    Y: tl.tensor,
    DY: tl.tensor,
    Sums: tl.tensor,  # [rows, parts]
    shape: tl.tuple,
    strides: tl.tuple,
    dy_strides: tl.tuple,
    part: tl.tensor,
    LOG: tl.constexpr,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    i = rows_of_program(ROWS)
    y_rows, dy_rows = select_rows(Y, strides, shape, i, ALIGN), select_rows(DY, dy_strides, shape, i, ALIGN)
    start, stop = part_of_row(shape[1], part)
    total = tl.zeros([ROWS], tl.float32)
    for first in range(start, stop, BLOCK):
        y, dy = load_tile(y_rows, first, BLOCK, 0.0), load_tile(dy_rows, first, BLOCK, 0.0)
        total += row_term(y, dy, LOG)
    tl.store(Sums + i * tl.num_programs(1) + tl.program_id(1), total, mask=i < shape[0])


@triton.jit
def gradient_of_parts_kernel(
    Y: tl.tensor,
    DY: tl.tensor,
    DX: tl.tensor,
    Sums: tl.tensor,
    shape: tl.tuple,
    strides: tl.tuple,
    dy_strides: tl.tuple,
    part: tl.tensor,
    LOG: tl.constexpr,
    ALIGN: tl.constexpr,
    ROWS: tl.constexpr,
    BLOCK: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    i, p, parts = rows_of_program(ROWS), tl.arange(0, PARTS)[None, :], tl.num_programs(1)
    sums = tl.load(Sums + i[:, None] * parts + p, mask=(i[:, None] < shape[0]) & (p < parts), other=0.0)
    total = tl.sum(sums, axis=1)
    y_rows, dy_rows = select_rows(Y, strides, shape, i, ALIGN), select_rows(DY, dy_strides, shape, i, ALIGN)
    dx_rows = select_rows(DX, strides, shape, i, ALIGN)
    start, stop = part_of_row(shape[1], part)
    for first in range(start, stop, BLOCK):
        y, dy = load_tile(y_rows, first, BLOCK, 0.0), load_tile(dy_rows, first, BLOCK, 0.0)
        store_tile(dx_rows, first, gradient(y, dy, total, LOG))


def softmax_backward(
    y: torch.Tensor, dy: torch.Tensor, dim: int = -1, log: bool = False, plan: Plan | None = None
) -> torch.Tensor:
    """The gradient with respect to x, where y is the softmax of x along `dim`, or with `log` its log-softmax."""
    y = y.contiguous()
    dy, rows = as_rows(dy, dim)
    dx = y.new_empty(y.shape)
    plan = plan or plan_backward(rows, hardware(y.device))
    grid = _, parts = plan.grid(rows)
    layout, constants = (rows.shape, rows.dense, rows.strides), (log, rows.align, plan.rows, plan.block)
    if plan.path == "on_chip":
        launch(on_chip_backward_kernel, grid, y, dy, dx, *layout, *constants, num_warps=plan.warps)
    else:
        part = plan.part or rows.shape[1]
        sums = y.new_empty((rows.shape[0], parts), dtype=torch.float32)
        launch(sum_parts_kernel, grid, y, dy, sums, *layout, part, *constants, num_warps=plan.warps)
        PARTS = power_of_two(parts)
        launch(gradient_of_parts_kernel, grid, y, dy, dx, sums, *layout, part, *constants, PARTS, num_warps=plan.warps)
    return dx
