"""The kernels equal the numpy references under the accuracy rule, and obey the laws of attention."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.testing import assert_matches
from paper2kernel.testing.compare import as_float64
from paper2kernel.workspace.impl.flash_attention import reference
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, fewer_examples, run_attention, variations

# Each of these is one compiled variant of every kernel, and the properties share them.
FP32 = AttentionCase(L=37, S=107, E=24, Ev=10)
FP16 = AttentionCase(L=139, S=267, E=128, dtype=torch.float16, causal="top_left")
BF16 = AttentionCase(L=139, S=267, E=64, dtype=torch.bfloat16)
each_dtype = pytest.mark.parametrize("variant", [FP32, FP16, BF16], ids=["fp32", "fp16-causal", "bf16"])

FORWARD, BACKWARD = "flash_attention.forward", "flash_attention.backward"


def assert_equals_reference(problem, results):
    """Compare the results for one head with those of Algorithms 2 and 4 in float64."""
    Q, K, V, dO = (as_float64(X[0, 0]) for X in (problem.Q, problem.K, problem.V, problem.dO))
    shape = (len(Q), len(K))
    mask = as_float64(problem.visible).reshape(shape) == 1
    Z = np.ones(shape) if problem.Z is None else as_float64(problem.Z[0, 0])
    *_, saved = reference.masked_steps(Q, K, V, 100, 100, problem.tau, mask, Z)
    *_, gradients = reference.backward_steps(Q, K, V, dO, saved, 100, 100, problem.tau, mask, Z)
    expected, bounds = {"O": saved.O, **gradients._asdict()}, problem.bounds()
    for name, result in results.items():
        assert_matches(result[0, 0], expected[name], bounds[name][0, 0], name=name)


def forward_only(case, kernel):
    problem, arguments = case.build()
    return problem, {"O": ops.flash_attention(problem.Q, problem.K, problem.V, **arguments, kernel=kernel)}


@pytest.mark.claim("flash_attention.algorithm_1")
@each_dtype
@fewer_examples(3)
@given(data=st.data())
def test_the_printed_kernel_equals_the_reference(variant, data):
    assert_equals_reference(*forward_only(data.draw(variations(variant)), "printed"))


@pytest.mark.claim(FORWARD, BACKWARD, "flash_attention.base_2", "flash_attention.causal_blocks")
@each_dtype
@fewer_examples(3)
@given(data=st.data())
def test_the_portable_kernels_equal_the_reference(variant, data):
    assert_equals_reference(*data.draw(variations(variant)).run(ops.flash_attention, kernel="portable"))


@pytest.mark.claim(FORWARD, BACKWARD)
@each_dtype
def test_the_portable_kernels_are_as_accurate_as_pytorch(variant):
    case = replace(variant, L=139, S=523, pattern="normal")
    problem, results = case.run(ops.flash_attention, kernel="portable")
    problem.assert_as_accurate_as_pytorch(results)


@pytest.mark.claim("flash_attention.algorithm_1")
@each_dtype
def test_the_printed_kernel_is_as_accurate_as_pytorch(variant):
    problem, results = forward_only(replace(variant, L=139, S=523, pattern="normal"), "printed")
    problem.assert_as_accurate_as_pytorch(results)


@pytest.mark.claim("flash_attention.algorithm_2", "flash_attention.algorithm_4", "flash_attention.dropout")
@pytest.mark.claim("flash_attention.masked_rows", "flash_attention.algorithm_5")
@pytest.mark.parametrize("kernel", ["printed", "portable"])
@fewer_examples(5)
@given(case=variations(replace(FP32, mask="bool", dropout_p=0.3, block_size=(16, 32), scale=0.7)))
def test_masks_and_dropout_equal_the_reference(kernel, case):
    assert_equals_reference(*case.run(ops.flash_attention, kernel=kernel))


@pytest.mark.claim("flash_attention.grouped_heads", "flash_attention.gradient_bias", "flash_attention.logsumexp")
@fewer_examples(5)
@given(variations(replace(FP32, heads=2, group=2, mask="learned", mask_shape="matrix", logsumexp=True)))
def test_shared_heads_a_bias_and_the_logsumexp_get_autograds_gradients(case):
    case.check(ops.flash_attention, kernel="portable")


@pytest.mark.claim(FORWARD, BACKWARD)
@fewer_examples(3)
@given(variations(FP32), st.integers(-50, 50))
def test_neither_a_shift_of_the_scores_nor_the_order_of_keys_matters(case, shift):
    problem, _ = case.build()
    order = torch.from_numpy(np.random.default_rng(case.seed).permutation(case.S))
    problem.K[..., 0] = 0
    K = problem.K[..., order, :].contiguous()
    K[..., 0] = shift  # adds the same number to every score of a row
    moved = replace(problem, K=K, V=problem.V[..., order, :].contiguous())
    results, expected, bounds = run_attention(ops.flash_attention, moved), problem.plain(), moved.bounds()
    assert_matches(results["O"], expected["O"], bounds["O"])
    assert_matches(results["dV"], expected["dV"][..., order, :], bounds["dV"])


@pytest.mark.claim(FORWARD, BACKWARD, "flash_attention.theorem_1")
@pytest.mark.parametrize(("Br", "Bc"), [(16, 64), (64, 16)])
@fewer_examples(8)
@given(case=variations(replace(FP32, L=75, causal="bottom_right")))
def test_the_size_of_the_tiles_does_not_matter(Br, Bc, case):
    from paper2kernel.workspace.impl.attention.options import Options
    from paper2kernel.workspace.impl.attention.tiles import Tiles
    from paper2kernel.workspace.impl.flash_attention import backward, forward
    from paper2kernel.workspace.ops.devices import device_of

    problem, _ = case.build()
    inputs, options = (problem.Q, problem.K, problem.V), Options(problem.tau, case.causal)
    with device_of(problem.Q):
        result = forward.forward(*inputs, options, Tiles(Br, Bc))
        dQ, dK, dV = backward.backward(problem.dO, *inputs, result, options, Tiles(Br, Bc))
    assert_equals_reference(problem, {"O": result.o, "dQ": dQ, "dK": dK, "dV": dV})
