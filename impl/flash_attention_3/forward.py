"""FlashAttention-3's forward kernel: one warp copies, and two warp groups compute 64 rows of a tile each.

A program's tiles form one stream of steps. A step starts the scores of one key block together with the product P V
of the block before it, even where that block belongs to the previous tile. So the stream has one empty tile at each
end: the first step adds zeros to rows that do not exist, and the last one's scores are dropped.

Keys are visited backwards. Only the first block of a tile then needs a mask, and every row sees some key of it.
"""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, warpgroup_mma_wait

from . import pipeline as pipe
from .pipeline import Buffer, Descriptor, Ring
from .products import (
    ROWS,
    by_row,
    from_column,
    operand_layout,
    pack,
    product_layout,
    start_adding,
    start_product,
    transposed,
    unpack,
    zeros,
)
from .schedule import Schedule, count_steps, tile_at
from .softmax import INF, LOG2E, first_block, next_block, normalize, partial_sums

BR = gl.constexpr(128)  # queries in a tile
BC = gl.constexpr(128)  # keys in a block


class Problem(NamedTuple):
    Q: Descriptor
    K: Descriptor
    V: Descriptor
    O: Descriptor
    LSE: gl.tensor
    L: gl.tensor
    S: gl.tensor
    group_size: gl.tensor  # query heads for each head of K and V
    causal: gl.tensor
    scale: gl.tensor
    prescale: gl.tensor  # a power of two that the careful sweep moves from the scale into Q
    schedule: Schedule


class Shared(NamedTuple):
    q: Buffer
    q_ring: Ring
    kv: Buffer  # keys and values alternate
    kv_ring: Ring
    o: Buffer  # one for each warp group
    failed: Buffer  # [2, BR]: the first and the last tile in which each row failed the guard


@gluon.jit
def locate(x: Problem, step: gl.tensor, end: gl.tensor) -> tuple[gl.tensor, gl.tensor, gl.tensor, gl.tensor]:
    """A tile's batch, head and first row, and where its last key block begins. Tile `end` is the empty one."""
    batch, head, i = tile_at(x.schedule, gl.minimum(step, end - 1))
    j = (x.S - 1) // BC
    j = gl.minimum(i, j) if x.causal else j
    return batch, head, i * BR, gl.where(step < end, j * BC, 0)


@gluon.jit
def produce(x: Problem, shared: Shared, first: gl.tensor, end: gl.tensor) -> None:
    """Copy Q, K and V in the order in which `consume` needs them, as far ahead as the rings allow."""
    kv, ring = shared.kv, shared.kv_ring
    n, v_batch, v_head, v_key = 0, 0, 0, x.S  # V runs one block behind K. Past its end it reads as zeros.
    for step in range(first, end + 1):
        batch, head, row, last_key = locate(x, step, end)
        pipe.fetch(x.Q, (batch, head, row, 0), shared.q, shared.q_ring, pipe.reserve(shared.q_ring, step - first))
        head //= x.group_size
        for key in range(last_key, -1, -BC):
            pipe.fetch(x.K, (batch, head, key, 0), kv, ring, pipe.reserve(ring, n))
            pipe.fetch(x.V, (v_batch, v_head, v_key, 0), kv, ring, pipe.reserve(ring, n + 1))
            n, v_batch, v_head, v_key = n + 2, batch, head, key


@gluon.jit
def take_queries(x: Problem, shared: Shared, n: gl.tensor, GROUP: gl.constexpr, REFERENCE: gl.constexpr) -> gl.tensor:
    """Move this warp group's queries into registers, which frees their buffer for the next tile's."""
    slot = pipe.receive(shared.q_ring, n)
    q = pipe.matrix(shared.q, slot).slice(ROWS * GROUP, ROWS).load(operand_layout(BC))
    fence_async_shared()  # or the copy engine could overwrite what is still being read
    pipe.release(shared.q_ring, slot)
    return (q * x.prescale).to(q.dtype) if REFERENCE == "careful" else q


@gluon.jit
def mask(x: Problem, s: gl.tensor, row: gl.tensor, key: gl.tensor) -> gl.tensor:
    """Hide the keys past the end, and under a causal mask those after each row."""
    if x.causal | (key + BC > x.S):
        rows = row + gl.arange(0, ROWS, gl.SliceLayout(1, s.type.layout))
        visible = gl.where(x.causal != 0, gl.minimum(rows + 1, x.S), x.S)
        s = gl.where(from_column(s, visible - key), -INF, s)
    return s


@gluon.jit
def consume(
    x: Problem,
    shared: Shared,
    first: gl.tensor,
    end: gl.tensor,
    GROUP: gl.constexpr,
    REFERENCE: gl.constexpr,
    PING_PONG: gl.constexpr,
) -> None:
    """Compute this warp group's rows of the tiles `first` to `end` - 1."""
    D: gl.constexpr = x.O.block_shape[3]
    ROW: gl.constexpr = gl.SliceLayout(1, product_layout(BC))
    kv, ring = shared.kv, shared.kv_ring
    scale = x.scale / x.prescale if REFERENCE == "careful" else x.scale
    c = scale * LOG2E
    first_failed, last_failed = gl.full([ROWS], 1 << 30, gl.int32, ROW), gl.full([ROWS], -1, gl.int32, ROW)

    n, batch, head, row = 0, 0, 0, x.L
    acc, words = zeros(D), pack(zeros(BC), kv.dtype)
    m, l = gl.zeros([ROWS], gl.float32, ROW), partial_sums(zeros(BC))
    pipe.open_turns(GROUP, PING_PONG)
    for step in range(first, end + 1):
        # The step between two tiles: the old one is finished and sent while the new one's first scores are computed.
        q = take_queries(x, shared, step - first, GROUP, REFERENCE)
        k_slot, v_slot = pipe.receive(ring, n), pipe.receive(ring, n + 1)
        k, v = pipe.matrix(kv, k_slot), pipe.matrix(kv, v_slot)
        p = unpack(words, v)
        pipe.await_turn(GROUP, PING_PONG)
        pv = start_adding(acc, p, v)
        pipe.pass_turn(GROUP, PING_PONG)
        qk = start_product(q, transposed(k))
        acc, p = warpgroup_mma_wait(1, deps=[pv, p])
        pipe.release(ring, v_slot)

        o, lse, trusted = normalize(acc, m, l, scale, REFERENCE)
        rows = row + gl.arange(0, ROWS, ROW)
        pipe.send(x.O, (batch, head, row, 0), shared.o.index(GROUP), o)
        gl.store(x.LSE + (batch * x.schedule.heads + head).to(gl.int64) * x.L + rows, lse, rows < x.L)
        failed = ~trusted & (rows < x.L)
        first_failed = gl.where(failed, gl.minimum(first_failed, step - 1), first_failed)
        last_failed = gl.where(failed, step - 1, last_failed)

        batch, head, row, last_key = locate(x, step, end)
        row += ROWS * GROUP
        s = warpgroup_mma_wait(0, deps=[qk])
        pipe.release(ring, k_slot)
        e, m, l = first_block(mask(x, s, row, last_key), c, REFERENCE)
        acc, words = zeros(D), pack(e, kv.dtype)
        n += 2
        if step < end:
            k_slot = pipe.receive(ring, n)

        # The steps within a tile (Algorithm 2): the softmax of one block runs during the P V of the block before.
        for _ in range(0, last_key, BC):
            v_slot = pipe.receive(ring, n + 1)
            k, v = pipe.matrix(kv, k_slot), pipe.matrix(kv, v_slot)
            p = unpack(words, v)
            pipe.await_turn(GROUP, PING_PONG)
            qk = start_product(q, transposed(k))
            pipe.pass_turn(GROUP, PING_PONG and REFERENCE == "frozen")
            pv = start_adding(acc, p, v)
            pipe.pass_turn(GROUP, PING_PONG and REFERENCE != "frozen")  # with a rescale, passing it late is faster
            s = warpgroup_mma_wait(1, deps=[qk])
            pipe.release(ring, k_slot)
            e, m, l, rescale = next_block(s, m, l, c, REFERENCE)
            n += 2
            k_slot = pipe.receive(ring, n)  # here, its branch keeps ptxas from moving the wait ahead of the softmax
            acc, p = warpgroup_mma_wait(0, deps=[pv, p])
            pipe.release(ring, v_slot)
            acc, words = acc * by_row(rescale, acc), pack(e, kv.dtype)

    pipe.close_turns(GROUP, PING_PONG)
    pipe.finish_sending()  # or a failed tile could land on top of its second attempt
    if REFERENCE != "careful":
        shared.failed.index(0).slice(ROWS * GROUP, ROWS).store(first_failed)
        shared.failed.index(1).slice(ROWS * GROUP, ROWS).store(last_failed)


@gluon.jit
def sweep(
    x: Problem, failed: Buffer, first: gl.tensor, end: gl.tensor, REFERENCE: gl.constexpr, PING_PONG: gl.constexpr
) -> None:
    """Give each warp its role for the tiles `first` to `end` - 1."""
    SLOTS: gl.constexpr = 5 if x.K.block_shape[3] == 128 else 8
    q, q_ring = pipe.buffers_for(x.Q, 1), pipe.open_ring(1, WRITERS=1, READERS=2)
    kv, kv_ring = pipe.buffers_for(x.K, SLOTS), pipe.open_ring(SLOTS, WRITERS=1, READERS=2)
    shared = Shared(q, q_ring, kv, kv_ring, pipe.buffers_for(x.O, 2), failed)
    gl.warp_specialize(
        [
            (consume, (x, shared, first, end, 0, REFERENCE, PING_PONG)),
            (consume, (x, shared, first, end, 1, REFERENCE, PING_PONG)),
            (produce, (x, shared, first, end)),
        ],
        worker_num_warps=[4, 1],  # of all roles but the first, which takes the kernel's own four
        worker_num_regs=[240, 24],
    )
    pipe.close_ring(q_ring)
    pipe.close_ring(kv_ring)


@gluon.jit(do_not_specialize=["L", "S", "group_size", "causal", "tiles", "tiles_per_head", "heads", "paired"])
def forward_kernel(
    Q: Descriptor, K: Descriptor, V: Descriptor, O: Descriptor, LSE: gl.tensor,
    L: gl.tensor, S: gl.tensor, group_size: gl.tensor, causal: gl.tensor, scale: gl.tensor, prescale: gl.tensor,
    tiles: gl.tensor, tiles_per_head: gl.tensor, heads: gl.tensor, paired: gl.tensor,
    REFERENCE: gl.constexpr, PING_PONG: gl.constexpr,
) -> None:  # fmt: skip
    """Sweep this program's tiles quickly, then carefully from the first to the last that failed the guard, if any."""
    schedule = Schedule(tiles, tiles_per_head, heads, paired)
    x = Problem(Q, K, V, O, LSE, L, S, group_size, causal, scale, prescale, schedule)
    failed = gl.allocate_shared_memory(gl.int32, [2, BR], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    sweep(x, failed, gl.to_tensor(0), count_steps(schedule), REFERENCE, PING_PONG)

    EVERY_WARP: gl.constexpr = gl.BlockedLayout([BR // 32], [32], [4], [0])
    first, last = gl.min(failed.index(0).load(EVERY_WARP), 0), gl.max(failed.index(1).load(EVERY_WARP), 0)
    if first <= last:
        sweep(x, failed, first, last + 1, "careful", PING_PONG)
