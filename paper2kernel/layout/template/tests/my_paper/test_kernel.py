"""Ties the kernel to the reference. Without a GPU, the simulator runs it."""

import math
from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.simulator import simulate, verify
from paper2kernel.testing import assert_matches, device, logits
from paper2kernel.workspace.impl.my_paper import kernel, reference

ROUNDING = 2.0**-24  # the relative error of one fp32 operation


@pytest.mark.claim("my_paper.kernel")
@given(logits(masked=False), st.sampled_from([4, 32]))
def test_the_kernel_equals_the_reference_up_to_rounding(row, block):
    x = torch.tensor(row, dtype=torch.float32)[None]
    with simulate() if device() == "cpu" else nullcontext():
        (mu,) = kernel.row_means(x.to(device()), block)
    exact = x[0].double().numpy()
    roundings = block + 3 * math.ceil(len(row) / block)  # a block's sum; then for each block -, / and +
    assert_matches(mu, reference.mean(exact), bound=roundings * ROUNDING * abs(exact).max())


@pytest.mark.claim("my_paper.kernel", kind="kernel")
@pytest.mark.parametrize("N", [1, 4, 9])
def test_the_kernel_is_the_mean_for_all_real_inputs(N):
    verify(lambda x: kernel.row_means(x, block=4), lambda x: x.sum(axis=1) / N, torch.randn(2, N)).require()
