"""Which blocks of queries meet a tile of keys, for both backward kernels."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from .products import ROWS
from .scores import Scores, end_of_queries, first_query
from .sequences import Sequences, Tile, tile_of

BR = gl.constexpr(64)  # queries in a block


@gluon.jit
def locate(
    sequences: Sequences, scores: Scores, step: gl.tensor, BC: gl.constexpr
) -> tuple[Tile, gl.tensor, gl.tensor, gl.tensor]:
    """A tile of BC keys, its first key, and the range of the blocks of queries that see it."""
    tile = tile_of(sequences, step)
    key = (tile.count - 1 - tile.index) * BC  # here the early tiles are the long ones
    end = gl.cdiv(gl.minimum(end_of_queries(scores, tile, key + BC - 1), tile.L), BR)
    return tile, key, gl.minimum(first_query(scores, tile, key) // BR, end), end


@gluon.jit
def unmasked(
    scores: Scores, tile: Tile, key: gl.tensor, first: gl.tensor, end: gl.tensor
) -> tuple[gl.tensor, gl.tensor]:
    """The part of that range in which every query sees all of one warp group's keys."""
    start = gl.minimum(gl.maximum(gl.cdiv(first_query(scores, tile, key + ROWS - 1), BR), first), end)
    if scores.before is not None:
        end = gl.minimum(gl.maximum(end_of_queries(scores, tile, key) // BR, start), end)
    return start, end
