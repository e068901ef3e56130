"""The kernels on floats, through the public function, against the accuracy rule."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given

from paper2kernel.workspace.oracles.recurrence_cases import RecurrenceCase, variations
from paper2kernel.workspace.tests.linear_attention.floats import HARD, assert_close_as_a_whole, checked, decoded

CASE = RecurrenceCase(T=150, K=32, V=16, dtype=torch.bfloat16)


@pytest.mark.claim("gated_delta_rule.kernel")
@given(variations(replace(CASE, T=80)))
def test_results_and_gradients_are_within_their_bounds(case):
    checked(case)


@pytest.mark.claim("gated_delta_rule.kernel", "gated_delta_rule.inverse")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("name", HARD)
def test_the_inputs_that_broke_other_kernels(name, dtype):
    assert_close_as_a_whole(*checked(replace(CASE, dtype=dtype, beta="one", **HARD[name])))


@pytest.mark.claim("gated_delta_rule.kernel")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_shared_key_heads_are_as_accurate_as_the_recurrence_in_pytorch(dtype):
    x, results = checked(replace(CASE, dtype=dtype, T=100, key_heads=2, group=2))
    x.assert_as_accurate_as_pytorch(results)


@pytest.mark.claim("gated_delta_rule.decoding")
def test_a_prompt_and_then_single_tokens_give_the_whole_sequence():
    checked(replace(CASE, T=43, dtype=torch.float32), decoded(prompt=40))
