"""The kernels on a Hopper GPU, under the accuracy rule. Each dtype and width is one compiled variant."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.testing import assert_matches, nan_filled_buffers
from paper2kernel.workspace.impl.attention.options import Options
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, attention_cases, run_attention
from paper2kernel.workspace.tests.flash_attention_3 import cases
from paper2kernel.workspace.tests.flash_attention_3.cases import HARD_SCORES, KEY, with_scores

pytestmark = pytest.mark.gpu
both_passes = pytest.mark.claim("flash_attention_3.forward", "flash_attention_3.backward")
widths = pytest.mark.parametrize("E", [64, 128])
dtypes = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bf16", "fp16"])


@pytest.fixture(autouse=True, scope="module")
def hopper():
    x = torch.empty(1, 1, 1, 64, dtype=torch.float16, device="cuda")
    if ops.attention_kernel(x, x, x) != "hopper":
        pytest.skip("needs a Hopper GPU and a Triton release whose Gluon we support")


def check(problem, arguments, names=("O", "L", "dQ", "dK", "dV")):
    results = run_attention(ops.flash_attention, problem, **arguments, kernel="hopper", return_logsumexp=True)
    problem.assert_within_bounds({name: results[name] for name in names})


@both_passes
@widths
@dtypes
@given(data=st.data())
def test_any_lengths_layout_groups_and_scores(E, dtype, data):
    check(*data.draw(attention_cases(700, 700, E=E, dtype=dtype, **cases.OPTIONS)).build())


@both_passes
@widths
@pytest.mark.parametrize("causal", [None, "top_left"])
def test_lengths_around_a_tile(E, causal):
    for L, S in cases.AROUND_A_TILE:
        check(*AttentionCase(L, S, E, dtype=torch.bfloat16, causal=causal).build())


@both_passes
@widths
@dtypes
@pytest.mark.parametrize("causal", [None, "top_left"])
def test_several_tiles_a_program_are_as_accurate_as_pytorch(E, dtype, causal):
    case = AttentionCase(600, 600, E, batch=(7,), heads=17, dtype=dtype, causal=causal, pattern="normal")
    problem, results = case.run(ops.flash_attention, kernel="hopper")
    problem.assert_within_bounds(results)
    problem.assert_as_accurate_as_pytorch(results)


@pytest.mark.claim("flash_attention_3.forward", "flash_attention_3.backward", "flash_attention_3.guard")
@pytest.mark.parametrize("name", HARD_SCORES)
@pytest.mark.parametrize(("E", "dtype"), [(64, torch.bfloat16), (128, torch.bfloat16), (64, torch.float16)])
def test_scores_far_from_the_first_block(name, E, dtype):
    for causal in (None, "top_left"):
        check(*with_scores(HARD_SCORES[name], E, dtype, causal))


@pytest.mark.claim("flash_attention_3.forward", "flash_attention_3.guard")
@pytest.mark.parametrize(("dtype", "size"), cases.HUGE)
@pytest.mark.parametrize("winner", [3, 299])
def test_huge_scores_pick_the_right_value(dtype, size, winner):
    with nan_filled_buffers():
        cases.assert_picks_the_winners_value(partial(ops.flash_attention, kernel="hopper"), dtype, size, winner)


@pytest.mark.claim("flash_attention_3.forward", "flash_attention_3.guard")
@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_extreme_values_under_large_weights(size):
    """The row sum passes the guard, but at 1e30 the accumulator overflows."""
    problem, arguments = with_scores(40.0 * (KEY == 3), 64, torch.bfloat16, None)
    check(replace(problem, V=problem.V * size), arguments, names=("O", "L"))


@pytest.mark.claim("flash_attention_3.forward", "flash_attention_3.guard")
def test_a_first_block_at_minus_infinity_has_no_weight():
    problem, _ = with_scores(torch.zeros(640), 64, torch.bfloat16, None)
    Q, K, V = problem.Q, problem.K.clone(), problem.V
    K[:, :, 384:, 0] = -torch.inf
    o = ops.flash_attention(Q, K, V, kernel="hopper")
    Attention(Q, K[:, :, :384], V[:, :, :384], problem.dO).assert_within_bounds({"O": o})


@pytest.mark.claim("flash_attention_3.forward", "flash_attention_3.any_reference")
@pytest.mark.parametrize(
    ("dtype", "reference", "ping_pong"), [(torch.bfloat16, "running", False), (torch.float16, "frozen", True)]
)
def test_the_other_schedules_agree(dtype, reference, ping_pong):
    from paper2kernel.workspace.impl.flash_attention_3.launch import forward

    for peak in (0.0, 20.0):  # a weight of exp(20) overflows fp16, but not the row sum
        problem, _ = with_scores(peak * (KEY == 3), 64, dtype, None)
        O, L, _ = forward(problem.Q, problem.K, problem.V, Options(0.125), reference=reference, ping_pong=ping_pong)
        problem.assert_within_bounds({"O": O, "L": L})


@pytest.mark.claim("flash_attention_3.forward", "flash_attention_3.guard")
def test_the_guard_sees_an_overflow_of_the_sum_or_of_one_column():
    for problem in cases.single_overflows():
        check(problem, {"scale": problem.scale}, names=("O", "L"))


@both_passes
@pytest.mark.parametrize("build", cases.CORNERS)
def test_corners(build):
    check(build(), {})


@both_passes
def test_slices_of_one_projection_and_a_broadcast_gradient():
    problem, arguments = AttentionCase(200, 200, 64, batch=(2,), heads=3, dtype=torch.bfloat16).build()
    packed = torch.stack([problem.Q, problem.K, problem.V]).permute(1, 3, 0, 2, 4).contiguous()  # (B, L, 3, H, E)
    Q, K, V = packed.permute(2, 0, 3, 1, 4)
    check(replace(problem, Q=Q, K=K, V=V, dO=problem.dO[:1, :1, :1, :1].expand_as(Q)), arguments)


@both_passes
def test_a_cuda_graph_replays_on_new_inputs_that_fail_the_guard():
    problem, _ = with_scores(torch.zeros(640), 64, torch.bfloat16, None)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        run_attention(ops.flash_attention, problem, kernel="hopper")
    with torch.cuda.graph(graph, stream=stream):
        results = run_attention(ops.flash_attention, problem, kernel="hopper")
    problem.K[:, :, 3, 0] = 300
    graph.replay()
    problem.assert_within_bounds(results)


@pytest.mark.claim("flash_attention_3.forward")
def test_a_thread_that_has_not_used_the_gpu_yet():
    problem, _ = AttentionCase(200, 200, 64, dtype=torch.bfloat16).build()
    ops.flash_attention(problem.Q, problem.K, problem.V, kernel="hopper")  # so that nothing is left to load or allocate
    with ThreadPoolExecutor() as pool:
        o = pool.submit(ops.flash_attention, problem.Q, problem.K, problem.V, kernel="hopper").result()
    problem.assert_within_bounds({"O": o})


@both_passes
def test_a_gradient_of_more_than_2_to_the_31_elements():
    """Every sequence is the same, so the last one's results must be those of the first."""
    if torch.cuda.mem_get_info()[0] < 30 * 2**30:
        pytest.skip("needs 30 GiB of free GPU memory")
    problem, _ = AttentionCase(1024, 16, 128, dtype=torch.bfloat16, pattern="normal").build()
    batch = Attention(*(X.repeat(2**14 + 1, 1, 1, 1) for X in (problem.Q, problem.K, problem.V, problem.dO)))
    results = run_attention(ops.flash_attention, batch, kernel="hopper")
    ends = [{name: X[[i]] for name, X in results.items()} for i in (0, -1)]
    del batch, results
    torch.cuda.empty_cache()  # other test processes share the card
    for end in ends:
        problem.assert_within_bounds(end)


@widths
@dtypes
def test_the_model_computes_what_the_gpu_does(E, dtype):
    """They add in other orders, so not every element is the very same. The drop makes bf16 take the careful sweep.

    The keys that matter keep small entries: a large one that they shared would magnify the rounding of D in dQ.
    """
    from paper2kernel.workspace.tests.flash_attention_3 import modelled

    for drop, causal in [(0.0, "top_left"), (-50.0, None)]:
        problem, arguments = with_scores(drop * (KEY >= 40), E, dtype, causal, batch=1, heads=1)
        real = run_attention(ops.flash_attention, problem, **arguments, kernel="hopper")
        ours = modelled.both_passes(problem, causal)
        for name, X in real.items():
            assert_matches(ours[name], X, torch.finfo(dtype).eps * X.abs().max() / 2, name=name)
        assert torch.cat([(ours[name] == X.cpu()).flatten() for name, X in real.items()]).float().mean() > 0.9
