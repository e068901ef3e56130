"""The kernels on unknowns: equal to the proved loop and its derivatives for all real inputs at small shapes."""

import pytest

from paper2kernel.workspace.tests.linear_attention.exact_cases import exact_cases


@pytest.mark.claim("gated_delta_rule.kernel", "gated_delta_rule.chunkwise", kind="kernel")
@pytest.mark.parametrize("case", exact_cases("forward", delta=True), ids=str)
def test_the_forward_kernels_are_the_recurrence(case):
    case.require()


@pytest.mark.claim("gated_delta_rule.decoding", kind="kernel")
@pytest.mark.parametrize("case", exact_cases("decoding", delta=True), ids=str)
def test_the_decoding_kernel_is_the_recurrence(case):
    case.require()


@pytest.mark.claim("gated_delta_rule.kernel", "gated_delta_rule.gradients", kind="kernel")
@pytest.mark.parametrize("case", exact_cases("backward", delta=True), ids=str)
def test_the_backward_kernels_are_the_gradients(case):
    case.require()
