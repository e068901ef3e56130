"""Which tiles a program visits, in two stretches: the *interior* ones need no mask, and the *edge* ones do.

Under a causal mask or a window, both follow from arithmetic. Under a dense mask or a block mask they depend on data,
so small kernels list them beforehand. Testing each tile inside the loop would keep Triton from fetching ahead.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl

from ..launch import launch
from .matrices import Strided, strided, wide
from .options import Options
from .problem import Head, Problem, grid, head_of, locate
from .scores import NEG_INF, entries, first_key_seen, first_query_seeing, keys_seen, load_entries, queries_seeing

EMPTY, PARTIAL, FULL = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)


class Stretch(NamedTuple):
    """The steps from `start` to `stop`. Step t visits tile t, or t + gap from `gap_start` on, or entry t of a list."""

    start: tl.tensor
    stop: tl.tensor
    gap_start: tl.tensor
    gap: tl.tensor


@triton.jit
def tile_visited(stretch: Stretch, t: tl.tensor, problem: Problem) -> tl.tensor:
    if problem.visits is not None:
        return tl.load(problem.visits.data + t)
    elif problem.before is not None:
        return t + tl.where(t < stretch.gap_start, 0, stretch.gap)
    else:
        return t


@triton.jit
def key_tiles(problem: Problem, head: Head, i: tl.tensor, Br: tl.constexpr, Bc: tl.constexpr) -> tuple[tl.tensor, ...]:
    """The tiles of keys that queries i to i + Br - 1 see lie from `first` to `end`, and all see `low` to `high`."""
    first, end = first_key_seen(problem, head, i) // Bc, tl.cdiv(keys_seen(problem, head, i + Br - 1), Bc)
    low = tl.minimum(tl.cdiv(first_key_seen(problem, head, i + Br - 1), Bc), end)
    return first, low, tl.maximum(keys_seen(problem, head, i) // Bc, low), end


@triton.jit
def query_tiles(
    problem: Problem, head: Head, j: tl.tensor, Br: tl.constexpr, Bc: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """The same for the tiles of queries that see keys j to j + Bc - 1."""
    first, end = first_query_seeing(problem, head, j) // Br, tl.cdiv(queries_seeing(problem, head, j + Bc - 1), Br)
    low = tl.minimum(tl.cdiv(first_query_seeing(problem, head, j + Bc - 1), Br), end)
    high = end if problem.before is None else queries_seeing(problem, head, j) // Br
    return first, low, tl.maximum(high, low), end


@triton.jit
def stretches(
    problem: Problem, head: Head, i: tl.tensor, Br: tl.constexpr, Bc: tl.constexpr
) -> tuple[Stretch, Stretch]:
    """The interior and the edge tiles of keys, for the tile of queries from i on (flash_attention.window)."""
    if problem.visits is not None:
        return listed(problem.visits, head, i // Br)
    else:
        first, low, high, end = key_tiles(problem, head, i, Br, Bc)
        gap = high - low  # the edge tiles lie on both sides of the interior, or with no window only after it
        edge = Stretch(high, end, end, gap) if problem.before is None else Stretch(first, end - gap, low, gap)
        return Stretch(low, high, high, gap), edge


@triton.jit
def listed(Visits: Strided, head: Head, tile: tl.tensor) -> tuple[Stretch, Stretch]:
    """A row of the table holds two counts, then the interior tiles, and at its far end the edge tiles."""
    row = row_of(Visits, head, tile)
    interior, edge, end = tl.load(Visits.data + row), tl.load(Visits.data + row + 1), row + Visits.width
    return Stretch(row + 2, row + 2 + interior, end, end), Stretch(end - edge, end, end, end)


@triton.jit
def row_of(Visits: Strided, head: Head, tile: tl.tensor) -> tl.tensor:
    return wide(head.b) * Visits.batch_stride + wide(head.h) * Visits.head_stride + wide(tile) * Visits.row_stride


@triton.jit
def classify_kernel(Kinds: Strided, problem: Problem, Br: tl.constexpr, Bc: tl.constexpr) -> None:
    """Whether one tile of a dense mask hides all of its scores, some or none. Only -inf in a bias hides."""
    b, h, tile = locate(problem.heads, tl.cdiv(problem.L, Br) * Kinds.width)
    head, i, j = head_of(problem, b, h), tile // Kinds.width, tile % Kinds.width
    rows, columns = (i * Br + tl.arange(0, Br))[:, None], (j * Bc + tl.arange(0, Bc))[None, :]
    inside = (rows < head.L) & (columns < head.S)
    if problem.mask is not None:
        shown = tl.sum(load_entries(problem.mask, head, rows, columns).to(tl.int32))
        kind = tl.where(shown == tl.minimum(head.L - i * Br, Br) * tl.minimum(head.S - j * Bc, Bc), FULL, PARTIAL)
    else:
        shown, kind = tl.sum((inside & (load_entries(problem.bias, head, rows, columns) != NEG_INF)).to(tl.int32)), FULL
    tl.store(entries(Kinds, head, i, j), tl.where(shown == 0, EMPTY, kind))


@triton.jit
def list_kernel(
    Visits: Strided, Kinds: Strided, problem: Problem, Br: tl.constexpr, Bc: tl.constexpr, OF_QUERIES: tl.constexpr
) -> None:
    """List the tiles of keys that one tile of queries visits, or the other way round (flash_attention.algorithm_5)."""
    b, h, own = locate(problem.heads, tl.cdiv(problem.S, Bc) if OF_QUERIES else tl.cdiv(problem.L, Br))
    head = head_of(problem, b, h)
    if OF_QUERIES:
        first, low, high, end = query_tiles(problem, head, own * Bc, Br, Bc)
    else:
        first, low, high, end = key_tiles(problem, head, own * Br, Br, Bc)
    row, interior, edge = Visits.data + row_of(Visits, head, own), 0, 0
    for chunk in range(first, end, 128):
        other = chunk + tl.arange(0, 128)
        i, j = (other, own) if OF_QUERIES else (own, other)
        visited, whole = other < end, (low <= other) & (other < high)
        if problem.block_mask is not None:
            blocks = entries(problem.block_mask, head, i * Br // problem.block_rows, j * Bc // problem.block_columns)
            visited &= tl.load(blocks, visited, other=0) != 0
        if Kinds is not None:
            kind = tl.load(entries(Kinds, head, i, j), visited, other=EMPTY)
            visited, whole = kind != EMPTY, whole & (kind == FULL)
        inner, outer = (visited & whole).to(tl.int32), (visited & ~whole).to(tl.int32)
        place = tl.where(whole, 1 + interior + tl.cumsum(inner), Visits.width - edge - tl.cumsum(outer))
        tl.store(row + place, other, visited)
        interior, edge = interior + tl.sum(inner), edge + tl.sum(outer)
    tl.store(row, interior)
    tl.store(row + 1, edge)


def with_visits(
    q: torch.Tensor, problem: Problem, options: Options, Br: int, Bc: int, of_queries: bool = False
) -> Problem:
    """The problem with its table of visits, if its masks are worth one. Heads with the same masks share it."""
    Tr, Tc = -(-problem.L // Br), -(-problem.S // Bc)
    own, others = (Tc, Tr) if of_queries else (Tr, Tc)
    mask = options.mask if others > 2 else None
    if mask is not None and mask.is_floating_point() and mask.shape[1] == problem.heads:
        mask = None  # with a bias for each head, reading it once more would cost more than is likely to be saved
    masks = [x for x in (mask, options.block_mask) if x is not None]
    if not masks or not q.numel():
        return problem
    ragged = options.query_offsets is not None or options.key_lengths is not None
    B = grid(q, options)[0] // problem.heads if ragged else max(x.shape[0] for x in masks)
    H = max(x.shape[1] for x in masks)
    shared, kinds = problem._replace(heads=H), None
    if mask is not None:
        kinds = strided(q.new_empty((B, H, Tr, Tc), dtype=torch.int8))
        launch(classify_kernel, (B * H * Tr * Tc,), kinds, shared, Br, Bc)
    visits = strided(q.new_empty((B, H, own, 2 + others), dtype=torch.int32))
    launch(list_kernel, (B * H * own,), visits, kinds, shared, Br, Bc, of_queries)
    return problem._replace(visits=visits, classified=None if mask is None else 1)
