"""Sizes past 32 bits and past a grid's axes, repeatability, memory, and a second GPU."""

from dataclasses import replace

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, run_attention
from paper2kernel.workspace.tests.engine.ops.attention_variants import each_function

BF16 = torch.bfloat16


def normal(*shape):
    return torch.randn(shape, dtype=BF16, device=device())


@pytest.fixture(autouse=True)
def seeded_and_tidy():
    torch.manual_seed(0)
    yield
    torch.cuda.empty_cache()  # other test processes share the card


@each_function()
@pytest.mark.parametrize("axis", [0, 1, 2], ids=["batch", "head", "row"])
def test_offsets_past_31_bits(attention, axis):
    """Each stride fits in 32 bits, and the last offset along `axis` does not. The pages between stay untouched."""
    problem, _ = AttentionCase(L=37, S=37, batch=(3,), heads=3, dtype=BF16).build()
    inputs = torch.stack([problem.Q, problem.K, problem.V, problem.dO])
    strides = list(inputs.stride())
    strides[axis + 1] = (2**31 // (inputs.shape[axis + 1] - 1) // 16 + 1) * 16
    try:
        spread = torch.empty_strided(inputs.shape, strides, dtype=BF16, device=device())
    except RuntimeError as error:
        pytest.skip(f"needs 4 GiB of address space: {error}")
    problem = Attention(*spread.copy_(inputs))
    problem.assert_within_bounds(run_attention(attention, problem))


@pytest.mark.gpu
@pytest.mark.parametrize("attention", [ops.flash_attention, ops.memory_efficient_attention])
def test_a_dense_mask_of_more_than_32_bits_of_entries(attention):
    N, last = 73_728, slice(-32, None)
    mask = torch.zeros(N, N, dtype=torch.bool, device="cuda")
    mask[last] = torch.rand(32, N, device="cuda") < 0.001
    Q, K, V, dO = (normal(1, 1, N, 16) for _ in range(4))
    results = run_attention(attention, Attention(Q, K, V, dO), attn_mask=mask)
    for name in ("O", "dQ"):
        assert not results[name][..., :-32, :].any()
        results[name] = results[name][..., last, :]
    Attention(Q[..., last, :], K, V, dO[..., last, :], visible=mask[last]).assert_within_bounds(results)


@pytest.mark.gpu
@each_function("auto", "printed", "chunked")
@pytest.mark.parametrize("leading", [(65_537, 1), (1, 65_537)], ids=["batch", "heads"])
def test_more_than_65535_sequences_or_heads(attention, leading):
    problem = Attention(*(normal(*leading, 3, 16) for _ in range(4)))
    problem.assert_within_bounds(run_attention(attention, problem))


@pytest.mark.gpu
@pytest.mark.parametrize("attention", [ops.flash_attention, ops.memory_efficient_attention])
def test_a_million_keys(attention):
    problem, results = AttentionCase(L=3, S=1_000_003, dtype=BF16, pattern="late_peak").run(attention)
    problem.assert_within_bounds(results)


@pytest.mark.gpu
def test_dropout_does_not_repeat_after_32_bits_of_scores():
    """Row i + 65,536 starts 2³² scores after row i. With equal scores and V = I, the output shows the mask."""
    S, n = 2**16, 64
    Q, K = (torch.zeros(1, 1, length, 16, dtype=BF16, device="cuda") for length in (S + n, S))
    V, dO = (torch.eye(length, n, dtype=BF16, device="cuda")[None, None] for length in (S, S + n))
    results = run_attention(ops.flash_attention, Attention(Q, K, V, dO.roll(-n, dims=2)), dropout_p=0.5)
    first, last = results["O"][0, 0, :n] != 0, results["O"][0, 0, S:] != 0
    assert 0.45 < last.float().mean() < 0.55
    assert 0.45 < (first == last).float().mean() < 0.55
    assert torch.equal(results["dV"][0, 0, :n].T != 0, last)  # the backward pass drew the same mask


@pytest.fixture(params=["argument", "global"])
def deterministic(request):
    """Each way of asking for a deterministic backward pass, as keyword arguments."""
    torch.use_deterministic_algorithms(request.param == "global")
    yield {"deterministic": request.param == "argument"}
    torch.use_deterministic_algorithms(False)


@pytest.mark.gpu
@pytest.mark.parametrize("options", [{}, {"mask": "learned", "mask_shape": "keys", "group": 2}], ids=["plain", "bias"])
def test_thirty_deterministic_backward_passes_are_bitwise_equal(deterministic, options):
    case = AttentionCase(L=1024, S=1024, E=64, heads=4, dtype=BF16, pattern="normal", **options)
    problem, arguments = case.build()
    if case.mask:  # in fp32, so that no rounding hides a change in the order of its gradient's sum
        arguments["attn_mask"] = arguments["attn_mask"].detach().float().requires_grad_()
    first, *later = (run_attention(ops.flash_attention, problem, **arguments, **deterministic) for _ in range(30))
    assert all(torch.equal(results[name], first[name]) for results in later for name in first)
    torch.use_deterministic_algorithms(False)
    problem.assert_within_bounds(first)


@pytest.mark.gpu
@pytest.mark.parametrize("options", [{}, {"dropout_p": 0.1, "is_causal": True}], ids=["plain", "dropout"])
def test_memory_is_linear_in_the_length(options):
    def peak(N):
        problem = Attention(*(normal(1, 1, N, 64) for _ in range(4)))
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run_attention(ops.flash_attention, problem, **options)
        return torch.cuda.max_memory_allocated() - before

    for N in (4096, 65_536):  # the output and three gradients take 512 N bytes
        assert 512 * N <= peak(N) <= 1024 * N


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@each_function("auto", "printed", "chunked")
def test_kernels_run_on_the_tensors_gpu_and_not_the_current_one(attention):
    with torch.cuda.device(1):
        problem, _ = AttentionCase(E=64, dtype=BF16).build()
    with torch.cuda.device(0):
        results = run_attention(attention, problem)
        assert torch.cuda.current_device() == 0
        with pytest.raises(ValueError, match="key must be on query's device"):
            attention(problem.Q, problem.K.to("cuda:0"), problem.V)
    problem.assert_within_bounds(results)


@pytest.mark.gpu
def test_kernels_run_on_the_current_stream():
    case = AttentionCase(pattern="normal")
    problem, expected = case.run(ops.flash_attention)
    late = replace(problem, Q=torch.zeros_like(problem.Q))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # on any other stream, the kernels would read Q before it is written
        late.Q.copy_(problem.Q)
        results = run_attention(ops.flash_attention, late)
    torch.cuda.synchronize()
    assert_matches(tuple(results.values()), tuple(expected.values()))
