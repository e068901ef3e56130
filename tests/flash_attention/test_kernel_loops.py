"""The loops that stand for the kernels' own order of operations, evaluated, against the reference."""

import numpy as np
import pytest
from hypothesis import given

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.derivations.flash_attention import portable, skipping
from paper2kernel.workspace.derivations.flash_attention.attention import T_c, c, i, t
from paper2kernel.workspace.impl.flash_attention import reference
from paper2kernel.workspace.impl.online_softmax.reference import finite_shift
from paper2kernel.workspace.tests.flash_attention.test_theorems import (
    after_each_block,
    block_sizes,
    small,
    small_masked,
    symbols,
)


@pytest.mark.claim("flash_attention.forward")
@given(small, block_sizes)
def test_the_kernels_loop_is_flash_attention_2_with_its_maximum_before_the_gain(inputs, Bc):
    Q, K, V, _ = inputs
    alpha, gamma = -0.5, 1.5
    values = symbols(*inputs, Bc=Bc) | {portable.alpha: alpha, portable.gamma: gamma}
    terms = portable.m_kernel[t, i], portable.l_kernel[t, i], portable.O_kernel[t, i, c]
    states = [(m / gamma, l, O) for m, l, O in reference.flash_2_steps(alpha * gamma * Q, K, V, Bc)]
    assert_matches(states, after_each_block(terms, values, {c: V.shape[1]}))


@pytest.mark.claim("flash_attention.masked_rows")
@given(small_masked, block_sizes, block_sizes)
def test_the_guarded_shift_is_the_references(inputs, Br, Bc):
    Q, K, V, _, tau, mask, Z = inputs
    values = symbols(*inputs, Bc=Bc) | {skipping.omega: -1e300}
    proved = evaluate(skipping.shift[t, i], values, over={t: range(1, values[T_c] + 1), i: len(Q)})
    shifts = [finite_shift(m) for m, _, _ in reference.masked_steps(Q, K, V, Br, Bc, tau, mask, Z)]
    assert_matches(np.array(shifts), proved)


@pytest.mark.claim("flash_attention.masked_rows")
@pytest.mark.parametrize("scores", [[0, -np.inf], [-np.inf, -np.inf]], ids=["a hidden block", "a hidden row"])
def test_as_printed_a_row_that_a_tile_hides_is_nan(scores):
    with np.errstate(invalid="ignore"):
        O = reference.flash_attention(np.ones((1, 1)), np.array(scores)[:, None], np.ones((2, 1)), 1, 1)
    assert np.isnan(O).all()
