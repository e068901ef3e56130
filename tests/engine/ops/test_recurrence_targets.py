"""The recurrences' kernels compile for GPUs that need not be present, at the largest tiles that their plans choose."""

import pytest
import torch
from hypothesis import settings

from paper2kernel.simulator import compile_for
from paper2kernel.workspace.impl import hardware
from paper2kernel.workspace.impl.recurrence import backward, forward, layout, steps
from paper2kernel.workspace.tests.engine.ops.cards import CARDS

CALLS = [("sm_90", torch.bfloat16, 128), ("gfx942", torch.bfloat16, 256)]
if settings.get_current_profile_name() == "deep":
    CALLS = [(t, dtype, width) for t in CARDS for dtype in (torch.bfloat16, torch.float32) for width in (128, 256)]


@pytest.fixture
def target(request, monkeypatch):
    monkeypatch.setattr(hardware, "SIMULATED", CARDS[request.param])
    hardware.hardware.cache_clear()
    yield request.param
    hardware.hardware.cache_clear()


def inputs(dtype, width):
    q, numbers = torch.empty(1, 128, 32, width, dtype=dtype), torch.empty(1, 128, 32)
    return layout.Inputs(q, q, q, numbers, numbers.to(dtype), None, 0.1)


@pytest.mark.parametrize(("target", "dtype", "width"), CALLS, indirect=["target"], ids=str)
def test_every_kernel_compiles_within_shared_memory(target, dtype, width):
    x = inputs(dtype, width)
    compiled = compile_for(target, lambda: (forward.forward(x), backward.backward(x, x.v, None), steps.steps(x)))
    assert len({launch.kernel for launch in compiled}) == 5
    assert max(launch.shared_memory for launch in compiled) <= CARDS[target].shared_memory


@pytest.mark.parametrize("target", ["sm_90"], indirect=True)
def test_hoppers_forward_walk_fetches_every_tile_ahead(target):
    _, walk = compile_for(target, lambda: forward.forward(inputs(torch.bfloat16, 128)))
    assert "cp.async" in walk.assembly
    assert "ld.global.v4" not in walk.assembly
