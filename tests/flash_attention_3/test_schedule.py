"""The kernels' own scheduling functions, run as plain Python for every program at once."""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle

if obstacle := triton_obstacle():
    pytest.skip(obstacle, allow_module_level=True)

from paper2kernel.workspace.impl.flash_attention_3 import schedule


def hands(batch, heads, tiles_per_head, causal, multiprocessors):
    """For each program, its list of (batch, head, index)."""
    programs, plan = schedule.deal(batch, heads, tiles_per_head, causal, multiprocessors)
    assert programs <= multiprocessors
    gl = SimpleNamespace(
        program_id=lambda axis: torch.arange((programs, 1, 1)[axis]),
        num_programs=lambda axis: (programs, 1, 1)[axis],
        cdiv=lambda a, b: (a + b - 1) // b,
        where=torch.where,
        int32=torch.int32,
    )
    with patch.multiple(schedule, gl=gl, tile_number=schedule.tile_number.fn, zigzag=schedule.zigzag.fn):
        counts = schedule.count_steps.fn(plan).tolist()
        steps = [torch.stack(schedule.tile_at.fn(plan, step), 1).tolist() for step in range(max(counts))]
    return [[tuple(steps[step][program]) for step in range(count)] for program, count in enumerate(counts)]


@pytest.mark.claim("flash_attention_3.schedule")
@given(st.integers(1, 3), st.integers(1, 7), st.integers(1, 11), st.booleans(), st.integers(1, 20))
@example(1, 3, 3, True, 4)  # the last pair lacks a tile
@example(1, 1, 5, True, 4)  # there are fewer pairs than multiprocessors
def test_every_tile_is_dealt_once_and_no_program_is_idle(batch, heads, tiles, causal, multiprocessors):
    dealt = hands(batch, heads, tiles, causal, multiprocessors)
    assert all(dealt)
    every_tile = [(b, h, i) for b in range(batch) for h in range(heads) for i in range(tiles)]
    assert Counter(tile for hand in dealt for tile in hand) == Counter(every_tile)


@pytest.mark.claim("flash_attention_3.schedule")
@given(st.integers(1, 32), st.integers(1, 64).map(lambda n: 2 * n), st.integers(1, 132))
@example(16, 128, 132)
def test_causal_work_differs_by_at_most_one_pair_for_an_even_number_of_tiles(heads, tiles, multiprocessors):
    work = [sum(i + 1 for _, _, i in hand) for hand in hands(1, heads, tiles, True, multiprocessors)]
    assert max(work) - min(work) <= tiles + 1
