"""Kernels that are wrong, or have no value, only on inputs that a normal draw would not find."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from paper2kernel.simulator import simulate, verify
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, launcher_of, statuses, unpassed


@triton.jit
def extreme(X, Y, n, read, OTHER: tl.constexpr, LEAST: tl.constexpr):
    i = tl.arange(0, 128)
    x = tl.load(X + i, i < read, other=OTHER)
    tl.store(Y, tl.min(x) if LEAST else tl.max(x))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("other", "read", "least", "right"),
    [
        (-np.inf, 100, False, True),
        (float(np.finfo("f4").min), 100, False, True),  # no fp32 input is below it
        (0.0, 100, False, False),
        (-1e4, 100, False, False),
        (-np.inf, 99, False, False),
        (np.inf, 100, True, True),
        (500.0, 100, True, False),
        (np.inf, 99, True, False),
    ],
)
def test_the_padding_and_the_last_element_of_a_maximum(other, read, least, right, seed):
    def launcher(x):
        extreme[(1,)](x, y := torch.empty(()), len(x), read, other, least)
        return y

    report = verify(launcher, lambda x: -(-x).max() if least else x.max(), torch.zeros(100), mode="field", seed=seed)
    assert unpassed(report) == ({} if right else {"equal": "failed"})


@triton.jit
def softplus(x, c):
    return tl.where(x * c <= 20, tl.log(1 + tl.exp(x * c)), x * c)


@triton.jit
def softplus_drops_to_zero(x, c):
    return tl.where(x * c <= 20, tl.log(1 + tl.exp(x * c)), 0.0)


@pytest.mark.parametrize("c", [1.0, 2.0**-20, -(2.0**-12)])
def test_both_sides_of_a_threshold_on_a_scaled_input(c):
    def formula(x, c):
        return np.log(1 + np.exp(x * c))

    assert not statuses(softplus, formula, c, mode="field")
    assert statuses(softplus_drops_to_zero, formula, c, mode="field") == {"equal": "failed"}


@triton.jit
def capped(x, c):
    return tl.minimum(x, 1e6)


@triton.jit
def wrong_in_a_band(x, c):
    return tl.where((x > 5000) & (x < 5001), 0.0, x)


@triton.jit
def wrong_at_a_point(x, c):
    return tl.where(x == 7, 0.0, x)


@triton.jit
def wrong_for_a_large_norm(x, c):
    return tl.where(tl.sum(x * x) > 1e12, 0.0, x)


@triton.jit
def wrong_far_below(x, c):
    return tl.where((tl.abs(x) > 1e5) & (x < 0), -x, x)


@triton.jit
def wrong_in_an_if(x, c):
    if tl.sum(x) < -1e7:
        x = -x
    return x


@pytest.mark.parametrize(
    "function",
    [capped, wrong_in_a_band, wrong_at_a_point, wrong_for_a_large_norm, wrong_far_below, wrong_in_an_if],
    ids=lambda function: function.__name__,
)
def test_a_failure_holds_an_input_that_shows_it(function):
    report = verify(launcher_of(function), lambda x: x, torch.zeros(4), mode="field")
    assert report.failed == ["equal"]
    (x,) = report.verdicts["equal"].inputs
    with simulate():
        assert not torch.allclose(launcher_of(function)(x), x)
    assert f"input 0: [{x[0]:.7g}, " in str(report)


def test_exact_mode_looks_as_far_for_a_counterexample():
    assert statuses(capped, lambda x: x) == {"equal": "failed"}


@triton.jit
def identity(x, c):
    return x


def test_the_formulas_constants_count_too():
    assert statuses(identity, lambda x: np.minimum(x, 1e6), mode="field") == {"equal": "failed"}
    assert statuses(identity, lambda x: np.where(x == 0, 1, x), mode="field") == {"equal": "failed"}


@triton.jit
def wrong_on_one_pattern(x, c):
    return tl.where(tl.sum(tl.abs(x - tl.arange(0, 4) * 3)) < 0.5, 0.0, x)


def test_the_callers_input_is_tried_and_a_branch_that_was_missed_is_named():
    missed = verify(launcher_of(wrong_on_one_pattern), lambda x: x, torch.zeros(4), mode="field")
    (note,) = missed.notes
    assert missed and note.startswith("never taken") and "below 0.5" in note and "tl.arange(0, 4) * 3" in note
    found = verify(launcher_of(wrong_on_one_pattern), lambda x: x, torch.arange(4.0) * 3, mode="field")
    assert found.failed == ["equal"] and "the input that you passed" in str(found)
    assert (
        verify(launcher_of(softplus), lambda x, c: np.log1p(np.exp(x)), torch.zeros(4), 1.0, mode="field").notes == ()
    )


@triton.jit
def negated_on_request(x, c):
    if c > 0:
        x = -x
    return x


def test_an_if_that_the_arguments_decide_is_named():
    (note,) = verify(launcher_of(negated_on_request), lambda x: x, torch.zeros(4), mode="field").notes
    assert "condition is true" in note and "if c > 0" in note


@triton.jit
def through_a_log(x, c):
    return tl.exp(tl.log(x))


@triton.jit
def through_a_root(x, c):
    return tl.sqrt(x) * tl.sqrt(x)


@triton.jit
def square_over_self(x, c):
    return x * x / x


@triton.jit
def removable_pole(x, c):
    return x * (4 * x - 3) / (4 * x - 3)


@MODES
@pytest.mark.parametrize(
    ("function", "words"),
    [
        (through_a_log, "logarithm of a negative number"),
        (through_a_root, "square root of a negative number"),
        (square_over_self, "division by 0"),
        (removable_pole, "input 0: [0.75, "),
    ],
)
def test_no_value_where_the_formula_has_one(function, words, mode):
    report = verify(launcher_of(function), lambda x: x, torch.zeros(4), mode=mode)
    assert report.failed == ["equal"] and "has no value" in str(report) and words in str(report)


@triton.jit
def sum_of_logs(x, c):
    return x * 0 + tl.sum(tl.log(x)) + c


@MODES
def test_a_formula_that_needs_positive_inputs_gets_them(mode):
    def formula(x, c):
        return x * 0 + np.log(x).sum()

    assert not statuses(sum_of_logs, formula, 0.0, mode=mode)
    assert statuses(sum_of_logs, formula, 1000.0, mode=mode) == {"equal": "failed"}


@MODES
def test_agreement_is_not_claimed_where_nothing_was_compared(mode):
    report = verify(launcher_of(identity), lambda x: np.sqrt(-1 - x * x), torch.zeros(4), mode=mode)
    assert unpassed(report) == {"equal": "undecided"} and "has no value" in str(report) and "close" not in str(report)


@triton.jit
def exprel(x, c):
    return tl.where(tl.abs(x) < 1e-20, 1.0, (tl.exp(x) - 1) / x)


@triton.jit
def standardised(x, c):
    centred = x - tl.sum(x) / 4
    return centred / tl.sqrt(tl.sum(centred * centred) / 4)


@triton.jit
def threshold_on_a_multiple(x, c):
    return tl.where(x * 10 > 1, x, 0.0)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (exprel, lambda x: (np.exp(x) - 1) / x),
        (standardised, lambda x: (x - x.mean()) / np.sqrt((x * x).mean() - x.mean() ** 2)),
        (threshold_on_a_multiple, lambda x: np.where(x > 0.1, x, 0)),
    ],
)
def test_the_searchs_own_rounding_fails_no_right_kernel(function, formula):
    assert not statuses(function, formula, mode="field")


@triton.jit
def look_up(X, Table, Y):
    i = tl.arange(0, 4)
    x = tl.load(X + i)
    tl.store(Y + i, x + 0 * tl.load(Table + tl.where(x > 50, 4, i)))


def test_an_access_that_only_a_hard_input_makes():
    def launcher(x):
        look_up[(1,)](x, torch.zeros(4), y := torch.empty(4))
        return y

    report = verify(launcher, lambda x: x, torch.zeros(4), mode="field")
    assert report.failed == ["in_bounds"] and report.verdicts["in_bounds"].inputs[0].max() > 50


@triton.jit
def doubled_until_large(x, c):
    size = tl.sum(tl.abs(x))
    while size < 1:
        size *= 2
    return x + 0 * size


def test_an_input_on_which_a_loop_never_ends_is_given_up_and_named():
    report = verify(launcher_of(doubled_until_large), lambda x: x, torch.zeros(4), mode="field")
    assert report and any(
        "not tested on the input that you passed" in note and "far longer" in note for note in report.notes
    )
