"""The kernels' own source and launchers on the CPU, in a model of Hopper with four multiprocessors.

Every run also checks that no role waits for ever, and that no two accesses race.
"""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, attention_cases
from paper2kernel.workspace.tests.flash_attention_3 import cases
from paper2kernel.workspace.tests.flash_attention_3.cases import HARD_SCORES, KEY, with_scores

if obstacle := triton_obstacle():
    pytest.skip(obstacle, allow_module_level=True)

from paper2kernel.workspace.tests.flash_attention_3.modelled import backward, both_passes, forward

pytestmark = pytest.mark.claim("flash_attention_3.ordering")
BF16, FP16, PROGRAMS = torch.bfloat16, torch.float16, 4
variants = pytest.mark.parametrize(("E", "dtype"), [(64, FP16), (128, BF16)], ids=["64-fp16", "128-bf16"])
masks = pytest.mark.parametrize("causal", [None, "top_left"])


@pytest.fixture(autouse=True)
def on_the_cpu(record_property, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    record_property("detail", "in the model of Hopper")


def check(problem, arguments):
    problem.assert_within_bounds(both_passes(problem, arguments.get("is_causal")))


@variants
@masks
def test_several_tiles_a_program_are_as_accurate_as_pytorch(E, dtype, causal):
    case = AttentionCase(300, 330, E, batch=(2,), heads=2, group=2, dtype=dtype, causal=causal, pattern="normal")
    problem, _ = replace(case, layout="heads_last").build()
    results = both_passes(problem, causal)
    problem.assert_within_bounds(results)
    problem.assert_as_accurate_as_pytorch(results)


@variants
@masks
def test_lengths_around_a_tile(E, dtype, causal):
    for L, S in cases.AROUND_A_TILE:
        check(*AttentionCase(L, S, E, dtype=dtype, causal=causal).build())


@given(attention_cases(300, 300, E=st.sampled_from([64, 128]), dtype=st.sampled_from([BF16, FP16]), **cases.OPTIONS))
def test_any_lengths_layout_groups_and_scores(case):
    check(*case.build())


@pytest.mark.parametrize("name", HARD_SCORES)
@pytest.mark.parametrize(("dtype", "causal"), [(BF16, None), (BF16, "top_left"), (FP16, None)])
def test_scores_far_from_the_first_block(name, dtype, causal):
    check(*with_scores(HARD_SCORES[name], 64, dtype, causal, batch=1, heads=2))


@pytest.mark.parametrize(("dtype", "size"), cases.HUGE)
@pytest.mark.parametrize("winner", [3, 299])
def test_huge_scores_pick_the_right_value(dtype, size, winner):
    cases.assert_picks_the_winners_value(lambda *QKV: forward(Attention(*QKV, None))[0]["O"], dtype, size, winner)


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_extreme_values_under_large_weights(size):
    problem, _ = with_scores(40.0 * (KEY == 3), 64, BF16, None, batch=1, heads=1)
    problem = replace(problem, V=problem.V * size)
    problem.assert_within_bounds(forward(problem)[0])


def test_a_first_block_at_minus_infinity_has_no_weight():
    problem, _ = with_scores(torch.where(KEY < 384, 0, -torch.inf), 64, BF16, None, batch=1, heads=1)
    shorter = Attention(problem.Q, problem.K[:, :, :384], problem.V[:, :, :384], problem.dO)
    shorter.assert_within_bounds(forward(problem)[0])


@pytest.mark.parametrize(("dtype", "reference", "ping_pong"), [(BF16, "running", False), (FP16, "frozen", True)])
def test_the_other_schedules_agree(dtype, reference, ping_pong):
    for peak in (0.0, 20.0):
        problem, _ = with_scores(peak * (KEY == 3), 64, dtype, None, batch=1, heads=1)
        results, counts = forward(problem, reference=reference, ping_pong=ping_pong)
        problem.assert_within_bounds(results)
        assert (counts["turns"] > 0) == ping_pong
        assert (counts["forks"] > PROGRAMS) == (reference == "frozen" and peak > 0)


@variants
@masks
def test_ordinary_scores_take_one_sweep_over_the_blocks_that_can_be_seen(E, dtype, causal):
    """Counted in products of 64 rows. A program's stream of steps ends with an empty one."""
    problem, _ = AttentionCase(500, 512, E, heads=3, dtype=dtype, causal=causal, pattern="normal").build()
    blocks = 3 * (10 if causal else 16)  # of 128 × 128 scores
    saved, counts = forward(problem, causal)
    assert (counts["forks"], counts["products"]) == (PROGRAMS, 2 * 2 * (blocks + PROGRAMS))
    _, counts = backward(problem, saved, causal)
    assert counts["products"] == 2 * (2 * 4 + E // 64) * blocks


@pytest.mark.parametrize(("steps", "repeated"), [([0], 1), ([1], 1), ([3], 1), ([1, 2], 2), ([0, 2], 3)])
@pytest.mark.parametrize("row", [0, 127])
def test_a_program_repeats_its_tiles_from_the_first_that_failed_to_the_last(steps, repeated, row):
    """Each head is one tile of two blocks, so program 1 has the heads 1, 5, 9 and 13."""
    problem, _ = AttentionCase(128, 256, 64, heads=16, dtype=BF16, pattern="normal").build()
    problem.Q[..., 0] = problem.K[..., 0] = 0
    problem.K[:, :, 3, 0] = 100
    problem.Q[:, [1 + PROGRAMS * step for step in steps], row, 0] = 8
    results, counts = forward(problem)
    problem.assert_within_bounds(results)
    assert counts["products"] == 2 * 2 * (2 * (16 + repeated) + PROGRAMS + 1)


def test_an_ordinary_peak_costs_no_second_sweep_in_either_dtype():
    for dtype in (BF16, FP16):
        _, counts = forward(with_scores(20.0 * (KEY == 3), 64, dtype, None, batch=1, heads=1)[0])
        assert counts["forks"] == PROGRAMS and counts["turns"] > 0


def test_a_reference_that_rounds_up_fails_the_guard():
    """Here it lies 56 above the one score, in base 2. The weight is then 0 in fp16, but not in the row sum."""
    Q, K, V = torch.zeros(3, 1, 1, 1, 64, dtype=FP16)
    Q[..., 0], K[..., 0] = 32768, 27648
    results, counts = forward(Attention(Q, K, V + 1, None, scale=2))
    assert counts["forks"] == 2 and (results["O"] == 1).all()


def test_the_guard_sees_an_overflow_of_the_sum_or_of_one_column():
    for problem in cases.single_overflows():
        problem.assert_within_bounds(forward(problem)[0])


@pytest.mark.parametrize("build", cases.CORNERS)
def test_corners(build):
    check(build(), {})


def test_no_weight_of_the_backward_pass_exceeds_one():
    """At such scores, the rounding of the logsumexp is far above 1. With dO = I, dV is the matrix of weights."""
    problem, _ = AttentionCase(64, 64, 64, dtype=BF16, pattern="normal").build()
    problem = replace(problem, Q=problem.Q * 1e10, dO=torch.eye(64, dtype=BF16)[None, None])
    assert both_passes(problem)["dV"].max() == 1
