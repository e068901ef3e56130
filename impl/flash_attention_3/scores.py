"""What the options do to a block of scores: the band of visible keys, the soft cap and dropout."""

from typing import NamedTuple

import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ..attention.dropout import kept
from .products import ROWS, from_column
from .sequences import Tile
from .softmax import LOG2E


class Scores(NamedTuple):
    """Query i sees the keys from `before` before its own place to `after` after it. What is None is compiled out."""

    before: gl.tensor
    softcap: gl.tensor
    Seed: gl.tensor
    dropout_p: gl.tensor
    after: gl.tensor  # 0 under a causal mask
    corner: gl.tensor  # 1 if places are counted from the bottom right, else 0
    scale: gl.tensor


@gluon.jit
def own_place(x: Scores, tile: Tile, i: gl.tensor) -> gl.tensor:
    return i + x.corner * (tile.S - tile.L)


@gluon.jit
def first_key(x: Scores, tile: Tile, i: gl.tensor) -> gl.tensor:
    """Query i sees the keys from this one up to `end_of_keys`, if that is later."""
    return i * 0 if x.before is None else gl.maximum(own_place(x, tile, i) - x.before, 0)


@gluon.jit
def end_of_keys(x: Scores, tile: Tile, i: gl.tensor) -> gl.tensor:
    return gl.minimum(own_place(x, tile, i) + x.after + 1, tile.S)


@gluon.jit
def first_query(x: Scores, tile: Tile, j: gl.tensor) -> gl.tensor:
    """Key j is seen by the queries from this one up to `end_of_queries`. A key past the end is seen by none."""
    first = gl.maximum(j - own_place(x, tile, 0) - x.after, 0)
    return gl.where(j < tile.S, first, 1 << 30)


@gluon.jit
def end_of_queries(x: Scores, tile: Tile, j: gl.tensor) -> gl.tensor:
    return tile.L if x.before is None else gl.maximum(j - own_place(x, tile, 0) + x.before + 1, 0)


@gluon.jit
def row_numbers(s: gl.tensor, first: gl.tensor) -> gl.tensor:
    return first + gl.arange(0, ROWS, gl.SliceLayout(1, s.type.layout))


@gluon.jit
def places(s: gl.tensor, row: gl.tensor, column: gl.tensor) -> tuple[gl.tensor, gl.tensor]:
    """The rows and columns of a block. With | for +, the compiler sees which of them share a call of Philox."""
    rows = row // 16 * 16 | gl.arange(0, ROWS, gl.SliceLayout(1, s.type.layout))
    columns = column // 16 * 16 | gl.arange(0, s.shape[1], gl.SliceLayout(0, s.type.layout))
    return rows[:, None], columns[None, :]


@gluon.jit
def capped(x: Scores, s: gl.tensor, scale: gl.tensor) -> gl.tensor:
    """Under a soft cap c, tanh(scale · s / c). It is 1 - 2 / (1 + e²ˣ), which is also right where e²ˣ is 0 or inf.

    Near 0 that difference cancels, and c would multiply its error, so there we take the Taylor series. The hardware's
    own tanh has only 11 good bits, and multiplying by c = 50 would leave 5.
    """
    if x.softcap is not None:
        e = gl.exp2(s * (2 * LOG2E * scale / x.softcap))
        inverse = gl.inline_asm_elementwise("rcp.approx.ftz.f32 $0, $1;", "=r,r", [1 + e], gl.float32, True, 1)
        s *= scale / x.softcap
        square = s * s
        series = s * gl.fma(square, gl.fma(square, gl.fma(square, -17 / 315, 2 / 15), -1 / 3), 1.0)
        s = gl.where(square < 1 / 16, series, gl.fma(inverse, -2.0, 1.0))
    return s


@gluon.jit
def outer_scale(x: Scores, scale: gl.tensor) -> gl.tensor:
    """What the result of `capped` has yet to be multiplied by."""
    return scale if x.softcap is None else x.softcap


@gluon.jit
def dropped(x: Scores, tile: Tile, p: gl.tensor, row: gl.tensor, key: gl.tensor) -> gl.tensor:
    """A block of weights, less those that dropout drops."""
    if x.Seed is not None:
        rows, keys = places(p, row, key)
        p = gl.where(kept(x.Seed, x.dropout_p, tile.b, tile.head, rows, keys), p, 0.0)
    return p


@gluon.jit
def survivor_scale(x: Scores) -> gl.tensor:
    return 1.0 if x.Seed is None else gl.where(x.dropout_p < 1, 1 / (1 - x.dropout_p), 0.0)


@gluon.jit
def recomputed(x: Scores, s: gl.tensor, shift: gl.tensor) -> tuple[gl.tensor, gl.tensor]:
    """Pᵀ from K Qᵀ and each query's -logsumexp · log2(e); and the slope of the soft cap, 1 - tanh²."""
    s = capped(x, s, x.scale)
    exponent = gl.fma(s, outer_scale(x, x.scale) * LOG2E, shift[None, :])
    # Rounding can lift a huge score far above its logsumexp.
    p = gl.exp2(gl.minimum(exponent, 0.0, tl.PropagateNan.ALL))
    return p, 1.0 if x.softcap is None else gl.fma(-s, s, 1.0)


@gluon.jit
def seen(x: Scores, tile: Tile, p: gl.tensor, key: gl.tensor, query: gl.tensor) -> gl.tensor:
    """A block of Pᵀ, with zeros where a query does not see a key."""
    keys = row_numbers(p, key)
    p = gl.where(from_column(p, first_query(x, tile, keys) - query), p, 0.0)
    if x.before is not None:
        p = gl.where(from_column(p, end_of_queries(x, tile, keys) - query), 0.0, p)
    return p
