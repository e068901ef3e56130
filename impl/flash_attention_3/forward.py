"""FlashAttention-3's forward kernel: one warp copies, and two warp groups compute 64 rows of a tile each.

A program's tiles form one stream of steps. A step starts the scores of one key block together with the product P V
of the block before it, even where that block belongs to the previous tile. So the stream has one empty tile at each
end: the first step adds zeros to rows that do not exist, and the last one's scores are dropped.

Keys are visited backwards. In an ALIGNED call only the first block of a tile then needs a mask, and every row sees
some key of it. In any other, each step asks whether its block needs one.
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
    in_registers,
    pack,
    pieces,
    product_layout,
    start_adding,
    start_scores,
    unpack,
    zeros,
)
from .schedule import count_steps
from .scores import Scores, capped, dropped, end_of_keys, first_key, outer_scale, row_numbers, survivor_scale
from .sequences import Sequences, Tile, key_block, query_block, schedule_of, tile_of
from .softmax import INF, LOG2E, adopt_reference, first_block, next_block, normalize, partial_sums

BR = gl.constexpr(128)  # queries in a tile


class Problem(NamedTuple):
    Q: Descriptor
    K: Descriptor
    V: Descriptor
    O: Descriptor
    LSE: gl.tensor
    Sinks: gl.tensor  # or None
    sequences: Sequences
    scores: Scores
    tokens: gl.tensor  # the rows of one head of Q
    group_size: gl.tensor  # query heads for each head of K and V
    prescale: gl.tensor  # a power of two that the careful sweep moves from the scale into Q


class Design(NamedTuple):
    """What a variant of the kernel is compiled for."""

    WIDTH: gl.constexpr  # of Q and K, rounded up to a multiple of 64
    VALUE_WIDTH: gl.constexpr  # rounded up to a power of two
    BUFFER_WIDTH: gl.constexpr  # the power of two that holds either
    BC: gl.constexpr  # keys in a block
    SLOTS: gl.constexpr  # blocks of K and V in shared memory
    ALIGNED: gl.constexpr
    PING_PONG: gl.constexpr


class Shared(NamedTuple):
    q: Buffer
    q_ring: Ring
    kv: Buffer  # keys and values alternate
    kv_ring: Ring
    o: Buffer  # one for each warp group
    failed: Buffer  # [2, BR]: the first and the last tile in which each row failed the guard


@gluon.jit
def locate(x: Problem, step: gl.tensor, end: gl.tensor, BC: gl.constexpr) -> tuple[Tile, gl.tensor, gl.tensor]:
    """A tile, and where its first and last blocks of keys begin. It has at least one. Tile `end` is the empty one."""
    tile = tile_of(x.sequences, gl.minimum(step, end - 1))
    row = tile.index * BR
    last = gl.maximum(end_of_keys(x.scores, tile, gl.minimum(row + BR, tile.L) - 1) - 1, 0) // BC * BC
    first = gl.minimum(first_key(x.scores, tile, row) // BC * BC, last)
    return tile, first, gl.where(step < end, last, first)


@gluon.jit
def produce(x: Problem, shared: Shared, first: gl.tensor, end: gl.tensor, DESIGN: gl.constexpr) -> None:
    """Copy Q, K and V in the order in which `consume` frees their buffers, as far ahead as the rings allow."""
    BC: gl.constexpr = DESIGN.BC  # Triton runs a loop backwards only if its step is a constexpr
    kv, ring = shared.kv, shared.kv_ring
    tile = tile_of(x.sequences, first)
    n, v_at = 0, key_block(x.V, tile, first * 0, tile.S)  # V runs one block behind K. Past its end it reads as zeros.
    for step in range(first, end + 1):
        tile, low, high = locate(x, step, end, BC)
        q_at, head = query_block(x.Q, tile, tile.head, tile.index * BR), tile.head // x.group_size
        if DESIGN.VALUE_WIDTH <= 128:
            pipe.fetch(x.Q, q_at, shared.q, shared.q_ring, pipe.reserve(shared.q_ring, step - first), DESIGN.WIDTH)
        for key in range(high, low - 1, -BC):
            pipe.fetch(x.K, key_block(x.K, tile, head, key), kv, ring, pipe.reserve(ring, n), DESIGN.WIDTH)
            pipe.fetch(x.V, v_at, kv, ring, pipe.reserve(ring, n + 1), DESIGN.VALUE_WIDTH)
            n, v_at = n + 2, key_block(x.V, tile, head, key)
            if DESIGN.VALUE_WIDTH > 128 and key == high:
                pipe.fetch(x.Q, q_at, shared.q, shared.q_ring, pipe.reserve(shared.q_ring, step - first), DESIGN.WIDTH)


@gluon.jit
def take_queries(
    x: Problem, shared: Shared, n: gl.tensor, GROUP: gl.constexpr, DESIGN: gl.constexpr, REFERENCE: gl.constexpr
) -> gl.tuple:
    """Move this warp group's queries into registers, which frees their buffer for the next tile's.

    Values of width 256 leave no registers for that. The queries then stay where they are, until `done_with_queries`.
    """
    slot = pipe.receive(shared.q_ring, n)
    q = pieces(pipe.matrix(shared.q, slot).slice(ROWS * GROUP, ROWS), DESIGN.WIDTH)
    if DESIGN.VALUE_WIDTH <= 128:
        q = in_registers(q, x.prescale if REFERENCE == "careful" else None, DESIGN.BC)
        fence_async_shared()  # or the copy engine could overwrite what is still being read
        pipe.release(shared.q_ring, slot)
    elif REFERENCE == "careful":
        for piece in gl.static_range(len(q)):
            scaled = (q[piece].load(product_layout(64)) * x.prescale).to(q[piece].dtype)
            pipe.thread_barrier()
            q[piece].store(scaled)
        pipe.announce()
    return q


@gluon.jit
def done_with_queries(shared: Shared, is_last_block: gl.tensor, DESIGN: gl.constexpr) -> None:
    if DESIGN.VALUE_WIDTH > 128 and is_last_block:
        pipe.release(shared.q_ring, 0)


@gluon.jit
def hide_late_keys(x: Problem, tile: Tile, s: gl.tensor, row: gl.tensor, key: gl.tensor) -> gl.tensor:
    """Hide the keys past the end, and those that come too late for each row."""
    return gl.where(from_column(s, end_of_keys(x.scores, tile, row_numbers(s, row)) - key), -INF, s)


@gluon.jit
def hide_early_keys(x: Problem, tile: Tile, s: gl.tensor, row: gl.tensor, key: gl.tensor) -> gl.tensor:
    """Hide the keys that have left each row's window."""
    if x.scores.before is not None and key < first_key(x.scores, tile, row + ROWS - 1):
        s = gl.where(from_column(s, first_key(x.scores, tile, row_numbers(s, row)) - key), s, -INF)
    return s


@gluon.jit
def consume(
    x: Problem,
    shared: Shared,
    first: gl.tensor,
    end: gl.tensor,
    GROUP: gl.constexpr,
    DESIGN: gl.constexpr,
    REFERENCE: gl.constexpr,
) -> None:
    """Compute this warp group's rows of the tiles `first` to `end` - 1."""
    D: gl.constexpr = DESIGN.VALUE_WIDTH
    BC: gl.constexpr = DESIGN.BC
    PING_PONG: gl.constexpr = DESIGN.PING_PONG
    ROW: gl.constexpr = gl.SliceLayout(1, product_layout(BC))
    kv, ring, heads = shared.kv, shared.kv_ring, x.sequences.schedule.heads
    inner_scale = x.scores.scale / x.prescale if REFERENCE == "careful" else x.scores.scale
    scale = outer_scale(x.scores, inner_scale)
    c = scale * LOG2E
    first_failed, last_failed = gl.full([ROWS], 1 << 30, gl.int32, ROW), gl.full([ROWS], -1, gl.int32, ROW)

    tile = tile_of(x.sequences, first)
    n, row = 0, tile.L
    acc, words = zeros(D), pack(zeros(BC), kv.dtype)
    m, l = gl.zeros([ROWS], gl.float32, ROW), partial_sums(zeros(BC))
    pipe.open_turns(GROUP, PING_PONG)
    for step in range(first, end + 1):
        # The step between two tiles: the old one is finished and sent while the new one's first scores are computed.
        q = take_queries(x, shared, step - first, GROUP, DESIGN, REFERENCE)
        k_slot, v_slot = pipe.receive(ring, n), pipe.receive(ring, n + 1)
        k, v = pipe.matrix(kv, k_slot), pipe.matrix(kv, v_slot).slice(0, D, dim=1)
        p = unpack(words, v)
        pipe.await_turn(GROUP, PING_PONG)
        pv = start_adding(acc, p, v)
        pipe.pass_turn(GROUP, PING_PONG)
        qk = start_scores(q, k)
        sink = None if x.Sinks is None else gl.load(x.Sinks + tile.head).to(gl.float32)
        acc, p = warpgroup_mma_wait(len(q), deps=[pv, p])
        pipe.release(ring, v_slot)

        o, lse, trusted = normalize(acc, m, l, scale, sink, survivor_scale(x.scores), REFERENCE)
        rows = row + gl.arange(0, ROWS, ROW)
        pipe.send(x.O, query_block(x.O, tile, tile.head, row), shared.o.index(GROUP), o)
        LSE = x.LSE + (tile.batch * heads + tile.head).to(gl.int64) * x.tokens + tile.first_query
        gl.store(LSE + rows, lse, rows < tile.L)
        failed = ~trusted & (rows < tile.L)
        first_failed = gl.where(failed, gl.minimum(first_failed, step - 1), first_failed)
        last_failed = gl.where(failed, step - 1, last_failed)

        tile, low, high = locate(x, step, end, BC)
        row = tile.index * BR + ROWS * GROUP
        whole = end_of_keys(x.scores, tile, row)  # every row of this group sees up to here
        s = warpgroup_mma_wait(0, deps=[qk])
        pipe.release(ring, k_slot)
        done_with_queries(shared, high == low, DESIGN)
        s = hide_early_keys(x, tile, capped(x.scores, s, inner_scale), row, high)
        if high + BC > whole:
            s = hide_late_keys(x, tile, s, row, high)
        e, m, l = first_block(s, c, REFERENCE)
        if not DESIGN.ALIGNED:
            # A row that sees no key gets ℓ = 1, a quarter in each thread (flash_attention.masked_rows).
            rows = row + gl.arange(0, ROWS, ROW)
            l += by_row(gl.where(first_key(x.scores, tile, rows) < end_of_keys(x.scores, tile, rows), 0.0, 0.25), l)
        acc, words = zeros(D), pack(dropped(x.scores, tile, e, row, high), kv.dtype)
        n += 2
        if step < end:
            k_slot = pipe.receive(ring, n)

        # The steps within a tile (Algorithm 2): the softmax of one block runs during the P V of the block before.
        for key in range(high - BC, low - 1, -BC):
            v_slot = pipe.receive(ring, n + 1)
            k, v = pipe.matrix(kv, k_slot), pipe.matrix(kv, v_slot).slice(0, D, dim=1)
            p = unpack(words, v)
            pipe.await_turn(GROUP, PING_PONG)
            qk = start_scores(q, k)
            pipe.pass_turn(GROUP, PING_PONG and REFERENCE == "frozen")
            pv = start_adding(acc, p, v)
            pipe.pass_turn(GROUP, PING_PONG and REFERENCE != "frozen")  # with a rescale, passing it late is faster
            s = warpgroup_mma_wait(1, deps=[qk])
            pipe.release(ring, k_slot)
            done_with_queries(shared, key == low, DESIGN)
            s = hide_early_keys(x, tile, capped(x.scores, s, inner_scale), row, key)
            if not DESIGN.ALIGNED and key + BC >= whole:  # some row's last key is in this block, or before it
                s = hide_late_keys(x, tile, s, row, key)
                m = adopt_reference(s, m, c, REFERENCE)
            e, m, l, rescale = next_block(s, m, l, c, REFERENCE)
            e = dropped(x.scores, tile, e, row, key)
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
    x: Problem, failed: Buffer, first: gl.tensor, end: gl.tensor, DESIGN: gl.constexpr, REFERENCE: gl.constexpr
) -> None:
    """Give each warp its role for the tiles `first` to `end` - 1."""
    q, q_ring = pipe.buffers_for(x.Q, 1, DESIGN.BUFFER_WIDTH), pipe.open_ring(1, WRITERS=1, READERS=2)
    kv = pipe.buffers_for(x.K, DESIGN.SLOTS, DESIGN.BUFFER_WIDTH)
    kv_ring = pipe.open_ring(DESIGN.SLOTS, WRITERS=1, READERS=2)
    shared = Shared(q, q_ring, kv, kv_ring, pipe.buffers_for(x.O, 2), failed)
    gl.warp_specialize(
        [
            (consume, (x, shared, first, end, 0, DESIGN, REFERENCE)),
            (consume, (x, shared, first, end, 1, DESIGN, REFERENCE)),
            (produce, (x, shared, first, end, DESIGN)),
        ],
        worker_num_warps=[4, 1],  # of all roles but the first, which takes the kernel's own four
        worker_num_regs=[240, 24],
    )
    pipe.close_ring(q_ring)
    pipe.close_ring(kv_ring)


@gluon.jit(do_not_specialize=range(6, 22))
def forward_kernel(
    Q: Descriptor, K: Descriptor, V: Descriptor, O: Descriptor, LSE: gl.tensor, Sinks: gl.tensor,
    Table: gl.tensor, L: gl.tensor, S: gl.tensor, tiles: gl.tensor, tiles_per_head: gl.tensor, heads: gl.tensor,
    paired: gl.tensor, before: gl.tensor, softcap: gl.tensor, Seed: gl.tensor, dropout_p: gl.tensor, after: gl.tensor,
    corner: gl.tensor, scale: gl.tensor, tokens: gl.tensor, group_size: gl.tensor, prescale: gl.tensor,
    DESIGN: gl.constexpr, REFERENCE: gl.constexpr,
) -> None:  # fmt: skip
    """Sweep this program's tiles quickly, then carefully from the first to the last that failed the guard, if any."""
    sequences = Sequences(schedule_of(Table, tiles, tiles_per_head, heads, paired), L, S, Table)
    scores = Scores(before, softcap, Seed, dropout_p, after, corner, scale)
    x = Problem(Q, K, V, O, LSE, Sinks, sequences, scores, tokens, group_size, prescale)
    steps = count_steps(sequences.schedule)
    if Table is not None and steps == 0:
        return
    failed = gl.allocate_shared_memory(gl.int32, [2, BR], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    sweep(x, failed, gl.to_tensor(0), steps, DESIGN, REFERENCE)

    EVERY_WARP: gl.constexpr = gl.BlockedLayout([BR // 32], [32], [4], [0])
    first, last = gl.min(failed.index(0).load(EVERY_WARP), 0), gl.max(failed.index(1).load(EVERY_WARP), 0)
    if first <= last:
        sweep(x, failed, first, last + 1, DESIGN, "careful")
