"""Packed sequences: each attends within itself, as if it were alone."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.testing import device, lengths
from paper2kernel.testing.strategies import seeds
from paper2kernel.workspace.oracles.attention_cases import fewer_examples
from paper2kernel.workspace.tests.flash_attention.packed import check_packed

LONGEST = 75

sizes = st.lists(st.tuples(lengths(LONGEST) | st.just(0), lengths(LONGEST) | st.just(0)), min_size=3, max_size=3)
sequences = sizes.flatmap(lambda others: st.permutations([(LONGEST, 40), (0, 3), (50, LONGEST), *others]))


@pytest.mark.parametrize(
    "options",
    [
        {"dtype": torch.float32},
        {"dtype": torch.float16, "causal": "bottom_right", "key_heads": 2, "index": torch.int64},
        {"dtype": torch.bfloat16, "causal": "top_left", "key_heads": 1, "Ev": 32, "dropout_p": 0.3},
        {"dtype": torch.float32, "causal": "bottom_right", "window": (20, None), "softcap": 3.0, "sinks": True},
    ],
    ids=["fp32", "fp16-grouped", "bf16-dropout", "fp32-variants"],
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
