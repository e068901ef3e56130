"""FlashAttention-3's backward kernel: a tile is 128 keys, whose dK and dV stay in registers while the queries pass.

One warp copies, and two warp groups take 64 keys each. They compute Sᵀ and dPᵀ, with keys as rows, so that Pᵀ and dSᵀ
are left operands as they stand. Only dQ = dS K needs both groups' keys: they meet in shared memory, and the copy
engine adds the product to an fp32 sum in global memory, in whatever order the programs get there.
"""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import warpgroup_mma_wait

from ..attention.dropout import kept
from . import pipeline as pipe
from .blocks import BR, locate, unmasked
from .pipeline import Buffer, Descriptor, Ring
from .products import ROWS, operand_layout, start_adding, start_product, transposed, zeros
from .releases import async_atomic_add, reinterpret
from .rows import first_block
from .schedule import count_steps
from .scores import Scores, places, recomputed, seen, survivor_scale
from .sequences import Sequences, Tile, key_block, query_block, schedule_of

BC = gl.constexpr(128)  # keys in a tile


class Problem(NamedTuple):
    Q: Descriptor
    K: Descriptor
    V: Descriptor
    DO: Descriptor
    TERMS: Descriptor  # for each block of queries, -logsumexp · log2(e) and then D = rowsum(dO ∘ O)
    SUMS: Descriptor  # of dQ, in pieces of 64 × 64
    DK: Descriptor
    DV: Descriptor
    sequences: Sequences
    scores: Scores
    blocks: gl.tensor  # of queries, in one head of TERMS and SUMS
    group_size: gl.tensor  # query heads for each head of K and V


class Shared(NamedTuple):
    kv: Buffer  # values and keys alternate
    kv_ring: Ring
    q: Buffer
    do: Buffer
    terms: Buffer
    q_ring: Ring  # for the three above
    ds: Buffer  # dSᵀ, half from each warp group
    ds_ring: Ring
    dq: Buffer
    dkv: Buffer  # one for each warp group


class Keys(NamedTuple):
    """A warp group's view of a tile."""

    tile: Tile
    key: gl.tensor  # the first of its own
    k: gl.tensor  # its own keys and values, in registers or in shared memory
    v: gl.tensor
    both: Buffer  # the keys of both groups


@gluon.jit
def base_of(x: Problem, tile: Tile, head: gl.tensor) -> gl.tensor:
    """Where the blocks of one query head begin in TERMS and SUMS."""
    return first_block(tile.b, tile.batch, head, tile.first_query, x.sequences.schedule.heads * x.group_size, x.blocks)


@gluon.jit
def produce(x: Problem, shared: Shared) -> None:
    """Copy each tile's keys and values, and then the blocks of queries that see them."""
    n = 0
    for step in range(count_steps(x.sequences.schedule)):
        tile, key, first, end = locate(x.sequences, x.scores, step, BC)
        k_at, v_at = key_block(x.K, tile, tile.head, key), key_block(x.V, tile, tile.head, key)
        pipe.fetch(x.V, v_at, shared.kv, shared.kv_ring, pipe.reserve(shared.kv_ring, 2 * step))
        pipe.fetch(x.K, k_at, shared.kv, shared.kv_ring, pipe.reserve(shared.kv_ring, 2 * step + 1))
        for head in range(tile.head * x.group_size, (tile.head + 1) * x.group_size):
            base = base_of(x, tile, head)
            for i in range(first, end):
                slot, block = pipe.reserve(shared.q_ring, n), query_block(x.Q, tile, head, i * BR)
                pipe.fetch(x.Q, block, shared.q, shared.q_ring, slot)
                pipe.fetch(x.DO, block, shared.do, shared.q_ring, slot)
                pipe.fetch(x.TERMS, (base + i,), shared.terms, shared.q_ring, slot)
                n += 1


@gluon.jit
def start_dq(shared: Shared, n: gl.tensor, keys: Buffer, PIECE: gl.constexpr) -> tuple[gl.tensor, gl.tensor]:
    """Start 64 columns of dS K, once both halves of dS are there. Also returns their slot."""
    slot = pipe.receive(shared.ds_ring, n)
    return start_product(transposed(shared.ds.index(slot)), keys.slice(64 * PIECE, 64, dim=1)), slot


@gluon.jit
def add_dq(x: Problem, piece: gl.tensor, dq: gl.tensor, buffer: Buffer, IN_FLIGHT: gl.constexpr) -> None:
    """Add a piece to the sums in the order of the threads' registers, so that no two stores meet in one bank."""
    dq = dq.reshape([4, 2, 8, 8, 4, 2])  # row = (warp, half, quad), column = (pair, thread, element)
    pipe.stage(buffer, dq.permute((0, 3, 2, 4, 1, 5)).reshape(buffer.shape), IN_FLIGHT)
    async_atomic_add(x.SUMS, (piece * buffer.shape[0], 0), buffer)


@gluon.jit
def absorb_queries(
    x: Problem,
    shared: Shared,
    keys: Keys,
    dk: gl.tensor,
    dv: gl.tensor,
    n: gl.tensor,
    head: gl.tensor,
    i: gl.tensor,
    GROUP: gl.constexpr,
    MASK: gl.constexpr,
) -> tuple[gl.tensor, gl.tensor]:
    """Add what block i of one head's queries, item n of the rings, gives to the three gradients (Algorithm 3)."""
    D: gl.constexpr = dk.shape[1]
    slot = pipe.receive(shared.q_ring, n)
    q, do, terms = pipe.matrix(shared.q, slot), pipe.matrix(shared.do, slot), shared.terms.index(slot).reshape([2 * BR])
    kq = start_product(keys.k, transposed(q))
    vdo = start_product(keys.v, transposed(do))

    s = warpgroup_mma_wait(1, deps=[kq])  # [keys, queries]
    QUERY: gl.constexpr = gl.SliceLayout(0, s.type.layout)
    p, slope = recomputed(x.scores, s, terms.slice(0, BR).load(QUERY))
    if MASK:
        p = seen(x.scores, keys.tile, p, keys.key, i * BR)
    weight = p * slope
    if x.scores.Seed is not None:
        own, queries = places(s, keys.key, i * BR)
        keep = kept(x.scores.Seed, x.scores.dropout_p, keys.tile.b, head, queries, own)
        p = gl.where(keep, p, 0.0)
    p = p.to(q.dtype)
    dp = warpgroup_mma_wait(0, deps=[vdo])
    if x.scores.Seed is not None:
        dp = gl.where(keep, dp * survivor_scale(x.scores), 0.0)
    ds = (weight * (dp - terms.slice(BR, BR).load(QUERY)[None, :])).to(q.dtype)
    p, ds = gl.convert_layout(p, operand_layout(D)), gl.convert_layout(ds, operand_layout(D))

    dv = start_adding(dv, p, do)
    if D == 64:
        dk = start_adding(dk, ds, q)
    ds_slot = pipe.reserve(shared.ds_ring, n)
    shared.ds.index(ds_slot).slice(ROWS * GROUP, ROWS).store(gl.convert_layout(ds, s.type.layout))
    pipe.publish(shared.ds_ring, ds_slot)
    if D == 128:  # each warp group takes half of dQ, and stores it while its dK is computed
        dsk, ds_slot = start_dq(shared, n, keys.both, GROUP)
        dk = start_adding(dk, ds, q)
        dq = warpgroup_mma_wait(1, deps=[dsk])
        pipe.release(shared.ds_ring, ds_slot)
        add_dq(x, (base_of(x, keys.tile, head) + i) * 2 + GROUP, dq, shared.dq.index(GROUP), 0)
    dk, dv, p, ds = warpgroup_mma_wait(0, deps=[dk, dv, p, ds])
    pipe.release(shared.q_ring, slot)
    return dk, dv


@gluon.jit
def consume(x: Problem, shared: Shared, GROUP: gl.constexpr) -> None:
    """Compute dK and dV for this warp group's keys of each tile, summed over the query heads that share them."""
    D: gl.constexpr = x.Q.block_shape[-1]
    n = 0
    for step in range(count_steps(x.sequences.schedule)):
        tile, key, first, end = locate(x.sequences, x.scores, step, BC)
        key += ROWS * GROUP
        start, stop = unmasked(x.scores, tile, key, first, end)
        v_slot, k_slot = pipe.receive(shared.kv_ring, 2 * step), pipe.receive(shared.kv_ring, 2 * step + 1)
        both, values = pipe.matrix(shared.kv, k_slot), pipe.matrix(shared.kv, v_slot)
        k, v = both.slice(ROWS * GROUP, ROWS), values.slice(ROWS * GROUP, ROWS)
        if D == 64 and x.scores.Seed is None:  # there are registers to spare, and shared memory's bandwidth is short
            k, v = k.load(operand_layout(BR)), v.load(operand_layout(BR))
        keys = Keys(tile, key, k, v, both)

        dk, dv = zeros(D), zeros(D)
        for head in range(tile.head * x.group_size, (tile.head + 1) * x.group_size):
            for i in range(first, start):
                dk, dv = absorb_queries(x, shared, keys, dk, dv, n, head, i, GROUP, MASK=True)
                n += 1
            for i in range(start, stop):
                dk, dv = absorb_queries(x, shared, keys, dk, dv, n, head, i, GROUP, MASK=False)
                n += 1
            if x.scores.before is not None:
                for i in range(stop, end):
                    dk, dv = absorb_queries(x, shared, keys, dk, dv, n, head, i, GROUP, MASK=True)
                    n += 1
        pipe.release(shared.kv_ring, v_slot)
        pipe.release(shared.kv_ring, k_slot)
        pipe.send(x.DV, key_block(x.DV, tile, tile.head, key), shared.dkv.index(GROUP), dv * survivor_scale(x.scores))
        pipe.send(x.DK, key_block(x.DK, tile, tile.head, key), shared.dkv.index(GROUP), dk * x.scores.scale)
    pipe.finish_sending()


@gluon.jit
def write_dq(x: Problem, shared: Shared) -> None:
    """At width 64 a third warp group computes dQ, so that the other two need not keep in step."""
    n = 0
    for step in range(count_steps(x.sequences.schedule)):
        tile, _key, first, end = locate(x.sequences, x.scores, step, BC)
        pipe.release(shared.kv_ring, pipe.receive(shared.kv_ring, 2 * step))  # it has no use for V
        k_slot = pipe.receive(shared.kv_ring, 2 * step + 1)
        for head in range(tile.head * x.group_size, (tile.head + 1) * x.group_size):
            base = base_of(x, tile, head)
            for i in range(first, end):
                dsk, slot = start_dq(shared, n, pipe.matrix(shared.kv, k_slot), 0)
                dq = warpgroup_mma_wait(0, deps=[dsk])
                pipe.release(shared.ds_ring, slot)
                add_dq(x, base + i, dq, shared.dq.index(n & 1), 1)
                n += 1
        pipe.release(shared.kv_ring, k_slot)
    pipe.finish_sending()


@gluon.jit
def allocate(x: Problem) -> Shared:
    D: gl.constexpr = x.Q.block_shape[-1]
    KV_SLOTS: gl.constexpr = 4 if D == 64 else 2
    Q_SLOTS: gl.constexpr = 4 if D == 64 else 3
    dq = pipe.buffers_for(x.SUMS, 2)
    return Shared(
        pipe.buffers_for(x.K, KV_SLOTS),
        pipe.open_ring(KV_SLOTS, WRITERS=1, READERS=3 if D == 64 else 2),
        pipe.buffers_for(x.Q, Q_SLOTS),
        pipe.buffers_for(x.DO, Q_SLOTS),
        pipe.buffers_for(x.TERMS, Q_SLOTS),
        pipe.open_ring(Q_SLOTS, WRITERS=3, READERS=2),
        gl.allocate_shared_memory(x.Q.dtype, [2, BC, BR], gl.NVMMASharedLayout(128, 16)),
        pipe.open_ring(2, WRITERS=2, READERS=1 if D == 64 else 2),
        dq,
        # At width 128 memory is short, and each warp group's buffer for dQ serves its dK and dV too.
        pipe.buffers_for(x.DK, 2)
        if D == 64
        else reinterpret(dq, x.DK.dtype, pipe.stacked(2, x.DK.block_shape), x.DK.layout),
    )


@gluon.jit(do_not_specialize=range(8, 24))
def backward_kernel(
    Q: Descriptor, K: Descriptor, V: Descriptor, DO: Descriptor,
    TERMS: Descriptor, SUMS: Descriptor, DK: Descriptor, DV: Descriptor,
    Table: gl.tensor, L: gl.tensor, S: gl.tensor, tiles: gl.tensor, tiles_per_head: gl.tensor, heads: gl.tensor,
    paired: gl.tensor, before: gl.tensor, softcap: gl.tensor, Seed: gl.tensor, dropout_p: gl.tensor, after: gl.tensor,
    corner: gl.tensor, scale: gl.tensor, blocks: gl.tensor, group_size: gl.tensor,
) -> None:  # fmt: skip
    sequences = Sequences(schedule_of(Table, tiles, tiles_per_head, heads, paired), L, S, Table)
    scores = Scores(before, softcap, Seed, dropout_p, after, corner, scale)
    x = Problem(Q, K, V, DO, TERMS, SUMS, DK, DV, sequences, scores, blocks, group_size)
    shared = allocate(x)
    if Q.block_shape[-1] == 64:
        gl.warp_specialize(
            [(consume, (x, shared, 0)), (consume, (x, shared, 1)), (write_dq, (x, shared)), (produce, (x, shared))],
            worker_num_warps=[4, 4, 1],
            worker_num_regs=[208, 72, 24],
        )
    else:  # dK, dV, S and dP take 192 registers a thread, which leaves too few for a third warp group
        gl.warp_specialize(
            [(consume, (x, shared, 0)), (consume, (x, shared, 1)), (produce, (x, shared))],
            worker_num_warps=[4, 1],
            worker_num_regs=[240, 24],
        )
