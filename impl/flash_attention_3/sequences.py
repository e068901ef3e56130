"""Which rows of which sequence a tile covers.

Packed sequences and key lengths make a call *ragged*. A small kernel then lists the tiles that exist, in a table with
a row for each tile of one head. The schedule deals out a sequence's tiles for all heads, and then the next sequence's.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..attention.problem import Problem, head_of
from .descriptors import FAR
from .pipeline import Descriptor
from .schedule import Schedule, tile_at, tile_number, zigzag

FIELDS = tl.constexpr(8)  # of a row of the table. Row 0 holds only the number of tiles.


class Sequences(NamedTuple):
    schedule: Schedule
    L: gl.tensor  # queries, and
    S: gl.tensor  # keys, of the longest
    Table: gl.tensor  # None unless the call is ragged


class Tile(NamedTuple):
    """A tile of queries or of keys, and its sequence."""

    b: gl.tensor  # the sequence
    batch: gl.tensor  # where it is stored: b, or 0 if packed
    head: gl.tensor
    index: gl.tensor  # among the `count` tiles of this head
    count: gl.tensor
    first_query: gl.tensor
    L: gl.tensor
    first_key: gl.tensor
    S: gl.tensor


@triton.jit(do_not_specialize=["sequences"])
def table_kernel(
    Table: tl.tensor, problem: Problem, sequences: tl.tensor, OF_KEYS: tl.constexpr, ROWS: tl.constexpr
) -> None:
    """List the tiles of ROWS queries, or keys, of every sequence. One program does it all."""
    AT_ONCE: tl.constexpr = 256
    total = 0
    for chunk in range(0, sequences, AT_ONCE):
        b = chunk + tl.arange(0, AT_ONCE)
        head = head_of(problem, tl.minimum(b, sequences - 1), 0)
        count = tl.where(b < sequences, tl.cdiv(head.S if OF_KEYS else head.L, ROWS), 0)
        first = total + tl.cumsum(count, 0) - count
        batch = b if problem.query_offsets is None else 0
        fields = (first, b, batch, count, head.first_query, head.L, head.first_key, head.S)
        for index in range(tl.max(count)):
            for field in tl.static_range(FIELDS):
                tl.store(Table + (1 + first + index) * FIELDS + field, fields[field], index < count)
        total += tl.sum(count)
    tl.store(Table, total)


@gluon.jit
def schedule_of(
    Table: gl.tensor, tiles: gl.tensor, tiles_per_head: gl.tensor, heads: gl.tensor, paired: gl.tensor
) -> Schedule:
    """Of a ragged call the host knows only a bound on the number of tiles."""
    return Schedule(tiles if Table is None else gl.load(Table) * heads, tiles_per_head, heads, paired)


@gluon.jit
def tile_of(sequences: Sequences, step: gl.tensor) -> Tile:
    """This program's tile number `step`."""
    schedule = sequences.schedule
    if sequences.Table is None:
        b, head, index = tile_at(schedule, step)
        return Tile(b, b, head, index, schedule.tiles_per_head, step * 0, sequences.L, step * 0, sequences.S)
    else:
        number = tile_number(schedule, step)
        row = sequences.Table + (1 + number // schedule.heads) * FIELDS
        rank, count = number - gl.load(row) * schedule.heads, gl.load(row + 3)
        return Tile(
            gl.load(row + 1), gl.load(row + 2), rank // count, zigzag(rank % count, count), count,
            gl.load(row + 4), gl.load(row + 5), gl.load(row + 6), gl.load(row + 7),
        )  # fmt: skip


@gluon.jit
def query_block(X: Descriptor, tile: Tile, head: gl.tensor, row: gl.tensor) -> gl.tuple:
    """The copy engine's coordinates of a block of Q, O or dO."""
    return _block(X, tile.batch, head, tile.first_query, tile.L, row)


@gluon.jit
def key_block(X: Descriptor, tile: Tile, head: gl.tensor, key: gl.tensor) -> gl.tuple:
    """The same for K, V and their gradients."""
    return _block(X, tile.batch, head, tile.first_key, tile.S, key)


@gluon.jit
def _block(
    X: Descriptor, batch: gl.tensor, head: gl.tensor, first: gl.tensor, length: gl.tensor, row: gl.tensor
) -> gl.tuple:
    """A ragged descriptor makes any sequence end where its window of rows does: see `describe`."""
    if len(X.block_shape) == 4:
        return batch, head, row
    else:
        return FAR, head, batch * (X.shape[0] - FAR - 1) + first + length, FAR - length + row
