"""Windows, soft caps and sinks: the theorems' terms equal the reference, which equals autograd and the kernels."""

import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops, workspace
from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.testing.compare import as_float64
from paper2kernel.workspace.derivations.flash_attention import sinks, skipping, soft_cap
from paper2kernel.workspace.derivations.flash_attention.attention import c, f, i, j, t
from paper2kernel.workspace.impl.flash_attention import reference_variants as reference
from paper2kernel.workspace.impl.flash_attention.reference import divide_rows
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, fewer_examples, variations
from paper2kernel.workspace.tests.flash_attention.strategies import block_sizes, variant_inputs
from paper2kernel.workspace.tests.flash_attention.test_theorems import after_each_block, symbols

WINDOW, SOFT_CAP, SINKS = "flash_attention.window", "flash_attention.soft_cap", "flash_attention.sinks"
NO_CAP, NO_SINK, A_CAP, A_SINK = st.none(), st.just(-np.inf), st.sampled_from([2.0, 50.0, 0.1]), st.floats(-8, 8)


def both_passes(Q, K, V, dO, *options, Br=4, Bc=4):
    O, L = reference.variant_forward(Q, K, V, Br, Bc, *options)
    gradients, dsigma = reference.variant_backward(Q, K, V, dO, O, L, Bc, Br, *options)  # with other tiles
    return {"O": O, "L": L, **gradients._asdict(), "dσ": np.array([dsigma])}


@pytest.mark.claim(WINDOW, SOFT_CAP, SINKS)
@given(variant_inputs(), block_sizes, block_sizes)
def test_both_passes_of_the_reference_equal_autograd(inputs, Br, Bc):
    Q, K, V, dO, tau, mask, C, sigma = inputs
    tensors = map(torch.from_numpy, (Q, K, V, dO))
    problem = Attention(
        *tensors, tau, visible=torch.from_numpy(mask), softcap=C, sinks=torch.tensor([sigma], dtype=float)
    )
    results = both_passes(*inputs, Br=Br, Bc=Bc)
    for name, expected in problem.plain().items():
        assert_matches(results[name], expected, scale=max(np.abs(K).max(), 1), name=name)  # dP - D cancels


@pytest.mark.claim(WINDOW)
@given(variant_inputs(), block_sizes, block_sizes, st.data())
def test_a_query_gets_the_same_output_from_the_keys_in_its_window_alone(inputs, Br, Bc, data):
    Q, K, V, _, tau, mask, C, sigma = inputs
    row = data.draw(st.integers(0, len(Q) - 1))
    O, _ = reference.variant_forward(Q, K, V, Br, Bc, tau, mask, C, sigma)
    K, V = (np.where(mask[row, :, None], X, 1e6) for X in (K, V))
    assert_matches(reference.variant_forward(Q, K, V, Br, Bc, tau, mask, C, sigma)[0][row], O[row])


@pytest.mark.claim(SOFT_CAP)
@given(variant_inputs(3, 6, caps=A_CAP, sinks=NO_SINK), st.integers(1, 3))
def test_the_capped_reference_follows_the_proved_loop_and_slope(inputs, Bc):
    Q, K, V, dO, tau, _, C, sigma = inputs
    values, everywhere = symbols(Q, K, V, dO, tau, Bc=Bc) | {soft_cap.C: C}, np.ones((len(Q), len(K)), bool)
    terms = soft_cap.m_capped[t, i], soft_cap.l_capped[t, i], soft_cap.O_capped[t, i, c]
    states = [(m / C, l, O) for m, l, O in reference.variant_steps(Q, K, V, 2, Bc, tau, everywhere, C, sigma)]
    assert_matches(states, after_each_block(terms, values, {c: V.shape[1]}))
    T = evaluate(soft_cap.T[i, j], values, over={i: len(Q), j: len(K)})
    assert_matches(reference.capped(tau * Q @ K.T, C), (C * T, 1 - T**2), scale=1)


@pytest.mark.claim(SOFT_CAP)
@given(variant_inputs(caps=A_CAP, sinks=NO_SINK))
def test_huge_scores_count_by_their_signs_alone_and_have_no_gradient(inputs):
    Q, K, V, dO, _, mask, C, sigma = inputs
    Q, K = (np.where(X[:, :1] > 0, 1.0, -1.0) for X in (Q, K))
    weights = mask * np.exp(C * Q @ K.T)
    results = both_passes(Q, K, V, dO, 1e300, mask, C, sigma)
    assert_matches(results["O"], divide_rows(weights @ V, weights.sum(axis=1)), scale=np.abs(V).max())
    assert not results["dQ"].any() and not results["dK"].any()


@pytest.mark.claim(SINKS)
@given(variant_inputs(3, 6, caps=NO_CAP, sinks=A_SINK), st.integers(1, 3))
def test_the_reference_with_a_sink_follows_the_proved_loop_and_gradients(inputs, Bc):
    Q, K, V, dO, tau, mask, C, sigma = inputs
    values = symbols(Q, K, V, dO, tau, mask, np.ones(mask.shape), Bc=Bc)
    values |= {sinks.sigma: sigma, skipping.omega: -1e300, sinks.dLambda: np.zeros(len(Q))}
    proved = after_each_block((sinks.m[t, i], sinks.l[t, i], sinks.O_late[t, i, c]), values, {c: V.shape[1]})
    assert_matches(list(reference.variant_steps(Q, K, V, 2, Bc, tau, mask, C, sigma)), proved)
    results, scale = both_passes(*inputs), max(np.abs(K).max(), 1)
    assert_matches(results["dQ"], evaluate(sinks.dQ[i, f], values, over={i: len(Q), f: Q.shape[1]}), scale=scale)
    assert_matches(results["dσ"][0], evaluate(sinks.dsigma, values), scale=scale)


@pytest.mark.claim(SINKS)
@given(variant_inputs(caps=NO_CAP, sinks=A_SINK))
def test_a_sink_is_a_key_that_every_query_sees_and_whose_value_is_zero(inputs):
    Q, K, V, dO, tau, mask, C, sigma = inputs
    key = np.r_[np.zeros(K.shape[1]), sigma / tau]  # one more feature, which is 1 in every query, gives it the score σ
    wider = np.c_[Q, np.ones(len(Q))], np.r_[np.c_[K, np.zeros(len(K))], [key]], np.r_[V, np.zeros_like(V[:1])]
    keyed = both_passes(*wider, dO, tau, np.c_[mask, np.ones(len(Q), bool)], C, -np.inf)
    results, scale = both_passes(*inputs), max(np.abs(K).max(), 1)
    assert_matches((results["O"], results["L"]), (keyed["O"], keyed["L"]))
    assert_matches(results["dσ"][0], keyed["dK"][-1, -1] / tau, scale=scale)


@pytest.mark.claim(WINDOW, SOFT_CAP, SINKS)
@fewer_examples(5)
@given(variations(AttentionCase(L=75, S=139, causal="bottom_right", window=(70, None), softcap=5.0, sinks=True)))
def test_the_portable_kernels_equal_the_reference_of_the_variants(case):
    problem, results = case.run(ops.flash_attention, kernel="portable")
    arrays = (as_float64(X[0, 0]) for X in (problem.Q, problem.K, problem.V, problem.dO))
    mask = reference.window_mask(case.L, case.S, 70, 0, case.S - case.L)
    expected = both_passes(*arrays, problem.tau, mask, case.softcap, as_float64(problem.sinks)[0], Br=50, Bc=60)
    bounds = problem.bounds()
    for name, result in results.items():
        assert_matches(result, expected[name].reshape(result.shape), bounds[name], name=name)


def test_the_chapters_table_of_capped_scores():
    page = (workspace.root() / "docs/papers/flash_attention/variants.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (?:Score|Capped score|Slope) \| (.*) \|$", page, re.M)
    scores, *table = (np.array(row.replace(",", "").split(" | "), float) for row in rows)
    assert_matches(np.round(reference.capped(scores, 50.0), 2), np.array(table))
