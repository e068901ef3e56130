"""All options of the attention functions in combination, forward and backward, under the accuracy rule."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.testing import device
from paper2kernel.workspace.oracles.attention_cases import fewer_examples, variations
from paper2kernel.workspace.tests.engine.ops.attention_variants import (
    OPTIONS,
    call_for,
    covering_choices,
    pairs_in,
    possible_pairs,
)

COVERING = covering_choices()


@pytest.mark.skipif(device() != "cpu", reason="on a GPU each draw would compile for seconds; the covering list runs")
@given(st.fixed_dictionaries({name: st.sampled_from(values) for name, values in OPTIONS.items()}), st.data())
def test_any_combination_of_options(choice, data):
    function, variant = call_for(choice)
    data.draw(variations(variant)).check(function)


@pytest.mark.gpu
@pytest.mark.parametrize("choice", COVERING, ids=[f"{n}-{choice['function']}" for n, choice in enumerate(COVERING)])
@fewer_examples(3)
@given(data=st.data())
def test_each_variant_of_the_covering_list(choice, data):
    function, variant = call_for(choice)
    data.draw(variations(variant)).check(function)


def test_the_covering_list_is_short_and_has_every_pair_of_options():
    covered = set().union(*map(pairs_in, COVERING))
    assert covered == set(possible_pairs())
    assert len(COVERING) <= 65

    values = [(name, value) for name in OPTIONS for value in OPTIONS[name]]
    never = [dict(pair) for pair in combinations(values, 2) if len(dict(pair)) == 2 and pair not in covered]
    reasons = [("function", "chunked"), ("shared_keys", True), *(("mask_shape", x) for x in OPTIONS["mask_shape"])]
    assert all(any(reason in pair.items() for reason in reasons) for pair in never)
    assert len(never) == 10 + 2 + 15  # flash_attention's own options; no batch to share; no mask to shape
