"""dK and dV for heads wider than 128, where one warp group's registers cannot hold both.

So the two groups share a tile of 64 keys. One computes Pᵀ and sums dV. It hands Pᵀ to the other, which computes dPᵀ and
sums dK. The portable kernel has already found dQ and D: adding up dQ from here would take longer than the products.
"""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import warpgroup_mma_wait

from . import pipeline as pipe
from .blocks import BR, locate, unmasked
from .pipeline import Buffer, Descriptor, Ring
from .products import ROWS, operand_layout, pieces, product_layout, start_adding, start_scores, zeros
from .schedule import count_steps
from .scores import Scores, recomputed, seen
from .sequences import Sequences, Tile, key_block, query_block, schedule_of
from .softmax import LOG2E


class Problem(NamedTuple):
    Q: Descriptor
    K: Descriptor
    V: Descriptor
    DO: Descriptor
    DK: Descriptor
    DV: Descriptor
    LSE: gl.tensor
    D: gl.tensor  # rowsum(dO ∘ O)
    sequences: Sequences
    scores: Scores
    tokens: gl.tensor  # the rows of one head of Q
    group_size: gl.tensor  # query heads for each head of K and V


class Shared(NamedTuple):
    k: Buffer
    k_ring: Ring
    v: Buffer
    v_ring: Ring
    q: Buffer
    do: Buffer
    q_ring: Ring  # for both
    p: Buffer  # Pᵀ, times the soft cap's slope
    p_ring: Ring
    out: Buffer  # one for each warp group


@gluon.jit
def produce(x: Problem, shared: Shared, WIDTH: gl.constexpr) -> None:
    """Copy each tile's keys and values, and then the blocks of queries that see them."""
    n = 0
    for step in range(count_steps(x.sequences.schedule)):
        tile, key, first, end = locate(x.sequences, x.scores, step, ROWS)
        k_at, v_at = key_block(x.K, tile, tile.head, key), key_block(x.V, tile, tile.head, key)
        pipe.fetch(x.K, k_at, shared.k, shared.k_ring, pipe.reserve(shared.k_ring, step), WIDTH)
        pipe.fetch(x.V, v_at, shared.v, shared.v_ring, pipe.reserve(shared.v_ring, step))
        for head in range(tile.head * x.group_size, (tile.head + 1) * x.group_size):
            for i in range(first, end):
                slot, block = pipe.reserve(shared.q_ring, n), query_block(x.Q, tile, head, i * BR)
                pipe.fetch(x.Q, block, shared.q, shared.q_ring, slot, WIDTH)
                pipe.fetch(x.DO, block, shared.do, shared.q_ring, slot)
                n += 1


@gluon.jit
def of_queries(x: Problem, X: gl.tensor, tile: Tile, head: gl.tensor, i: gl.tensor) -> gl.tensor:
    """The logsumexp or D of each query of block i. Past the last query, dO is 0 and any number will do."""
    rows = i * BR + gl.arange(0, BR, gl.SliceLayout(0, product_layout(BR)))
    head += tile.batch * x.sequences.schedule.heads * x.group_size
    return gl.load(X + head.to(gl.int64) * x.tokens + tile.first_query + rows, rows < tile.L, 0.0)


@gluon.jit
def sum_dv(x: Problem, shared: Shared, WIDTH: gl.constexpr) -> None:
    """dV = Pᵀ dO."""
    VALUE_WIDTH: gl.constexpr = shared.v.shape[-1]
    n = 0
    for step in range(count_steps(x.sequences.schedule)):
        tile, key, first, end = locate(x.sequences, x.scores, step, ROWS)
        start, stop = unmasked(x.scores, tile, key, first, end)
        k, dv = pieces(pipe.matrix(shared.k, pipe.receive(shared.k_ring, step)), WIDTH), zeros(VALUE_WIDTH)
        for head in range(tile.head * x.group_size, (tile.head + 1) * x.group_size):
            for i in range(first, end):
                lse = of_queries(x, x.LSE, tile, head, i)
                slot = pipe.receive(shared.q_ring, n)
                s = warpgroup_mma_wait(0, deps=[start_scores(k, pipe.matrix(shared.q, slot))])  # [keys, queries]
                p, slope = recomputed(x.scores, s, lse * -LOG2E)
                if (i < start) | (i >= stop):
                    p = seen(x.scores, tile, p, key, i * BR)
                p_slot = pipe.reserve(shared.p_ring, n)
                shared.p.index(p_slot).store((p * slope).to(shared.p.dtype))
                pipe.publish(shared.p_ring, p_slot)
                p = gl.convert_layout(p.to(shared.p.dtype), operand_layout(VALUE_WIDTH))
                dv, p = warpgroup_mma_wait(0, deps=[start_adding(dv, p, pipe.matrix(shared.do, slot)), p])
                pipe.release(shared.q_ring, slot)
                n += 1
        pipe.release(shared.k_ring, 0)
        pipe.send(x.DV, key_block(x.DV, tile, tile.head, key), shared.out.index(0), dv)
    pipe.finish_sending()


@gluon.jit
def sum_dk(x: Problem, shared: Shared) -> None:
    """dK = dSᵀ Q, where dSᵀ = Pᵀ ∘ (V dOᵀ - D)."""
    WIDTH: gl.constexpr = shared.k.shape[-1]
    n = 0
    for step in range(count_steps(x.sequences.schedule)):
        tile, key, first, end = locate(x.sequences, x.scores, step, ROWS)
        v, dk = (pipe.matrix(shared.v, pipe.receive(shared.v_ring, step)),), zeros(WIDTH)
        for head in range(tile.head * x.group_size, (tile.head + 1) * x.group_size):
            for i in range(first, end):
                D = of_queries(x, x.D, tile, head, i)
                slot = pipe.receive(shared.q_ring, n)
                dp = warpgroup_mma_wait(0, deps=[start_scores(v, pipe.matrix(shared.do, slot))])
                p_slot = pipe.receive(shared.p_ring, n)
                p = shared.p.index(p_slot).load(dp.type.layout)
                pipe.release(shared.p_ring, p_slot)
                ds = gl.convert_layout((p.to(gl.float32) * (dp - D[None, :])).to(p.dtype), operand_layout(WIDTH))
                dk, ds = warpgroup_mma_wait(0, deps=[start_adding(dk, ds, pipe.matrix(shared.q, slot)), ds])
                pipe.release(shared.q_ring, slot)
                n += 1
        pipe.release(shared.v_ring, 0)
        pipe.send(x.DK, key_block(x.DK, tile, tile.head, key), shared.out.index(1), dk * x.scores.scale)
    pipe.finish_sending()


@gluon.jit(do_not_specialize=range(6, 24))
def wide_backward_kernel(
    Q: Descriptor, K: Descriptor, V: Descriptor, DO: Descriptor, DK: Descriptor, DV: Descriptor,
    LSE: gl.tensor, D: gl.tensor,
    Table: gl.tensor, L: gl.tensor, S: gl.tensor, tiles: gl.tensor, tiles_per_head: gl.tensor, heads: gl.tensor,
    paired: gl.tensor, before: gl.tensor, softcap: gl.tensor, Seed: gl.tensor, dropout_p: gl.tensor, after: gl.tensor,
    corner: gl.tensor, scale: gl.tensor, tokens: gl.tensor, group_size: gl.tensor, WIDTH: gl.constexpr,
) -> None:  # fmt: skip
    sequences = Sequences(schedule_of(Table, tiles, tiles_per_head, heads, paired), L, S, Table)
    scores = Scores(before, softcap, Seed, dropout_p, after, corner, scale)
    x = Problem(Q, K, V, DO, DK, DV, LSE, D, sequences, scores, tokens, group_size)
    BUFFER_WIDTH: gl.constexpr = 256 if WIDTH == 192 else WIDTH  # dK is computed that wide, and the rest dropped
    SLOTS: gl.constexpr = 2 if V.block_shape[-1] == BUFFER_WIDTH else 3
    shared = Shared(
        pipe.buffers_for(K, 1, BUFFER_WIDTH),
        pipe.open_ring(1, WRITERS=1, READERS=1),
        pipe.buffers_for(V, 1),
        pipe.open_ring(1, WRITERS=1, READERS=1),
        pipe.buffers_for(Q, SLOTS, BUFFER_WIDTH),
        pipe.buffers_for(DO, SLOTS),
        pipe.open_ring(SLOTS, WRITERS=2, READERS=2),
        gl.allocate_shared_memory(Q.dtype, [2, ROWS, BR], gl.NVMMASharedLayout(128, 16)),
        pipe.open_ring(2, WRITERS=1, READERS=1),
        pipe.buffers_for(DK, 2),
    )
    gl.warp_specialize(
        [(sum_dv, (x, shared, WIDTH)), (sum_dk, (x, shared)), (produce, (x, shared, WIDTH))],
        worker_num_warps=[4, 1],
        worker_num_regs=[232, 40],
    )
