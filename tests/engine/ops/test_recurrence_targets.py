"""The recurrences' kernels compile for GPUs that need not be present, at the largest tiles that their plans choose."""

from itertools import product

import pytest
import torch
from hypothesis import settings

from paper2kernel.simulator import compile_for
from paper2kernel.workspace.impl.recurrence import backward, forward, layout, steps
from paper2kernel.workspace.tests.engine.ops.cards import CARDS

CALLS = [("sm_90", torch.bfloat16, 128, 128), ("gfx942", torch.bfloat16, 256, 256)]
if settings.get_current_profile_name() == "deep":
    CALLS = list(product(CARDS, [torch.bfloat16, torch.float32], [128, 256], [128, 256]))


def inputs(dtype, K, V):
    q, v = (torch.empty(4, 128, 32, width, dtype=dtype) for width in (K, V))
    numbers = torch.empty(4, 128, 32)
    return layout.Inputs(q, q, v, numbers, numbers.to(dtype), torch.empty(4, 32, K, V), 0.1)


@pytest.mark.parametrize(("target", "dtype", "K", "V"), CALLS, ids=str)
def test_every_kernel_compiles_within_shared_memory_and_without_races(card, target, dtype, K, V):
    x = inputs(dtype, K, V)
    compiled = compile_for(target, lambda: (forward.forward(x), backward.backward(x, x.v, None), steps.steps(x)))
    assert len({launch.kernel for launch in compiled}) == 5
    assert max(launch.shared_memory for launch in compiled) <= card.shared_memory
    assert [launch for launch in compiled if launch.early_refills] == []


@pytest.mark.parametrize("target", ["sm_90"])
def test_hoppers_forward_walk_fetches_every_tile_ahead(card, target):
    x = inputs(torch.bfloat16, 128, 128)._replace(state=None)
    _, walk = compile_for(target, lambda: forward.forward(x))
    assert "cp.async" in walk.assembly
    assert "ld.global.v4" not in walk.assembly
