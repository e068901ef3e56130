"""The theorems' own terms, evaluated, against the reference: what was proved is what the code does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.testing import assert_matches
from paper2kernel.workspace.impl.linear_attention import reference
from paper2kernel.workspace.oracles.recurrence_cases import RecurrenceCase
from paper2kernel.workspace.tests.linear_attention import proved

cases = st.builds(
    RecurrenceCase, T=st.integers(1, 5), K=st.just(2), V=st.just(3), beta=st.none(), seed=st.integers(0, 999)
)


@pytest.mark.claim("linear_attention.chunkwise")
@given(cases, st.integers(1, 4))
def test_the_chunkwise_reference_gives_the_proved_loop(case, C):
    *inputs, _, _ = case.one_head()
    assert_matches(reference.chunkwise(*inputs, C), proved.loop(proved.in_floats, delta=False)(*inputs), scale=1)


@pytest.mark.claim("linear_attention.gradients")
@given(cases, st.integers(1, 4))
def test_its_gradients_are_the_proved_derivatives(case, C):
    expected = proved.derivatives(proved.in_floats, delta=False)(*case.one_head())
    found = reference.chunkwise_backward(*case.one_head(), C)
    assert_matches(tuple(found), expected, scale=1)
    assert_matches(found.dS, proved.walk_back(case.one_head(), C, delta=False), scale=1)
