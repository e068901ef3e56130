"""Ties the forms to each other, and to the recurrence as PyTorch computes and differentiates it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.testing import assert_matches
from paper2kernel.workspace.impl.gated_delta_rule import reference
from paper2kernel.workspace.oracles.recurrence_cases import RecurrenceCase, variations
from paper2kernel.workspace.tests.linear_attention.forms import by_autograd

cases = variations(RecurrenceCase(T=40, K=5, V=3))


@pytest.mark.claim("gated_delta_rule.overwriting")
@given(cases)
def test_a_key_of_length_1_reads_back_its_value_when_beta_is_1(case):
    _, K, V, log_alpha, beta, S, *_ = case.one_head()
    K = K / np.linalg.norm(K, axis=1, keepdims=True)
    assert_matches(reference.recurrent(K, K, V, log_alpha, np.ones_like(beta), S)[0], V, scale=1)


@pytest.mark.claim("gated_delta_rule.inverse")
@given(cases)
def test_with_keys_of_length_1_no_entry_of_the_inverse_is_above_1(case):
    _, K, V, log_alpha, beta, S, *_ = case.one_head()
    _, X, _ = reference.corrected_values(K, V, log_alpha, np.minimum(beta, 1), S)
    assert np.abs(X).max() <= 1 + 1e-12


@pytest.mark.claim("gated_delta_rule.wy")
@given(cases)
def test_the_factors_multiply_to_the_wy_form_and_one_solve_gives_w(case):
    _, K, _, _, beta, *_ = case.one_head()
    product = identity = np.eye(K.shape[1])
    for k, beta_t in zip(K, beta, strict=True):
        product = (identity - beta_t * np.outer(k, k)) @ product
    W = reference.wy(K, beta)
    assert_matches(identity - K.T @ W, product, scale=1)
    assert_matches(reference.inverse_by_substitution(np.tril(beta[:, None] * K @ K.T, -1)) @ (beta[:, None] * K), W)


@pytest.mark.claim("gated_delta_rule.triangular_solve")
@given(cases)
def test_the_papers_two_solves_add_up_to_the_corrected_values(case):
    _, K, V, log_alpha, beta, S, *_ = case.one_head()
    (D, X, _), (gamma, _, _) = reference.corrected_values(K, V, log_alpha, beta, S), reference.decays(log_alpha)
    assert_matches(X @ (beta[:, None] * V) - gamma * reference.wy(K, beta) @ S, D, scale=1)


@pytest.mark.claim("gated_delta_rule.triangular_solve")
@given(cases)
def test_linear_attention_with_the_solved_values_is_the_recurrence(case):
    *inputs, _, _ = case.one_head()
    assert_matches(reference.recurrent(*inputs), by_autograd(case)[0])
    assert_matches(reference.quadratic(*inputs), reference.recurrent(*inputs))


@pytest.mark.claim("gated_delta_rule.chunkwise")
@given(cases, st.integers(1, 45))
def test_the_chunkwise_form_is_the_recurrence_for_any_chunk(case, C):
    *inputs, _, _ = case.one_head()
    assert_matches(reference.chunkwise(*inputs, C), reference.recurrent(*inputs))


@pytest.mark.claim("gated_delta_rule.gradients")
@given(cases, st.integers(1, 45))
def test_the_chunkwise_gradients_are_those_of_the_recurrence(case, C):
    assert_matches(tuple(reference.chunkwise_backward(*case.one_head(), C)), by_autograd(case)[1], scale=1)


@pytest.mark.claim("gated_delta_rule.inverse")
@given(st.integers(1, 20), st.integers(0, 2**16))
def test_the_three_inverses_are_numpys(size, seed):
    A = np.tril(np.random.default_rng(seed).uniform(-1, 1, (size, size)), -1)
    for inverse in (reference.inverse_by_substitution, reference.inverse_by_doubling, reference.inverse_by_squaring):
        assert_matches(inverse(A), np.linalg.inv(np.eye(size) + A))


@pytest.mark.claim("gated_delta_rule.inverse")
@pytest.mark.parametrize("beta", [0.835, 1.0])
def test_equal_keys_ruin_squaring_in_fp32_and_not_doubling(beta):
    A = np.tril(np.full((64, 64), beta, dtype=np.float32), -1)
    exact = np.linalg.inv(np.eye(64) + A)
    assert abs(reference.inverse_by_doubling(A) - exact).max() < 1e-6
    assert abs(reference.inverse_by_squaring(A) - exact).max() > 1e3
