"""Choices in the kernels that ordinary inputs do not show."""

import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import compile_for, simulate
from paper2kernel.workspace.impl.attention.options import Options
from paper2kernel.workspace.impl.attention.tiles import Tiles
from paper2kernel.workspace.impl.flash_attention import forward, printed
from paper2kernel.workspace.impl.memory_efficient_attention import chunked
from paper2kernel.workspace.impl.online_softmax.backward import softmax_backward
from paper2kernel.workspace.impl.online_softmax.plans import Plan


@pytest.mark.parametrize("launcher", [printed.algorithm_1, chunked.forward], ids=["printed", "chunked"])
def test_the_scale_is_not_fused_into_the_subtraction_of_the_maximum(launcher):
    """Fused, s - m would keep the bits that m lost, and exp(s - m) could overflow on huge scores.

    The simulator never fuses, so this reads the PTX. The assembler may fuse a `mul.f32`, but not a `mul.rn.f32`.
    """
    x = torch.empty(1, 1, 16, 16, dtype=torch.float16)
    first, *_ = compile_for("sm_80", lambda: launcher(x, x, x, Options(0.3), Tiles(16, 16)))
    assert "mul.rn.f32" in first.assembly and "fma.rn.f32" not in first.assembly


@triton.jit
def first_draw_kernel(Seed, Draw):
    zero = tl.zeros([1], tl.int32)
    bits, _, _, _ = tl.philox(tl.load(Seed), zero, zero, zero, zero, n_rounds=7)
    tl.store(Draw + zero, (bits & 0xFFFF).to(tl.float32) / 65536)


def test_dropout_keeps_a_weight_whose_draw_equals_p():
    """Draws are the multiples of 2⁻¹⁶ in [0, 1), so those below p are the share p of them, and p = 0 drops nothing."""
    seed, draw, x = torch.tensor([7]), torch.empty(1), torch.ones(1, 1, 1, 1)

    def is_kept(p):
        return forward.forward(x, x, x, Options(1.0, dropout_p=p.item(), seed=seed)).o.item() != 0

    with simulate():
        first_draw_kernel[(1,)](seed, draw)
        assert is_kept(draw)
        assert not is_kept(draw + 2**-16)


def test_a_gradient_whose_plan_has_no_parts_sums_the_whole_row():
    y = torch.full((1, 8), 1 / 8)
    with simulate():
        assert not softmax_backward(y, torch.ones_like(y), plan=Plan("online", 2)).any()
