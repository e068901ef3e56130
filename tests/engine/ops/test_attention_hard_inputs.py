"""Small inputs of kinds that have broken other attention kernels."""

import math
from dataclasses import replace

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, run_attention
from paper2kernel.workspace.tests.engine.ops.attention_variants import FUNCTIONS, each_function

CASE = AttentionCase(L=37, S=107, pattern="normal")
FP16, BF16, FP32 = torch.float16, torch.bfloat16, torch.float32


def as_bias(visible, hidden=-math.inf, dtype=FP32):
    return torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, hidden)


@each_function()
@pytest.mark.parametrize("additive", [False, True])
def test_fully_masked_rows_and_keys_give_exact_zeros(attention, additive):
    problem, _ = replace(CASE, L=8, S=8, E=8).build()
    visible = torch.zeros_like(problem.visible)
    visible[:4, :4] = True
    results = run_attention(attention, problem, attn_mask=as_bias(visible) if additive else visible)
    replace(problem, visible=visible).assert_within_bounds(results)
    assert all((result[..., 4:, :] == 0).all() for result in results.values())


@each_function()
@pytest.mark.parametrize(("dtype", "hidden"), [(FP32, -1e9), (FP32, torch.finfo(FP32).min), (BF16, -3.38e38)])
def test_a_row_masked_by_a_large_finite_number_gives_the_mean_of_the_values(attention, dtype, hidden):
    problem, _ = replace(CASE, dtype=dtype).build()
    visible = problem.visible.tril(20)
    visible[::5] = False
    results = run_attention(attention, problem, attn_mask=as_bias(visible, hidden, dtype).requires_grad_())
    # In fp32, -1e9 absorbs a score. The oracle is float64, where that takes more.
    problem = replace(problem, B=as_bias(visible, -1e30))
    problem.assert_within_bounds(results)
    assert_matches(results["O"][0, 0, 5], problem.V[0, 0].double().mean(0), problem.bounds()["O"][0, 0, 5])


@pytest.mark.parametrize(("function", "S"), [("portable", 100_000), ("printed", 1000), ("chunked", 1000)])
def test_blocks_of_minus_infinity_around_one_score_give_its_value(function, S):
    problem, _ = replace(CASE, L=1, S=S, dtype=BF16).build()
    bias = torch.full((1, S), -math.inf, dtype=BF16, device=device())
    bias[0, S // 2] = 10
    arguments = torch.zeros_like(problem.Q), problem.K, problem.V, bias
    if function == "chunked":
        O = FUNCTIONS[function](*arguments)
    else:
        O, L = FUNCTIONS[function](*arguments, return_logsumexp=True)
        assert L.item() == 10
    assert torch.equal(O[0, 0, 0], problem.V[0, 0, S // 2])


@each_function("portable", "printed")
def test_merging_empty_states_gives_zero_and_minus_infinity(attention):
    problem, _ = replace(CASE, logsumexp=True).build()
    results = run_attention(attention, problem, attn_mask=~problem.visible, return_logsumexp=True)
    assert results.pop("L").isneginf().all()
    assert all((result == 0).all() for result in results.values())


def test_merging_empty_chunks_gives_zero():
    problem, _ = CASE.build()
    results = run_attention(FUNCTIONS["chunked"], problem, attn_mask=~problem.visible)
    assert all((result == 0).all() for result in results.values())


@each_function("auto", "printed", "chunked")
@pytest.mark.parametrize(("dtype", "sizes"), [(FP32, [1e5, 1e20, 3e38]), (BF16, [1e5, 1e20, 3e38]), (FP16, [1e5, 4e8])])
def test_the_output_is_right_for_any_scores_that_fit_in_fp32(attention, dtype, sizes):
    """Two late keys tie for the largest score, by a margin that leaves the others no weight."""
    problem, _ = replace(CASE, L=139, S=267, E=64, dtype=dtype).build()
    winners = torch.zeros_like(problem.visible)
    winners[:, [150, 266]] = True
    expected = replace(problem, Q=torch.zeros_like(problem.Q), visible=winners)
    for size in sizes:
        for scale in (0.125, 0.3, 5.0):
            for best, runner_up in [(1.0, 0.9), (-0.5, -0.6)]:
                Q, K = torch.zeros_like(problem.Q), torch.zeros_like(problem.K)
                shares = torch.where(winners[0], best, torch.linspace(-1, runner_up, 267, device=device()))
                Q[..., 0], K[..., 0] = math.sqrt(size / scale), math.sqrt(size / scale) * shares
                expected.assert_within_bounds({"O": attention(Q, K, problem.V, scale=scale)})


@each_function("portable", "chunked")
@pytest.mark.parametrize("offset", [1e5, -1e5])
def test_gradients_stay_within_the_bound_at_large_scores(attention, offset):
    problem, _ = CASE.build()
    problem.Q[..., -1], problem.K[..., -1] = 4, offset
    problem.assert_within_bounds(run_attention(attention, problem))


@each_function("portable", "chunked")
@pytest.mark.parametrize("scale", [0.0, -1.0, 1e-30, 7])
def test_any_scale(attention, scale):
    replace(CASE, scale=scale, causal="top_left").check(attention)


def test_a_ragged_last_block_with_a_causal_bias():
    problem, arguments = replace(CASE, L=1025, S=1025, dtype=BF16, mask="learned", mask_shape="matrix").build()
    B = arguments["attn_mask"].detach().masked_fill(~problem.visible.tril(), -math.inf).requires_grad_()
    replace(problem, B=B).assert_within_bounds(run_attention(ops.flash_attention, problem, attn_mask=B))


@each_function()
@pytest.mark.parametrize(("L", "S"), [(1, 20), (20, 1), (1, 1)])
def test_shorter_than_a_block(attention, L, S):
    replace(CASE, L=L, S=S).check(attention)


@each_function("auto", "chunked")
@pytest.mark.parametrize(("E", "Ev"), [(80, 96), (1, 255)])
def test_every_channel_of_an_odd_width_is_used(attention, E, Ev):
    replace(CASE, E=E, Ev=Ev, dtype=FP16, pattern="rising").check(attention)  # the last channel decides the scores


@each_function()
def test_narrow_keys_with_narrower_values(attention):
    """On Hopper, ptxas 12.8 miscompiled tiles of widths 32 and 16 that took turns at one address of shared memory."""
    replace(CASE, S=171, E=24, Ev=10, dtype=FP16).check(attention)


@each_function()
def test_transposed_storage_changes_no_bit(attention):
    case = replace(CASE, batch=(2,), heads=3)
    _, expected = case.run(attention)
    problem, results = replace(case, layout="heads_last").run(attention)
    problem.assert_within_bounds(results)
    assert all(torch.equal(results[name], expected[name]) for name in results)


@each_function("portable", "printed")
@pytest.mark.parametrize(
    ("L", "S", "alignment", "keys_seen"),
    [
        (2, 5, "top_left", [1, 2]),
        (2, 5, "bottom_right", [4, 5]),
        (5, 2, "top_left", [1, 2, 2, 2, 2]),
        (5, 2, "bottom_right", [0, 0, 0, 1, 2]),
    ],
)
def test_causal_masks_of_unequal_lengths(attention, L, S, alignment, keys_seen):
    problem, results = replace(CASE, L=L, S=S, causal=alignment).run(attention)
    assert problem.visible.sum(1).tolist() == keys_seen
    problem.assert_within_bounds(results)


@each_function("auto", "chunked")
def test_the_backward_pass_follows_the_causal_flag(attention):
    for causal in (None, "top_left", None):
        replace(CASE, L=107, causal=causal).check(attention)


def test_the_first_call_of_a_kernel_with_atomics_equals_later_calls():
    case = replace(CASE, Ev=40, heads=2, mask="learned", mask_shape="keys")
    (problem, first), (_, later) = case.run(ops.flash_attention), case.run(ops.flash_attention)
    problem.assert_within_bounds(first)
    problem.assert_within_bounds(later)
    assert all(torch.equal(first[name], later[name]) for name in ("O", "dQ", "dK", "dV"))


@each_function()
def test_fp32_products_are_not_rounded_to_tf32(attention):
    replace(CASE, L=128, S=128, E=32).check(attention)


@each_function("portable", "chunked")
def test_a_nan_reaches_only_the_rows_that_see_it(attention):
    problem, _ = replace(CASE, causal="top_left").build()
    clean = attention(problem.Q, problem.K, problem.V, is_causal=True)
    problem.Q[0, 0, 3, 0] = problem.K[0, 0, 30, 0] = math.nan
    clean[0, 0, 3] = clean[0, 0, 30:] = math.nan
    assert_matches(attention(problem.Q, problem.K, problem.V, is_causal=True), clean)
