"""The reference equals the theorems' terms, and does not depend on the splits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.derivations.flash_decoding import theorems
from paper2kernel.workspace.derivations.memory_efficient_attention import chunks, streams
from paper2kernel.workspace.impl.flash_attention.reference import standard_attention
from paper2kernel.workspace.impl.flash_decoding import reference
from paper2kernel.workspace.impl.online_softmax.reference import logsumexp, softmax
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs


def edges(n):
    """Cuts of n keys. Where two coincide, a split is empty."""
    return st.lists(st.integers(0, n), max_size=5).map(lambda cuts: [0, *sorted(cuts), n])


@pytest.mark.claim("flash_decoding.combine", "flash_decoding.logsumexp")
@given(attention_inputs(1, 12), st.data())
def test_each_split_and_their_combination_equal_the_theorems_terms(inputs, data):
    (q,), K, V, _ = inputs
    b = sorted(set(data.draw(edges(len(K)))))
    values = {streams.s: K @ q, streams.v: V, streams.n: len(K), chunks.b: b, chunks.T: len(b) - 1}
    channels = {streams.c: V.shape[1]}
    for t, (O, L) in enumerate(reference.splits(q, K, V, b)):
        assert_matches(O, evaluate(theorems.O_split[t, streams.c], values, over=channels), scale=abs(V).max())
        assert_matches(L, evaluate(theorems.L_split[t], values), scale=1)
    O, L = reference.flash_decoding(q, K, V, b)
    assert_matches(O, evaluate(streams.attention[streams.c], values, over=channels), scale=abs(V).max())
    assert_matches(L, evaluate(theorems.L_all, values), scale=1)


@pytest.mark.claim("flash_decoding.combine", "flash_decoding.empty_split")
@given(attention_inputs(1, 70), st.data())
def test_any_splits_in_any_order_give_attention(inputs, data):
    Q, K, V, _ = inputs
    parts = data.draw(st.permutations(list(reference.splits(Q[0], K, V, data.draw(edges(len(K)))))))
    assert_matches(reference.combine(parts).O, standard_attention(Q, K, V)[0][0], scale=abs(V).max())


@pytest.mark.claim("flash_decoding.empty_split")
def test_a_sequence_with_no_keys_gives_zero():
    result = reference.flash_decoding(np.ones(2), np.ones((3, 2)), np.ones((3, 2)), [0, 0, 0])
    assert_matches(tuple(result), (np.zeros(2), -np.inf))


@pytest.mark.claim("flash_decoding.sinks")
@given(attention_inputs(1, 70), st.floats(-8, 8), st.data())
def test_a_sink_counts_once_however_many_splits_there_are(inputs, sink, data):
    (q,), K, V, _ = inputs
    scores = np.r_[K @ q, sink]
    result = reference.flash_decoding(q, K, V, data.draw(edges(len(K))), sink)
    assert_matches(result.O, softmax(scores)[:-1] @ V, scale=abs(V).max())
    assert_matches(result.L, logsumexp(scores), scale=1)
