"""The two small kernels around the backward pass, in ordinary Triton. A program takes one block of queries."""

import triton
import triton.language as tl

from ..attention.matrices import Strided, load_column, load_tile, store_column, store_tile
from ..attention.problem import Head, Problem, head_of, query_rows
from ..attention.scores import finite
from .blocks import BR
from .softmax import LOG2E


@triton.jit
def first_block(
    b: tl.tensor, batch: tl.tensor, head: tl.tensor, first_query: tl.tensor, heads: tl.tensor, blocks: tl.tensor
) -> tl.tensor:
    """Where a head's blocks begin in TERMS and SUMS, which have room for `blocks` in each head of each batch.

    A packed sequence's last block may be part full, so each starts one block later than its place among the tokens.
    """
    return (batch * heads + head) * blocks + first_query // BR + (b - batch)


@triton.jit
def locate_block(problem: Problem, blocks: tl.tensor) -> tuple[Head, tl.tensor, tl.tensor]:
    """This program's head, its first query, and its block in TERMS and SUMS.

    Last first: the backward kernel goes the other way, so L2 still holds what the kernel before left there.
    """
    number, count = tl.num_programs(0) - 1 - tl.program_id(0), tl.cdiv(problem.L, BR)
    head = head_of(problem, number // count // problem.heads, number // count % problem.heads)
    batch = head.b if problem.query_offsets is None else 0
    block = first_block(head.b, batch, head.h, head.first_query, problem.heads, blocks) + number % count
    return head, number % count * BR, block


@triton.jit(do_not_specialize=["blocks"])
def prepare_kernel(
    O: Strided, dO: Strided, LSE: Strided, dLSE: Strided, D: Strided, TERMS: tl.tensor, SUMS: tl.tensor,
    problem: Problem, blocks: tl.tensor, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """Write each row's two terms (flash_attention.row_term), and clear the sums of dQ."""
    head, i, block = locate_block(problem, blocks)
    if i >= head.L:
        return
    rows = i + tl.arange(0, BR)
    o = load_tile(query_rows(O, head), i, BR, WIDTH).to(tl.float32)
    row_term = tl.sum(o * load_tile(query_rows(dO, head), i, BR, WIDTH).to(tl.float32), 1)
    if dLSE is not None:
        row_term -= load_column(query_rows(dLSE, head), rows)
    if D is not None:
        store_column(query_rows(D, head), rows, row_term)
    TERMS += block * 2 * BR + tl.arange(0, BR)
    tl.store(TERMS, finite(load_column(query_rows(LSE, head), rows)) * -LOG2E)
    tl.store(TERMS + BR, row_term)  # past the last row it is 0, like dO, so those rows add nothing
    tl.store(SUMS + block * BR * WIDTH + tl.arange(0, BR * WIDTH), 0.0)


@triton.jit(do_not_specialize=["blocks"])
def finish_kernel(SUMS: tl.tensor, dQ: Strided, problem: Problem, blocks: tl.tensor, WIDTH: tl.constexpr) -> None:
    """Scale and round the sums of dQ, and undo the order in which `backward.add_dq` left them."""
    head, i, block = locate_block(problem, blocks)
    if i >= head.L:
        return
    dq = tl.load(SUMS + block * BR * WIDTH + tl.arange(0, BR * WIDTH))
    dq = (dq * (problem.prescale * problem.gain)).to(dQ.data.dtype.element_ty)
    dq = dq.reshape(WIDTH // 64, 4, 8, 8, 4, 2, 2).permute(1, 5, 3, 0, 2, 4, 6).reshape(BR, WIDTH)
    store_tile(query_rows(dQ, head), i, dq)
