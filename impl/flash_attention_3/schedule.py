"""A persistent schedule: one program per multiprocessor, each with a fixed list of tiles.

Under a causal mask a head's tiles cost 1, 2, ..., T. They are listed as T, 1, T - 1, 2, ... and dealt out two at a
time, so that every hand costs about the same. Programs that run together work on neighbouring heads, which stay in L2.
"""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl


class Schedule(NamedTuple):
    tiles: gl.tensor  # in all
    tiles_per_head: gl.tensor
    heads: gl.tensor
    paired: gl.tensor  # 1 if tiles are dealt two at a time, else 0


def deal(batch: int, heads: int, tiles_per_head: int, causal: bool, multiprocessors: int) -> tuple[int, Schedule]:
    """The number of programs, and their schedule."""
    tiles = batch * heads * tiles_per_head
    paired = int(causal and tiles > multiprocessors)
    return min((tiles + paired) >> paired, multiprocessors), Schedule(tiles, tiles_per_head, heads, paired)


@gluon.jit
def tile_number(schedule: Schedule, step: gl.tensor) -> gl.tensor:
    hand = (step >> schedule.paired) * gl.num_programs(0) + gl.program_id(0)
    return (hand << schedule.paired) + (step & schedule.paired)


@gluon.jit
def count_steps(schedule: Schedule) -> gl.tensor:
    """How many tiles this program takes."""
    hands = (schedule.tiles + schedule.paired) >> schedule.paired
    steps = gl.cdiv(hands - gl.program_id(0), gl.num_programs(0)) << schedule.paired
    return steps - (tile_number(schedule, steps - 1) >= schedule.tiles).to(gl.int32)  # the last pair may lack one


@gluon.jit
def tile_at(schedule: Schedule, step: gl.tensor) -> tuple[gl.tensor, gl.tensor, gl.tensor]:
    """The batch, the head and the index within the head of this program's tile number `step`."""
    number = tile_number(schedule, step)
    head, rank = number // schedule.tiles_per_head, number % schedule.tiles_per_head
    return head // schedule.heads, head % schedule.heads, zigzag(rank, schedule.tiles_per_head)


@gluon.jit
def zigzag(rank: gl.tensor, count: gl.tensor) -> gl.tensor:
    """The last of `count` tiles, the first, the last but one, and so on."""
    return gl.where(rank & 1 == 1, rank >> 1, count - 1 - (rank >> 1))
