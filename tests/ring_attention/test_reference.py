"""The reference equals the theorems' terms and plain attention, and the layouts do what the theorems count."""

from functools import reduce
from itertools import chain, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.derivations.memory_efficient_attention import chunks, streams
from paper2kernel.workspace.derivations.ring_attention import balance, order, steps
from paper2kernel.workspace.impl.flash_attention.reference import standard_attention, standard_backward
from paper2kernel.workspace.impl.ring_attention import layout, reference
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs

layouts = st.sampled_from(["contiguous", "zigzag"])
shard_lengths = st.lists(st.integers(0, 9), min_size=1, max_size=5).filter(any)


def edges(n):
    """Cuts of n keys. Where two coincide, a block is empty."""
    return st.lists(st.integers(0, n), max_size=4).map(lambda cuts: [0, *sorted(cuts), n])


def places(lengths, name):
    return [np.array(list(chain(*layout.parts(r, lengths, name))), dtype=int) for r in range(len(lengths))]


@pytest.mark.claim("ring_attention.running_merge", "ring_attention.steps")
@given(attention_inputs(1, 8), st.data())
def test_every_step_equals_the_theorems_terms(inputs, data):
    Q, K, V, _ = inputs
    b = sorted(set(data.draw(edges(len(K)))))
    T = len(b) - 1
    r = data.draw(st.integers(0, T - 1))
    values = {streams.s: K @ Q[0], streams.v: V, chunks.b: b, chunks.T: T}
    values[order.pi] = [int(evaluate(steps.source[r, t], values)) for t in range(T)]
    for u, hosts in enumerate(reference.ring_steps([Q] * T, np.split(K, b[1:-1]), np.split(V, b[1:-1])), start=1):
        O = evaluate(order.O_run[u, streams.c], values, over={streams.c: V.shape[1]})
        assert_matches(hosts[r].O[0], O, scale=abs(V).max())
        assert_matches(hosts[r].L[0], evaluate(order.L_run[u], values), scale=1)


@pytest.mark.claim("ring_attention.any_order")
@given(attention_inputs(5, 70), st.data())
def test_any_blocks_in_any_order_give_attention(inputs, data):
    Q, K, V, _ = inputs
    blocks = [reference.attend(Q, K[start:stop], V[start:stop]) for start, stop in pairwise(data.draw(edges(len(K))))]
    merged = reduce(reference.merge, data.draw(st.permutations(blocks)))
    assert_matches(merged.O, standard_attention(Q, K, V)[0], scale=abs(V).max())


@pytest.mark.claim("ring_attention.forward", "ring_attention.backward")
@given(shard_lengths, st.none() | layouts, st.integers(0, 2**32))
def test_uneven_shards_give_attention_and_its_gradients(lengths, causal, seed):
    n, held = sum(lengths), places(lengths, causal or "contiguous")
    Q, K, V, dO = np.random.default_rng(seed).standard_normal((4, n, 3))
    weights = np.exp(Q @ K.T) * (np.tri(n) if causal else 1)
    P = weights / weights.sum(axis=1, keepdims=True)
    expected = P @ V, *standard_backward(Q, K, V, P, dO)
    shards = [[X[mine] for mine in held] for X in (Q, K, V, dO)]
    *_, outputs = reference.ring_steps(*shards[:3], causal)
    for mine, output, gradients in zip(held, outputs, reference.ring_backward(*shards, causal), strict=True):
        assert_matches((output.O, *gradients), tuple(X[mine] for X in expected), scale=1)


@pytest.mark.claim("ring_attention.forward")
@given(shard_lengths, layouts)
def test_the_blocks_hold_exactly_the_scores_that_a_causal_mask_leaves(lengths, name):
    held = places(lengths, name)
    assert sorted(chain(*held)) == list(range(sum(lengths)))
    for r, s in np.ndindex(len(lengths), len(lengths)):
        i, j, masked = layout.visible_block(r, s, lengths, name)
        computed = np.zeros((lengths[r], lengths[s]), dtype=bool)
        computed[i, j] = np.tri(lengths[r]) if masked else True
        assert np.array_equal(computed, held[s] <= held[r][:, None])


@pytest.mark.claim("ring_attention.causal_balance")
@given(st.integers(1, 4), st.integers(1, 3), layouts)
def test_the_layouts_have_the_work_that_the_theorems_count(T, h, name):
    held = places(layout.even_lengths(2 * T * h, T), name)
    counted = [[(keys <= queries[:, None]).sum() for keys in held] for queries in held]
    work = getattr(balance, name)[balance.r, balance.s]
    assert_matches(np.array(counted), evaluate(work, {balance.T: T, balance.h: h}, over={balance.r: T, balance.s: T}))
