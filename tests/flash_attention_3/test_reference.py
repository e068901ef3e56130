"""The numpy model of the schedule, against plain attention and against the terms that were proved."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.derivations.flash_attention import attention as symbols
from paper2kernel.workspace.derivations.flash_attention_3 import references
from paper2kernel.workspace.impl.flash_attention_3.reference import (
    Ring,
    conditional,
    flash_attention_3,
    frozen,
    pipelined_tile,
    running,
)
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs

sides = st.integers(1, 6)


def plain(Q, K, V, causal=False):
    Q, K, V = (X.astype(np.float64) for X in (Q, K, V))
    S = np.where(np.tri(len(Q), len(K), dtype=bool) | (not causal), Q @ K.T, -np.inf)
    L = np.logaddexp.reduce(S, axis=1)
    return np.exp(S - L[:, None]) @ V, L


def unguarded(Q, K, V, Bc, rule):
    return pipelined_tile(Q, K, V, np.ones((len(Q), len(K)), bool), Bc, rule)


def with_scores(scores, values=1.0):
    """One query in float32, with exactly these scores."""
    V = values * np.random.default_rng(0).uniform(1, 2, (len(scores), 3))
    return np.ones((1, 1), np.float32), np.array(scores, np.float32)[:, None], V.astype(np.float32)


@pytest.mark.claim("flash_attention_3.algorithm_2")
@given(attention_inputs(), sides, st.booleans())
def test_the_pipelined_loop_is_attention_and_never_fails_the_guard(inputs, B, causal):
    O, L, failures = flash_attention_3(*inputs[:3], B, causal, running)
    assert_matches((O, L), plain(*inputs[:3], causal))
    assert failures == 0


@pytest.mark.claim("flash_attention_3.any_reference")
@given(attention_inputs(), sides, st.randoms(use_true_random=False))
def test_a_reference_may_wander_anywhere(inputs, Bc, random):
    tile = unguarded(*inputs[:3], Bc, lambda m, m_block: m_block + random.uniform(-30, 30))
    assert_matches((tile.O, tile.L), plain(*inputs[:3]))


@pytest.mark.claim("flash_attention_3.conditional_rescaling", "flash_attention_3.no_overflow")
@given(attention_inputs(), sides, st.floats(0, 10))
def test_conditional_rescaling_is_exact_and_bounds_the_row_sum(inputs, Bc, theta):
    tile = unguarded(*inputs[:3], Bc, conditional(theta))
    assert_matches((tile.O, tile.L), plain(*inputs[:3]))
    assert np.all((tile.l >= 1) & (tile.l <= len(inputs.K) * np.exp(theta) * (1 + 1e-12)))


@pytest.mark.claim("flash_attention_3.conditional_rescaling")
@given(attention_inputs(max_queries=2, max_keys=8), st.integers(1, 3), st.floats(0.1, 10))
def test_the_reference_keeps_the_row_sum_that_was_proved(inputs, Bc, theta):
    Q, K, V, _ = inputs
    backwards = [K[start : start + Bc] for start in range(0, len(K), Bc)][::-1]
    values = {
        symbols.S: Q @ np.concatenate(backwards).T,
        symbols.b: np.cumsum([0, *map(len, backwards)]),
        references.theta: theta,
    }
    proved = evaluate(references.l_stale[len(backwards), symbols.i], values, over={symbols.i: len(Q)})
    assert_matches(unguarded(Q, K, V, Bc, conditional(theta)).l, proved)


@pytest.mark.claim("flash_attention_3.guard", "flash_attention_3.any_reference")
@given(attention_inputs(), sides, st.booleans())
def test_a_frozen_reference_with_the_guard_is_attention(inputs, B, causal):
    assert_matches(flash_attention_3(*inputs[:3], B, causal)[:2], plain(*inputs[:3], causal))


@pytest.mark.claim("flash_attention_3.guard")
@pytest.mark.parametrize(
    "inputs",
    [
        pytest.param(with_scores([600, 600, 300, 300, 0, 0]), id="scores that climb by hundreds"),
        pytest.param(with_scores([1, 0, -3e4, -3e4]), id="a very negative first block"),
        pytest.param(with_scores([88] * 4 + [0, 0], values=1e-3), id="only the row sum overflows"),
        pytest.param(with_scores([40, 0, 0, 0], values=1e30), id="only the accumulator overflows"),
        pytest.param(with_scores([3e38, 0, -3e38, -3e38]), id="huge scores"),
    ],
)
def test_the_guard_repairs_what_a_frozen_reference_gets_wrong_in_float32(inputs):
    expected, _ = plain(*inputs)
    with np.errstate(all="ignore"):
        assert not np.allclose(unguarded(*inputs, 2, frozen).O, expected, rtol=1e-3, atol=0)
    O, _, failures = flash_attention_3(*inputs, 2)
    assert failures == 1
    assert_matches(O, expected, bound=np.finfo(np.float32).eps * expected)


@pytest.mark.claim("flash_attention_3.guard")
def test_the_guard_notices_a_reference_so_high_that_the_weights_underflow():
    inputs = with_scores([1, 2, 0, 1])
    O, _, failures = flash_attention_3(*inputs, 2, rule=lambda m, m_block: m + 100)
    assert failures == 1
    assert_matches(O, plain(*inputs)[0], bound=np.finfo(np.float32).eps * O)


@pytest.mark.claim("flash_attention_3.guard", "flash_attention_3.no_overflow")
@given(st.lists(st.floats(-40, 40, width=32), max_size=30))
def test_scores_within_40_of_the_first_block_are_never_redone(scores):
    assert flash_attention_3(*with_scores([*scores, 0]), 1)[2] == 0


@pytest.mark.claim("flash_attention_3.circular_buffer")
@given(st.integers(1, 5), st.integers(1, 3), st.integers(0, 20), st.randoms(use_true_random=True))
def test_every_consumer_reads_every_item_in_any_interleaving(size, consumers, count, random):
    ring, items, seen = Ring(size, consumers), list(range(count)), [[] for _ in range(consumers)]
    roles = [ring.produce(items), *(ring.consume(count, own) for own in seen)]
    pace = {role: random.choice([1, 20]) for role in roles}
    stuck = set()
    while pace:
        assert stuck != set(pace), "every role is waiting for another"
        (role,) = random.choices(list(pace), list(pace.values()))
        match next(role, None):
            case None:
                del pace[role]
            case moved:
                stuck = set() if moved else stuck | {role}
    assert seen == [items] * consumers
