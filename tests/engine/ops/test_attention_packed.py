"""Packed sequences: each attends within itself, as if it were alone."""

from itertools import accumulate, pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.testing import device, lengths
from paper2kernel.testing.strategies import seeds
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import dropout_factors, fewer_examples, run_attention

LONGEST, HEADS = 75, 4

sizes = st.lists(st.tuples(lengths(LONGEST) | st.just(0), lengths(LONGEST) | st.just(0)), min_size=3, max_size=3)
sequences = sizes.flatmap(lambda others: st.permutations([(LONGEST, 40), (0, 3), (50, LONGEST), *others]))


def check_packed(sizes, seed, dtype, index=torch.int32, key_heads=HEADS, Ev=16, causal=None, dropout_p=0.0):
    """Compare each sequence, given as (queries, keys), with the oracle on that sequence alone."""
    cuts = [list(accumulate(side, initial=0)) for side in zip(*sizes, strict=True)]
    torch.manual_seed(seed)
    queries, keys = cuts[0][-1], cuts[1][-1]
    shapes = [(queries, HEADS, 16), (keys, key_heads, 16), (keys, key_heads, Ev), (queries, HEADS, Ev)]
    Q, K, V, dO = (2 * torch.randn(shape, dtype=dtype, device=device()) for shape in shapes)
    dL = torch.randn(queries, HEADS, device=device())
    offsets = [torch.tensor(side, dtype=index, device=device()) for side in cuts]

    def packed(Q, K, V):
        options = {"enable_gqa": True, "causal_alignment": causal or "top_left", "return_logsumexp": True}
        return ops.flash_attention_packed(Q, K, V, *offsets, LONGEST, LONGEST, dropout_p, bool(causal), **options)

    torch.manual_seed(seed)
    results = run_attention(packed, Attention(Q, K, V, dO, dL=dL))
    if dropout_p:
        factors = dropout_factors(ops.flash_attention, (len(sizes), HEADS, LONGEST, LONGEST), dropout_p, seed)

    for n, (query_span, key_span) in enumerate(zip(*map(pairwise, cuts), strict=True)):
        (L, S), rows, columns = sizes[n], slice(*query_span), slice(*key_span)
        visible = torch.ones(L, S, dtype=torch.bool, device=device())
        if causal:
            visible = visible.tril(S - L if causal == "bottom_right" else 0)
        inputs = [X.transpose(0, 1) for X in (Q[rows], K[columns], V[columns], dO[rows])]
        alone = Attention(*inputs, visible=visible, Z=factors[n, :, :L, :S] if dropout_p else None, dL=dL[rows].T)
        own = {name: X[columns if name in ("dK", "dV") else rows].transpose(0, 1) for name, X in results.items()}
        alone.assert_within_bounds(own)


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": torch.float32},
        {"dtype": torch.float16, "causal": "bottom_right", "key_heads": 2, "index": torch.int64},
        {"dtype": torch.bfloat16, "causal": "top_left", "key_heads": 1, "Ev": 32, "dropout_p": 0.3},
    ],
    ids=["fp32", "fp16-grouped", "bf16-dropout"],
)
@fewer_examples(6)
@given(sizes=sequences, seed=seeds())
def test_each_sequence_is_as_if_alone(options, sizes, seed):
    check_packed(sizes, seed, **options)


@pytest.mark.parametrize("sizes", [[(1, 1)], [(0, 0), (0, 0)], [(3, 0)], [(0, 3)]], ids=str)
def test_sequences_with_next_to_nothing_in_them(sizes):
    check_packed(sizes, 0, torch.float32)


def test_no_sequences():
    X, offsets = torch.zeros(0, 2, 16, device=device()), torch.zeros(1, dtype=torch.int32, device=device())
    assert ops.flash_attention_packed(X, X, X, offsets, offsets, 0, 0).shape == (0, 2, 16)
