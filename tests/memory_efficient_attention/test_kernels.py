"""The chunked kernels equal the numpy reference under the accuracy rule, and their gradients equal autograd's."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device, nan_filled_buffers
from paper2kernel.testing.compare import as_float64
from paper2kernel.workspace.impl.memory_efficient_attention import reference
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, fewer_examples, variations

# A chunk of keys spans several tiles, and ends inside one.
chunked = partial(ops.memory_efficient_attention, query_chunk_size=32, key_chunk_size=80)

FP32 = AttentionCase(L=37, S=171, E=24, Ev=10)
FP16 = replace(FP32, dtype=torch.float16)
BF16 = replace(FP32, dtype=torch.bfloat16)
each_dtype = pytest.mark.parametrize("variant", [FP32, FP16, BF16], ids=["fp32", "fp16", "bf16"])

CHUNKED, MERGE = "memory_efficient_attention.chunked", "memory_efficient_attention.chunk_merge"
BACKWARD = "memory_efficient_attention.backward"


def assert_equals_reference(problem, O):
    Q, K, V = (as_float64(X[0, 0]) for X in (problem.Q, problem.K, problem.V))
    expected = reference.chunked_attention(problem.tau * Q, K, V, 32, 80)
    assert_matches(O[0, 0], expected, problem.bounds()["O"][0, 0], name="O")


@pytest.mark.claim(CHUNKED, MERGE, "memory_efficient_attention.stable_stream", "memory_efficient_attention.overflow")
@each_dtype
@fewer_examples(3)
@given(data=st.data())
def test_the_kernels_equal_the_reference(variant, data):
    problem, _ = data.draw(variations(variant)).build()
    with nan_filled_buffers():
        assert_equals_reference(problem, chunked(problem.Q, problem.K, problem.V))


@pytest.mark.claim(BACKWARD, "memory_efficient_attention.constant_maximum")
@pytest.mark.parametrize(
    "variant",
    [FP32, replace(FP16, causal="top_left", L=107), replace(BF16, mask="learned", dropout_p=0.3, group=2)],
    ids=["fp32", "fp16-causal", "bf16-bias-dropout"],
)
@fewer_examples(4)
@given(data=st.data())
def test_the_gradients_equal_autograds(variant, data):
    data.draw(variations(variant)).check(chunked)


@pytest.mark.claim(CHUNKED, BACKWARD)
@each_dtype
def test_the_kernels_are_as_accurate_as_pytorch(variant):
    problem, results = replace(variant, L=69, S=523, pattern="normal").run(chunked)
    problem.assert_as_accurate_as_pytorch(results)


@pytest.mark.claim(CHUNKED, MERGE)
@fewer_examples(3 if device() == "cpu" else 8)  # a GPU compiles again for most new sizes
@given(variations(FP32), st.integers(9, 50), st.integers(9, 200))
def test_neither_the_chunk_sizes_nor_the_order_of_keys_matters(case, query_chunk_size, key_chunk_size):
    problem, _ = case.build()
    order = torch.from_numpy(np.random.default_rng(case.seed).permutation(case.S))
    K, V = (X[..., order, :].contiguous() for X in (problem.K, problem.V))
    O = chunked(problem.Q, K, V, query_chunk_size=query_chunk_size, key_chunk_size=key_chunk_size)
    assert_equals_reference(problem, O)
