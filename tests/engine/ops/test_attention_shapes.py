"""Ranks, broadcasting, strides and empty axes mean what they mean to PyTorch's MATH backend."""

import math
from dataclasses import replace

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, run_attention
from paper2kernel.workspace.tests.engine.ops.attention_variants import each_function

L, S, E = 5, 7, 4


def normal(*shape):
    return torch.randn(shape, device=device())


def check_against_math_backend(attention, Q, K, V, mask=None, **arguments):
    """The shapes and values come from PyTorch in float64, and the bounds from the inputs."""
    leaves = [X.double().requires_grad_() for X in (Q, K, V, mask) if X is not None]
    with sdpa_kernel(SDPBackend.MATH):
        O = scaled_dot_product_attention(*leaves, **arguments)
    dO = normal(*O.shape)
    expected = (O, *torch.autograd.grad(O, leaves, dO.double(), materialize_grads=True))
    problem = Attention(Q, K, V, dO, B=mask)
    results = run_attention(attention, problem, attn_mask=None if mask is None else mask.requires_grad_(), **arguments)
    bounds = problem.bounds()
    assert_matches(tuple(results.values()), expected, tuple(bounds[name] for name in results))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@each_function("auto", "chunked")
@pytest.mark.parametrize(
    ("of_Q", "of_K", "of_V", "grouped"),
    [
        ((), (), (), False),
        ((3,), (3,), (3,), False),
        ((2, 1, 2, 3), (2, 1, 2, 3), (2, 1, 2, 3), False),
        ((2, 3), (), (), False),
        ((), (2, 3), (2, 3), False),
        ((2, 1), (1, 3), (3,), False),
        ((1, 1), (1, 1), (2, 3), False),
        ((2, 1, 3), (1, 2, 3), (2, 2, 1), False),
        ((6,), (2,), (2,), True),
        ((2, 6), (2, 1), (2, 1), True),
        ((2, 6), (2, 2), (2, 3), True),
        ((2, 2, 6), (1, 3), (2, 1, 3), True),
    ],
    ids=str,
)
def test_leading_axes(attention, of_Q, of_K, of_V, grouped):
    Q, K, V = normal(*of_Q, L, E), normal(*of_K, S, E), normal(*of_V, S, 3)
    check_against_math_backend(attention, Q, K, V, enable_gqa=grouped)


@pytest.mark.parametrize(
    "shape", [(), (S,), (L, 1), (L, S), (3, 1, S), (2, 1, 1, S), (2, 1, 3, L, S), (2, 2, 3, L, S)], ids=str
)
def test_a_mask_broadcasts_from_the_right_and_its_gradient_has_its_shape(shape):
    Q, K, V = (normal(2, 2, 3, n, E) for n in (L, S, S))
    check_against_math_backend(ops.flash_attention, Q, K, V, normal(*shape))


@each_function()
@pytest.mark.parametrize("axis", ["B", "H", "L", "S", "Ev"])
def test_an_empty_axis(attention, axis):
    n = {"B": 2, "H": 3, "L": L, "S": S, "Ev": 3, axis: 0}
    leading = n["B"], n["H"]
    Q, K, V = normal(*leading, n["L"], E), normal(*leading, n["S"], E), normal(*leading, n["S"], n["Ev"])
    results = run_attention(attention, Attention(Q, K, V, normal(*leading, n["L"], n["Ev"])))
    assert results["O"].shape == (*leading, n["L"], n["Ev"])
    assert not any(result.any() for result in results.values())


@each_function()
def test_with_no_channels_every_score_is_zero(attention):
    problem = Attention(normal(2, 3, L, 0), normal(2, 3, S, 0), normal(2, 3, S, 3), normal(2, 3, L, 3), scale=1.0)
    problem.assert_within_bounds(run_attention(attention, problem))


@each_function("auto", "chunked")
def test_expanded_inputs_and_the_gradient_of_a_sum(attention):
    problem, _ = AttentionCase(batch=(2,), heads=3).build()
    Q, K = problem.Q[:, :1].expand_as(problem.Q), problem.K[:1].expand_as(problem.K)
    problem = replace(problem, Q=Q, K=K, dO=normal().expand_as(problem.dO))
    problem.assert_within_bounds(run_attention(attention, problem))


@each_function("auto", "chunked")
def test_overlapping_rows(attention):
    windows = normal(2, 3, 60).unfold(-1, 16, 1)
    problem = Attention(windows, windows, windows, windows)
    problem.assert_within_bounds(run_attention(attention, problem))


@each_function("auto", "chunked")
def test_slices_of_one_projection_are_read_in_place_and_left_alone(attention):
    projection = normal(2, 37, 3, 3, 16)
    before = projection.clone()
    problem = Attention(*projection.permute(2, 0, 3, 1, 4), normal(2, 3, 37, 16))
    problem.assert_within_bounds(run_attention(attention, problem))
    assert torch.equal(projection, before)


def test_only_the_inputs_that_ask_get_a_gradient():
    problem, arguments = AttentionCase(mask="learned").build()
    ops.flash_attention(problem.Q, problem.K, problem.V, **arguments).backward(problem.dO)
    assert problem.Q.grad is None
    problem.assert_within_bounds({"dB": problem.B.grad})


def test_an_fp32_bias_on_16_bit_inputs_gets_an_fp32_gradient():
    problem, _ = AttentionCase(dtype=torch.float16).build()
    B = normal(37, 75).requires_grad_()
    results = run_attention(ops.flash_attention, problem, attn_mask=B)
    assert results["dB"].dtype == torch.float32
    replace(problem, B=B).assert_within_bounds(results)


def test_a_loss_on_the_logsumexp_alone():
    problem, _ = AttentionCase(logsumexp=True).build()
    Q, K, V = (X.requires_grad_() for X in (problem.Q, problem.K, problem.V))
    ops.flash_attention(Q, K, V, return_logsumexp=True)[1].backward(problem.dL)
    replace(problem, dO=torch.zeros_like(problem.dO)).assert_within_bounds({"dQ": Q.grad, "dK": K.grad, "dV": V.grad})


def test_an_expanded_gradient_of_the_logsumexp():
    problem, arguments = AttentionCase(logsumexp=True).build()
    problem = replace(problem, dL=normal().expand_as(problem.dL))
    problem.assert_within_bounds(run_attention(ops.flash_attention, problem, **arguments))


@pytest.mark.parametrize("shape", [(3,), (3, 1), (2, 1, 3)], ids=str)
def test_a_block_mask_broadcasts_too(shape):
    problem, _ = AttentionCase(L=37, S=75, heads=2).build()
    blocks = (torch.arange(math.prod(shape), device=device()) % 2 == 0).view(shape)
    visible = blocks.expand(2, 3, 3).repeat_interleave(16, 1).repeat_interleave(32, 2)[:, :37, :75]
    results = run_attention(ops.flash_attention, problem, block_mask=blocks, block_size=(16, 32))
    replace(problem, visible=visible).assert_within_bounds(results)
