"""The numpy forward passes equal softmax(QKᵀ)V at every step, and obey its laws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.testing import assert_matches
from paper2kernel.workspace.impl.flash_attention import reference
from paper2kernel.workspace.impl.online_softmax.reference import logsumexp, normalizer, softmax
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs
from paper2kernel.workspace.tests.flash_attention.strategies import block_sizes, masked_inputs


@pytest.mark.claim("flash_attention.algorithm_0")
@given(attention_inputs())
def test_standard_attention_weighs_the_values_by_the_softmax(inputs):
    Q, K, V, _ = inputs
    P = softmax(Q @ K.T)
    assert_matches(reference.standard_attention(Q, K, V), (P @ V, P))


@pytest.mark.claim("flash_attention.algorithm_1", "flash_attention.block_invariant")
@given(attention_inputs(), block_sizes, block_sizes)
def test_after_each_block_the_state_is_attention_over_the_keys_so_far(inputs, Br, Bc):
    Q, K, V, _ = inputs
    for j, state in zip(reference.blocks(len(K), Bc), reference.flash_steps(Q, K, V, Br, Bc), strict=True):
        S = Q @ K[: j.stop].T
        assert_matches(state, (*normalizer(S), softmax(S) @ V[: j.stop]))


@pytest.mark.claim("flash_attention.theorem_1", "flash_attention.block_sizes")
@given(attention_inputs(), st.data())
def test_the_printed_block_sizes_fit_on_chip_and_give_attention(inputs, data):
    Q, K, V, _ = inputs
    N, d = K.shape
    M = data.draw(st.integers(d, N * d))
    Br, Bc = reference.block_sizes(M, d)
    assert M / 4 <= Bc * d <= M and Br * d <= M and Br * Bc <= M
    assert_matches(reference.flash_attention(Q, K, V, Br, Bc), reference.standard_attention(Q, K, V)[0])


@pytest.mark.claim("flash_attention.theorem_1")
@given(attention_inputs(), block_sizes, block_sizes, st.floats(-1000, 1000), st.data())
def test_neither_a_shift_of_the_scores_nor_the_order_of_keys_matters(inputs, Br, Bc, shift, data):
    Q, K, V, _ = inputs
    order = data.draw(st.permutations(range(len(K))))
    expected = reference.flash_attention(Q, K, V, len(Q), len(K))
    Q, K = np.c_[Q, np.ones(len(Q))], np.c_[K, np.full(len(K), shift)]
    assert_matches(reference.flash_attention(Q, K[order], V[order], Br, Bc), expected)


@pytest.mark.claim("flash_attention.late_division")
@given(attention_inputs(), block_sizes, block_sizes)
def test_the_undivided_output_is_algorithm_1s_times_its_sum(inputs, Br, Bc):
    Q, K, V, _ = inputs
    steps = zip(reference.flash_2_steps(Q, K, V, Bc), reference.flash_steps(Q, K, V, Br, Bc), strict=True)
    for late, (m, l, O) in steps:
        assert_matches(late, (m, l, l[:, None] * O))


@pytest.mark.claim("flash_attention.loop_order", "flash_attention.logsumexp")
@given(attention_inputs(), block_sizes, block_sizes)
def test_queries_outside_give_the_same_output_and_a_logsumexp_that_restores_p(inputs, Br, Bc):
    Q, K, V, _ = inputs
    O, L = reference.flash_attention_2(Q, K, V, Br, Bc)
    assert_matches((O, L), (reference.flash_attention(Q, K, V, Br, Bc), logsumexp(Q @ K.T)))
    assert_matches(np.exp(Q @ K.T - L[:, None]), softmax(Q @ K.T))


@pytest.mark.claim("flash_attention.algorithm_2", "flash_attention.dropout", "flash_attention.masked_rows")
@given(masked_inputs(), block_sizes, block_sizes)
def test_each_row_attends_to_its_visible_keys_alone(inputs, Br, Bc):
    Q, K, V, _, tau, mask, Z = inputs
    *_, state = reference.masked_steps(Q, K, V, Br, Bc, tau, mask, Z)
    for q, seen, z, *row in zip(Q, mask, Z, *state, strict=True):
        s = tau * K[seen] @ q
        o = (softmax(s) * z[seen]) @ V[seen] if seen.any() else np.zeros(V.shape[1])
        assert_matches(row, (*normalizer(s), o))


@pytest.mark.claim("flash_attention.algorithm_5")
@given(masked_inputs(), block_sizes, block_sizes, st.randoms(use_true_random=True))
def test_skipping_a_tile_equals_masking_it(inputs, Br, Bc, random):
    Q, K, V, _, tau, mask, Z = inputs
    kept = np.array([[random.random() < 0.6 for _ in range(0, len(K), Bc)] for _ in range(0, len(Q), Br)])
    dense = mask & kept.repeat(Br, axis=0).repeat(Bc, axis=1)[: len(Q), : len(K)]
    skipping = reference.masked_steps(Q, K, V, Br, Bc, tau, mask, Z, block_mask=kept)
    assert_matches(tuple(skipping), tuple(reference.masked_steps(Q, K, V, Br, Bc, tau, dense, Z)))
