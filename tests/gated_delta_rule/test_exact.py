"""The kernels on unknowns: equal to the proved loop and its derivatives for all real inputs at small shapes."""

import pytest

from paper2kernel.simulator import Terms
from paper2kernel.workspace.impl.recurrence.tiles import uniform
from paper2kernel.workspace.tests.linear_attention import forms, proved

FORWARD = forms.forward_formula(proved.loop(Terms, delta=True))
BACKWARD = forms.backward_formula(proved.derivatives(Terms, delta=True))


@pytest.mark.claim("gated_delta_rule.kernel", "gated_delta_rule.chunkwise", kind="kernel")
@pytest.mark.parametrize(
    ("C", "sizes"), [(2, {"T": 5, "K": 1, "V": 3}), (4, {"T": 3, "K": 2, "V": 1, "batch": 2, "group": 2})]
)
def test_the_forward_kernels_are_the_recurrence(C, sizes):
    forms.require(forms.chunkwise_kernels(uniform(C, 2)), FORWARD, *forms.unknowns(**sizes, delta=True))


@pytest.mark.claim("gated_delta_rule.decoding", kind="kernel")
def test_the_decoding_kernel_is_the_recurrence():
    forms.require(forms.steps_kernel(2), FORWARD, *forms.unknowns(2, 3, 3, group=2, delta=True))


@pytest.mark.claim("gated_delta_rule.kernel", "gated_delta_rule.gradients", kind="kernel")
def test_the_backward_kernels_are_the_gradients():
    inputs = forms.unknowns(3, 2, 2, delta=True, gradients=True)
    forms.require(forms.backward_kernels(uniform(2, 1)), BACKWARD, *inputs)
