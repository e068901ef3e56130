"""Ties the three forms to each other, and to the recurrence as PyTorch computes and differentiates it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.testing import assert_matches
from paper2kernel.workspace.impl.linear_attention import reference
from paper2kernel.workspace.oracles.recurrence_cases import RecurrenceCase, variations
from paper2kernel.workspace.tests.linear_attention.forms import by_autograd

cases = variations(RecurrenceCase(T=40, K=5, V=3, beta=None))


@pytest.mark.claim("linear_attention.duality")
@given(cases)
def test_the_quadratic_form_is_the_recurrence(case):
    *inputs, _, _ = case.one_head()
    assert_matches(reference.recurrent(*inputs), by_autograd(case)[0])
    assert_matches(reference.quadratic(*inputs), reference.recurrent(*inputs))


@pytest.mark.claim("linear_attention.chunkwise")
@given(cases, st.integers(1, 45))
def test_the_chunkwise_form_is_the_recurrence_for_any_chunk(case, C):
    *inputs, _, _ = case.one_head()
    assert_matches(reference.chunkwise(*inputs, C), reference.recurrent(*inputs))


@pytest.mark.claim("linear_attention.gradients")
@given(cases, st.integers(1, 45))
def test_the_chunkwise_gradients_are_those_of_the_recurrence(case, C):
    assert_matches(tuple(reference.chunkwise_backward(*case.one_head(), C)), by_autograd(case)[1])


@pytest.mark.claim("linear_attention.segment_sums")
@pytest.mark.parametrize("strong", [-50, -np.inf])
def test_a_weak_decay_survives_strong_ones_only_in_a_sum_of_its_own(strong):
    log_alpha = np.array([strong] * 128 + [-0.01], dtype=np.float32)
    _, _, Gamma = reference.decays(log_alpha)
    with np.errstate(invalid="ignore"):
        subtracted = np.exp(np.diff(np.cumsum(log_alpha))[-1])
    assert Gamma.dtype == np.float32
    assert_matches(Gamma[-1, -2], np.exp(-0.01), bound=2.0**-24)
    assert not abs(subtracted - np.exp(-0.01)) < 1e-4
