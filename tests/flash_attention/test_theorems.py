"""The theorems' own terms, evaluated, against the reference: what was proved is what the code does, step by step."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.testing.strategies import seeds
from paper2kernel.workspace.derivations.flash_attention import attention, backward, gradients, masked, portable, tiling
from paper2kernel.workspace.derivations.flash_attention.attention import c, f, i, j, t
from paper2kernel.workspace.impl.flash_attention import reference
from paper2kernel.workspace.impl.online_softmax.reference import finite_shift
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs
from paper2kernel.workspace.tests.flash_attention.strategies import masked_inputs

small, small_masked, block_sizes = attention_inputs(3, 8), masked_inputs(3, 8), st.integers(1, 3)


def symbols(Q, K, V, dO, tau=1.0, mask=None, Z=None, Br=1, Bc=1):
    """A value for each free symbol of the derivations."""
    a, b = [*range(0, len(Q), Br), len(Q)], [*range(0, len(K), Bc), len(K)]
    return (
        {attention.Q: Q, attention.K: K, attention.V: V, gradients.dO: dO, attention.tau: tau}
        | {attention.N_q: len(Q), attention.N: len(K), attention.d: K.shape[1], attention.d_v: V.shape[1]}
        | {attention.a: a, attention.b: b, attention.T_r: len(a) - 1, attention.T_c: len(b) - 1}
        | {masked.A: mask, masked.Z: Z, masked.B: np.zeros((len(Q), len(K)))}
    )


def after_each_block(terms, values, last):
    """A tuple of the terms for each t = 1, ..., T_c. The last term has a column for each value of the index `last`."""
    rows = {t: range(1, values[attention.T_c] + 1), i: values[attention.N_q]}
    arrays = [evaluate(term, values, over=rows) for term in terms[:-1]]
    return tuple(zip(*arrays, evaluate(terms[-1], values, over=rows | last), strict=True))


@pytest.mark.claim("flash_attention.algorithm_0", "flash_attention.equation_1", "flash_attention.equation_2")
@given(small)
def test_algorithm_0_is_the_definition(inputs):
    Q, K, V, _ = inputs
    O = evaluate(attention.O[i, c], symbols(*inputs), over={i: len(Q), c: V.shape[1]})
    P = evaluate(attention.P[i, j], symbols(*inputs), over={i: len(Q), j: len(K)})
    assert_matches(reference.standard_attention(Q, K, V), (O, P))


@pytest.mark.claim("flash_attention.algorithm_1", "flash_attention.block_invariant", "flash_attention.two_blocks")
@given(small, block_sizes, block_sizes)
def test_algorithm_1_follows_the_proved_loop(inputs, Br, Bc):
    Q, K, V, _ = inputs
    terms = tiling.m[t, i], tiling.l[t, i], tiling.O_run[t, i, c]
    expected = after_each_block(terms, symbols(*inputs, Bc=Bc), {c: V.shape[1]})
    assert_matches(list(reference.flash_steps(Q, K, V, Br, Bc)), expected)


@pytest.mark.claim("flash_attention.late_division", "flash_attention.base_2")
@given(small, block_sizes)
def test_flash_attention_2_follows_the_proved_loop_in_either_base(inputs, Bc):
    Q, K, V, _ = inputs
    values, features = symbols(*inputs, Bc=Bc), {c: V.shape[1]}
    states = list(reference.flash_2_steps(Q, K, V, Bc))
    base_e = tiling.m[t, i], tiling.l[t, i], portable.O_late[t, i, c]
    base_2 = portable.m_2[t, i], portable.l_2[t, i], portable.O_2[t, i, c]
    assert_matches(states, after_each_block(base_e, values, features))
    assert_matches([(m * np.log2(np.e), l, O) for m, l, O in states], after_each_block(base_2, values, features))


@pytest.mark.claim("flash_attention.algorithm_2", "flash_attention.dropout", "flash_attention.masked_rows")
@given(small_masked, block_sizes, block_sizes)
def test_algorithm_2_follows_the_proved_loop(inputs, Br, Bc):
    Q, K, V, _, tau, mask, Z = inputs
    states = list(reference.masked_steps(Q, K, V, Br, Bc, tau, mask, Z))
    shifts = [finite_shift(m) for m, _, _ in [states[0], *states]]  # the theorem holds for any
    values = symbols(*inputs, Bc=Bc) | {masked.mu: shifts}
    expected = after_each_block([masked.l[t, i], masked.O_late[t, i, c]], values, {c: V.shape[1]})
    assert_matches([(l, l[:, None] * O) for _, l, O in states], expected)


@pytest.mark.claim("flash_attention.algorithm_3", "flash_attention.row_term", "flash_attention.gradient_s")
@given(small)
def test_algorithm_3_gives_the_proved_gradients(inputs):
    Q, K, V, dO = inputs
    values = symbols(*inputs)
    dQ = evaluate(gradients.dQ[i, f], values, over={i: len(Q), f: Q.shape[1]})
    dK = evaluate(gradients.dK[j, f], values, over={j: len(K), f: K.shape[1]})
    dV = evaluate(gradients.dV[j, c], values, over={j: len(V), c: V.shape[1]})
    _, P = reference.standard_attention(Q, K, V)
    assert_matches(reference.standard_backward(Q, K, V, P, dO), (dQ, dK, dV), scale=np.abs(K).max())  # dP - D cancels


@pytest.mark.claim("flash_attention.algorithm_4", "flash_attention.row_term_dropout")
@given(small_masked, block_sizes, block_sizes)
def test_algorithm_4_follows_the_proved_loops(inputs, Br, Bc):
    Q, K, V, dO, tau, mask, Z = inputs
    values, T_r = symbols(*inputs, Br=Br, Bc=Bc), attention.T_r
    dQ = after_each_block([backward.dQ_run[t, i, f]], values, {f: Q.shape[1]})
    dK = evaluate(backward.dK_run[T_r, j, f], values, over={j: len(K), f: K.shape[1]})
    dV = evaluate(backward.dV_run[T_r, j, c], values, over={j: len(V), c: V.shape[1]})
    *_, saved = reference.masked_steps(Q, K, V, Br, Bc, tau, mask, Z)
    steps = reference.backward_steps(Q, K, V, dO, saved, Br, Bc, tau, mask, Z)
    for block, state, (dQ_so_far,) in zip(reference.blocks(len(K), Bc), steps, dQ, strict=True):
        done = np.arange(len(K))[:, None] < block.stop
        assert_matches(state, (dQ_so_far, dK * done, dV * done), scale=np.abs(K).max())


@pytest.mark.claim("flash_attention.gradient_q", "flash_attention.gradient_k", "flash_attention.gradient_v")
@pytest.mark.claim("flash_attention.gradient_s", "flash_attention.gradient_bias")
@given(small_masked, seeds())
def test_the_proved_gradients_equal_autograds(inputs, seed):
    """With a bias, a mask and dropout. This autograd is also the oracle of the kernels' tests."""
    Q, K, V, dO, tau, mask, Z = inputs
    B = np.random.default_rng(seed).standard_normal(mask.shape)
    results = Attention(*map(torch.from_numpy, (Q, K, V, dO)), tau, *map(torch.from_numpy, (B, mask, Z))).plain()
    terms = {
        "O": (masked.O, i, c),
        "dQ": (backward.dQ, i, f),
        "dK": (backward.dK, j, f),
        "dV": (backward.dV, j, c),
        "dB": (backward.dS, i, j),
    }
    for name, (X, row, column) in terms.items():
        over = dict(zip((row, column), results[name].shape, strict=True))
        proved = evaluate(X[row, column], symbols(*inputs) | {masked.B: B}, over=over)
        assert_matches(results[name], proved, scale=np.abs(K).max(), name=name)
