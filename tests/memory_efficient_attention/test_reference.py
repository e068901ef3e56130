"""Each numpy form of attention equals softmax(QKᵀ)V, and obeys its laws."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from paper2kernel.testing import assert_matches
from paper2kernel.workspace.impl.memory_efficient_attention import reference
from paper2kernel.workspace.impl.online_softmax.reference import softmax
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs

chunk_sizes = st.integers(1, 8)


@pytest.mark.claim("memory_efficient_attention.lazy_division")
@given(attention_inputs())
def test_dividing_last_changes_nothing(inputs):
    (q, *_), K, V, _ = inputs
    assert_matches(reference.standard_attention(q, K, V), softmax(K @ q) @ V)
    assert_matches(reference.lazy_attention(q, K, V), softmax(K @ q) @ V)


@pytest.mark.claim("memory_efficient_attention.streaming")
@given(attention_inputs())
def test_the_stream_holds_attention_over_the_keys_so_far(inputs):
    (q, *_), K, V, _ = inputs
    for n, (v_star, s_star) in enumerate(reference.streamed_steps(q, K, V), start=1):
        assert_matches(v_star / s_star, softmax(K[:n] @ q) @ V[:n])
    assert_matches(reference.streamed_attention(q, K, V), softmax(K @ q) @ V)


@pytest.mark.claim("memory_efficient_attention.stable_stream")
@given(attention_inputs())
def test_the_stable_stream_is_the_plain_one_shifted_by_its_maximum(inputs):
    (q, *_), K, V, _ = inputs
    steps = zip(reference.stable_steps(q, K, V), reference.streamed_steps(q, K, V), strict=True)
    for n, (stable, plain) in enumerate(steps, start=1):
        m = (K[:n] @ q).max()
        assert_matches(stable, (plain.v_star * np.exp(-m), plain.s_star * np.exp(-m), m))
    assert_matches(reference.stable_attention(q, K, V), softmax(K @ q) @ V)


@pytest.mark.claim("memory_efficient_attention.overflow")
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
@given(score=st.integers(89, 256))
def test_a_score_of_89_overflows_only_the_plain_stream(dtype, score):
    q, V = np.ones(1, dtype), np.array([[3], [5]], dtype)

    def keys(largest):
        return np.array([[0], [largest]], dtype)

    with np.errstate(over="ignore", invalid="ignore"):
        assert np.isnan(reference.streamed_attention(q, keys(score), V)).all()
    assert np.isfinite(np.exp(dtype(88)))
    assert_matches(reference.stable_attention(q, keys(score), V), [5])


@pytest.mark.claim("memory_efficient_attention.chunked")
@given(attention_inputs(), chunk_sizes, chunk_sizes)
def test_any_chunk_sizes_give_attention(inputs, query_chunk_size, key_chunk_size):
    Q, K, V, _ = inputs
    assert_matches(reference.chunked_attention(Q, K, V, query_chunk_size, key_chunk_size), softmax(Q @ K.T) @ V)


@pytest.mark.claim("memory_efficient_attention.chunk_merge", "memory_efficient_attention.multi_stage")
@given(attention_inputs(), chunk_sizes, st.data())
def test_summaries_merge_in_any_order_and_in_stages(inputs, size, data):
    Q, K, V, _ = inputs
    assume(len(K) > size)
    summaries = data.draw(st.permutations(list(reference.chunk_summaries(Q, K, V, size))))
    cut = data.draw(st.integers(1, len(summaries) - 1))
    halves = [reference.merge_summaries(part) for part in (summaries[:cut], summaries[cut:])]
    assert_matches(reference.merge_summaries(summaries), reference.summarize_chunk(Q, K, V))
    assert_matches(reference.merge_summaries(halves), reference.summarize_chunk(Q, K, V))


@pytest.mark.claim("memory_efficient_attention.stable_stream", "memory_efficient_attention.chunked")
@given(attention_inputs(), chunk_sizes, st.floats(-1000, 1000), st.data())
def test_neither_a_shift_of_the_scores_nor_the_order_of_keys_matters(inputs, size, shift, data):
    Q, K, V, _ = inputs
    order = data.draw(st.permutations(range(len(K))))
    expected = reference.chunked_attention(Q, K, V)
    Q, K = np.c_[Q, np.ones(len(Q))], np.c_[K, np.full(len(K), shift)]
    assert_matches(reference.chunked_attention(Q, K[order], V[order], size, size), expected)
    assert_matches(reference.stable_attention(Q[0], K[order], V[order]), expected[0])
