"""The tiles that the kernels visit are those that were proved, and just those that a mask leaves anything of."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from hypothesis import example, given
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.simulator import simulate
from paper2kernel.testing.strategies import seeds
from paper2kernel.workspace.derivations.flash_attention import window
from paper2kernel.workspace.impl.attention.options import NO_LIMIT, Options
from paper2kernel.workspace.impl.attention.problem import Problem, describe, head_of
from paper2kernel.workspace.impl.attention.visits import key_tiles, query_tiles, with_visits
from paper2kernel.workspace.impl.flash_attention.reference import blocks
from paper2kernel.workspace.impl.flash_attention.reference_variants import window_mask
from paper2kernel.workspace.oracles.attention_cases import fewer_examples

Br, Bc = 2, 4
lengths, limits = st.integers(1, 30), st.integers(0, 12) | st.just(NO_LIMIT)


@triton.jit
def bounds_kernel(Bounds: tl.tensor, problem: Problem, Br: tl.constexpr, Bc: tl.constexpr) -> None:
    tile, head = tl.program_id(0), head_of(problem, tl.program_id(1), tl.program_id(2))
    bounds = key_tiles(problem, head, tile * Br, Br, Bc) + query_tiles(problem, head, tile * Bc, Br, Bc)
    for n in tl.static_range(8):
        tl.store(Bounds + 8 * tile + n, bounds[n])


@pytest.mark.claim("flash_attention.window")
@given(lengths, lengths, limits, limits, st.sampled_from(["top_left", "bottom_right"]))
@example(23, 30, 9, 2, "bottom_right")
def test_the_kernels_bounds_are_the_proved_ones_and_waste_no_tile(L, S, left, right, corner):
    options = Options(1.0, window=(left, right), window_alignment=corner)
    problem, bounds = describe(torch.zeros(1, 1, L, 1), torch.zeros(1, 1, S, 1), options), torch.zeros(15, 2, 4).int()
    with simulate():
        bounds_kernel[(len(bounds),)](bounds, problem, Br, Bc)
    diagonal = S - L if corner == "bottom_right" else 0
    mask = window_mask(L, S, left, right, diagonal)
    left, right = (NO_LIMIT if limit is None else limit for limit in (problem.before, problem.after))
    values = {window.N_q: L, window.N: S, window.B_r: Br, window.B_c: Bc}
    values |= {window.Delta: diagonal, window.w_l: left, window.w_r: right}

    for r, i in enumerate(blocks(L, Br)):
        first, low, high, end = (evaluate(term, values | {window.i_0: i.start}) for term in window.key_tiles)
        assert bounds[r, 0].tolist() == [first, low, high, end]
        if i.stop <= L and mask[i].any():
            assert [t for t, j in enumerate(blocks(S, Bc)) if mask[i, j].any()] == list(range(first, end))
    for t, j in enumerate(blocks(S, Bc)):
        first, low, high, end = (evaluate(term, values | {window.j_0: j.start}) for term in window.query_tiles)
        assert bounds[t, 1].tolist() == [first, low, end if left == NO_LIMIT else high, end]
        if j.stop <= S and mask[:, j].any():
            assert [r for r, i in enumerate(blocks(L, Br)) if mask[i, j].any()] == list(range(first, end))


@pytest.mark.claim("flash_attention.algorithm_5")
@pytest.mark.parametrize("of_queries", [False, True], ids=["of keys", "of queries"])
@fewer_examples(5)
@given(own=st.integers(1, 6), others=st.integers(9, 40), seed=seeds())
@example(own=1, others=130 * Bc, seed=0)  # more tiles than the kernel lists at a time
def test_a_dense_masks_list_holds_each_tile_that_is_not_empty_once(of_queries, own, others, seed):
    L, S = (others, own) if of_queries else (own, others)
    rng = np.random.default_rng(seed)
    density = rng.choice([0, 0.5, 1], (-(-L // Br), -(-S // Bc))).repeat(Br, 0).repeat(Bc, 1)[:L, :S]
    mask = rng.random((L, S)) < density
    q, options = torch.zeros(1, 1, L, 1), Options(1.0, mask=torch.from_numpy(mask)[None, None])
    with simulate():
        table = with_visits(q, describe(q, torch.zeros(1, 1, S, 1), options), options, Br, Bc, of_queries).visits.data

    tiles = [[mask[i, j] for j in blocks(S, Bc)] for i in blocks(L, Br)]
    lines = zip(*tiles, strict=True) if of_queries else tiles
    for (inner, outer, *entries), line in zip(table[0, 0].tolist(), lines, strict=True):
        interior, edge = entries[:inner], entries[len(entries) - outer :]
        assert sorted(interior + edge) == [n for n, tile in enumerate(line) if tile.any()]
        assert interior == [n for n, tile in enumerate(line) if tile.all() and (of_queries or tile.shape[1] == Bc)]
