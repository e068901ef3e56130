"""The recurrences' kernels compile for GPUs that need not be present, at the largest tiles that their plans choose."""

from itertools import product

import pytest
import torch
from hypothesis import settings

from paper2kernel.simulator import compile_for
from paper2kernel.workspace.impl.recurrence import backward, forward, layout, steps
from paper2kernel.workspace.tests.engine.ops.cards import CARDS

CALLS = [
    ("sm_90", torch.bfloat16, 128, 128, 1),
    ("sm_90", torch.bfloat16, 128, 256, 4),  # the tiles for many heads, and loops over the values that go round
    ("gfx942", torch.bfloat16, 256, 256, 1),
]
if settings.get_current_profile_name() == "deep":
    CALLS = list(product(CARDS, [torch.bfloat16, torch.float32], [128, 256], [128, 256], [1, 4]))


def inputs(dtype, K, V, batch):
    q, v = (torch.empty(batch, 128, 32, width, dtype=dtype) for width in (K, V))
    numbers = torch.empty(batch, 128, 32)
    return layout.Inputs(q, q, v, numbers, numbers.to(dtype), torch.empty(batch, 32, K, V), 0.1)


@pytest.mark.parametrize(("target", "dtype", "K", "V", "batch"), CALLS, ids=str)
def test_every_kernel_compiles_within_shared_memory_and_without_races(card, target, dtype, K, V, batch):
    x = inputs(dtype, K, V, batch)
    compiled = compile_for(target, lambda: (forward.forward(x), backward.backward(x, x.v, None), steps.steps(x)))
    assert len({launch.kernel for launch in compiled}) == 5
    assert max(launch.shared_memory for launch in compiled) <= card.shared_memory
    assert [launch for launch in compiled if launch.early_refills] == []


@pytest.mark.parametrize("target", ["sm_90"])
@pytest.mark.parametrize("batch", [1, 4])
def test_hoppers_forward_walk_fetches_every_tile_ahead(card, target, batch):
    x = inputs(torch.bfloat16, 128, 128, batch)._replace(state=None)
    _, walk = compile_for(target, lambda: forward.forward(x))
    assert "cp.async" in walk.assembly
    assert "ld.global.v4" not in walk.assembly
