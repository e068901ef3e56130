"""The theorems' own terms, evaluated, against the reference: what was proved is what the code does, step by step."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.derivations.memory_efficient_attention import chunks, streams
from paper2kernel.workspace.derivations.memory_efficient_attention.chunks import t
from paper2kernel.workspace.derivations.memory_efficient_attention.streams import c, j
from paper2kernel.workspace.impl.memory_efficient_attention import reference
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs

one_query = attention_inputs(max_queries=1, max_keys=10)


def values_of(q, K, V):
    return {streams.q: q, streams.k: K, streams.v: V, streams.n: len(K), streams.d: len(q)}


@pytest.mark.claim("memory_efficient_attention.lazy_division", "memory_efficient_attention.streaming")
@given(one_query)
def test_the_plain_stream_follows_the_proved_loop(inputs):
    (q,), K, V, _ = inputs
    values, features, passes = values_of(q, K, V), {c: V.shape[1]}, {j: range(1, len(K) + 1)}
    v_star = evaluate(streams.v_plain[j, c], values, over=passes | features)
    s_star = evaluate(streams.s_plain[j], values, over=passes)
    assert_matches(list(reference.streamed_steps(q, K, V)), tuple(zip(v_star, s_star, strict=True)))
    assert_matches(reference.lazy_attention(q, K, V), evaluate(streams.attention[c], values, over=features))


@pytest.mark.claim("memory_efficient_attention.stable_stream")
@given(one_query)
def test_the_stable_stream_follows_the_proved_loop(inputs):
    (q,), K, V, _ = inputs
    values, passes = values_of(q, K, V), {j: range(1, len(K) + 1)}
    v_star = evaluate(streams.v_star[j, c], values, over=passes | {c: V.shape[1]})
    s_star, m_star = (evaluate(term, values, over=passes) for term in (streams.s_star[j], streams.m[j]))
    assert_matches(list(reference.stable_steps(q, K, V)), tuple(zip(v_star, s_star, m_star, strict=True)))


@pytest.mark.claim("memory_efficient_attention.chunked", "memory_efficient_attention.chunk_merge")
@given(one_query, st.integers(1, 4))
def test_each_summary_and_their_merge_are_the_proved_ones(inputs, size):
    Q, K, V, _ = inputs
    summaries = list(reference.chunk_summaries(Q, K, V, size))
    values = values_of(Q[0], K, V) | {chunks.b: [*range(0, len(K), size), len(K)], chunks.T: len(summaries)}

    def summary(m, w, u, at):
        return [evaluate(m, at)], [evaluate(w, at)], [evaluate(u, at, over={c: V.shape[1]})]

    for index, actual in enumerate(summaries):
        assert_matches(actual, summary(chunks.m_chunk[t], chunks.w_chunk[t], chunks.u_chunk[t, c], values | {t: index}))
    assert_matches(reference.merge_summaries(summaries), summary(chunks.m_all, chunks.w_all, chunks.u_all[c], values))
