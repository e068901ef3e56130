"""Dropout masks are fresh, repeatable, independent and never stored. The options' property checks the results."""

from functools import partial
from itertools import combinations

import pytest
import torch

from paper2kernel import ops
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, dropout_factors
from paper2kernel.workspace.tests.engine.ops.attention_variants import FUNCTIONS, each_function
from paper2kernel.workspace.tests.flash_attention.weights import weights_used

CASE = AttentionCase(pattern="normal", dropout_p=0.3)


def is_share_of(events, probability):
    """Whether independent events of this probability could give these, within five standard deviations."""
    deviation = (probability * (1 - probability) / events.numel()) ** 0.5
    return abs(events.double().mean().item() - probability) < 5 * deviation


@each_function("auto", "chunked")
def test_each_call_has_a_new_mask_and_the_seed_repeats_them(attention):
    problem, arguments = CASE.build()

    def two_calls(seed):
        torch.manual_seed(seed)
        return torch.stack([attention(problem.Q, problem.K, problem.V, **arguments) for _ in range(2)])

    assert not torch.equal(*two_calls(0))
    assert torch.equal(two_calls(0), two_calls(0))
    assert not torch.equal(two_calls(0)[0], two_calls(1)[0])


def test_without_dropout_the_generator_is_left_alone():
    problem, _ = CASE.build()
    torch.manual_seed(0)
    expected = problem.Q.new_empty(4).normal_()
    torch.manual_seed(0)
    ops.flash_attention(problem.Q, problem.K, problem.V)
    assert torch.equal(problem.Q.new_empty(4).normal_(), expected)


@pytest.mark.parametrize("p", [0.02, 0.5, 0.9])
def test_weights_are_dropped_independently_with_probability_p(p):
    dropped = dropout_factors(ops.flash_attention, (2, 2, 128, 128), p, seed=0) == 0
    assert is_share_of(dropped, p)
    differing = 2 * p * (1 - p)
    for a, b in combinations(dropped.flatten(0, 1), 2):
        assert is_share_of(a != b, differing)
    for axis in (-2, -1):
        for distance in (1, 2, 4, 8, 16, 64):  # within one call of Philox, between two, and between tiles
            a, b = dropped.movedim(axis, -1).unflatten(-1, (-1, 2, distance)).unbind(-2)
            assert is_share_of(a != b, differing)
    upper = torch.ones_like(dropped).triu(1)
    assert is_share_of((dropped != dropped.mT)[upper], differing)


def test_the_mask_is_the_same_in_every_kernel_and_both_passes():
    """tests/flash_attention_3/test_calls.py adds the Hopper kernels."""
    shape = (2, 2, 45, 61)
    expected = dropout_factors(ops.flash_attention, shape, 0.3, seed=0) != 0
    assert is_share_of(expected, 0.7)
    for attention in (*FUNCTIONS.values(), partial(ops.flash_attention, kernel="decoding")):
        assert all(torch.equal(kept, expected) for kept in weights_used(attention, shape, 64, dropout_p=0.3))


@each_function("auto", "chunked")
def test_dropping_everything_gives_zeros(attention):
    _, results = AttentionCase(dropout_p=1.0).run(attention)
    assert all((result == 0).all() for result in results.values())


@each_function("auto", "chunked")
def test_nothing_of_the_size_of_the_scores_is_saved_for_the_backward_pass(attention):
    problem, arguments = CASE.build()
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda X: saved.append(X.numel()), lambda X: X):
        attention(problem.Q.requires_grad_(), problem.K, problem.V, **arguments)
    inputs_and_output = 2 * (CASE.L + CASE.S) * CASE.E
    assert inputs_and_output < sum(saved) <= inputs_and_output + 2 * CASE.L + 2
