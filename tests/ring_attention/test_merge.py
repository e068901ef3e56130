"""The merge kernel equals the reference's merge."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.simulator import padded, verify
from paper2kernel.testing import assert_matches, device
from paper2kernel.testing.compare import as_float64
from paper2kernel.workspace.impl.attention.options import Result
from paper2kernel.workspace.impl.ring_attention import reference
from paper2kernel.workspace.impl.ring_attention.merge import merge_into
from paper2kernel.workspace.ops.devices import device_of

logsumexps = st.sampled_from([-np.inf, -3e37, 0.0, 3e37]) | st.floats(-100, 100, width=32)


@pytest.mark.claim("ring_attention.running_merge")
@given(st.lists(st.tuples(logsumexps, logsumexps), min_size=2, max_size=15))
def test_the_kernel_equals_the_reference(pairs):
    L = torch.tensor(pairs).T.contiguous().to(device())
    O = torch.randn(2, len(pairs), 5, generator=torch.Generator().manual_seed(0)).to(device())
    # Only the differences of the logsumexps decide the weights. Even float64 cannot add log 2 to 3e37.
    top = np.nan_to_num(as_float64(L).max(axis=0), neginf=0)
    expected = reference.merge(*map(reference.Partial, as_float64(O).copy(), as_float64(L) - top))
    rounding = 2.0**-23 * (1 + float(O.abs().max()))
    with device_of(O):
        merge_into(O[None, :1], L[None, :1], Result(O[None, 1:], L[None, 1:]), Br=8)
    assert_matches(O[0], expected.O, bound=rounding)
    assert_matches(L[0], expected.L + top, bound=2.0**-23 * (1 + abs(top)))


@pytest.mark.claim("ring_attention.running_merge", kind="kernel")
def test_the_kernel_is_the_weighted_mean_for_all_real_inputs(record_property):
    def launcher(O_0, L_0, O_1, L_1):
        O, L = O_0.clone(), L_0.clone()
        merge_into(O, L, Result(O_1, L_1), Br=2)
        return O

    def formula(O_0, L_0, O_1, L_1):
        w_0, w_1 = np.exp(L_0)[..., None], np.exp(L_1)[..., None]
        return (w_0 * O_0 + w_1 * O_1) / (w_0 + w_1)

    inputs = torch.randn(2, 2, 3, 2), torch.randn(2, 2, 3), padded(2, 2, 3, 2, gap=1), padded(2, 2, 3, gap=2)
    verify(launcher, formula, *inputs).require()
    record_property("detail", "2 × 2 heads of 3 queries, d = 2")
