"""Exact mode follows comparisons on data: by choices that stay open, and by a run for each outcome."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from paper2kernel.simulator import verify
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, launcher_of, statuses, unpassed


@triton.jit
def leaky(x, c):
    return tl.where(x >= 0, x, x * 0.25)


@triton.jit
def clipped(x, c):
    return tl.where((x > -1) & ~(x >= 2), x, tl.where(x > 0, 2.0, -1.0))


@triton.jit
def huber_total(x, c):
    return tl.sum(tl.where(tl.abs(x) < 1, x * x / 2, tl.abs(x) - 0.5)) + 0 * x


@triton.jit
def step(x, c):
    return (x > 0).to(tl.float32)


@triton.jit
def guarded_quotient(x, c):
    return tl.where(x != 0, x / tl.where(x != 0, x, 0.0), 0.0)


@triton.jit
def positive_softmax(x, c):
    x = tl.where((x > 0) | (tl.arange(0, 4) == 0), x, -float("inf"))
    return tl.exp(x - tl.max(x)) / tl.sum(tl.exp(x - tl.max(x)))


@triton.jit
def flipped_if_negative(x, c):
    if tl.sum(x) < 0:
        x = -x
    return x


@triton.jit
def largest_by_index(x, c):
    return tl.sum(tl.where(tl.arange(0, 4) == tl.argmax(x, 0), x, 0.0)) + 0 * x


@triton.jit
def wrong_in_a_corner(x, c):
    return tl.where((x - tl.flip(x, 0) > 37) & (x - tl.flip(x, 0) < 37.001), 0.0, x)


@triton.jit
def needle(x, c):
    return tl.where(x * tl.sum(x) == 1234.5, 0.0, x)


@triton.jit
def tanh_by_sigmoid(x, c):
    return 2 * tl.sigmoid(2 * x) - 1


def softmax_of_the_positive(x):
    weights = np.where((x > 0) | (np.arange(4) == 0), np.exp(x), 0)
    return weights / weights.sum()


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (leaky, lambda x: np.maximum(x, x / 4)),
        (leaky, lambda x: x * (x > 0) + x * (x < 0) / 4),
        (clipped, lambda x: np.clip(x, -1, 2)),
        (huber_total, lambda x: (np.minimum(abs(x), 1) * (abs(x) - np.minimum(abs(x), 1) / 2)).sum() + 0 * x),
        (step, lambda x: np.maximum(np.sign(x), 0)),
        (guarded_quotient, lambda x: np.sign(x) ** 2),
        (positive_softmax, softmax_of_the_positive),
        (flipped_if_negative, lambda x: np.where(x.sum() >= 0, x, -x)),
        (largest_by_index, lambda x: x.max() + 0 * x),
        (tanh_by_sigmoid, np.tanh),
    ],
    ids=lambda x: x.__name__,
)
def test_right_kernels_are_shown_equal(function, formula):
    assert not statuses(function, formula)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        (leaky, lambda x: np.minimum(x, x / 4)),
        (clipped, lambda x: np.clip(x, -1, 2.5)),
        (step, lambda x: (x >= 0) + 0 * x),
        (guarded_quotient, lambda x: 1 + 0 * x),
        (flipped_if_negative, lambda x: np.where(x.sum() > 0, x, -x)),
        (largest_by_index, lambda x: x[:3].max() + 0 * x),
        (wrong_in_a_corner, lambda x: x),
        (needle, lambda x: x),
    ],
    ids=lambda x: x.__name__,
)
def test_a_kernel_that_is_wrong_in_any_case_or_at_a_tie_does_not_pass(function, formula):
    assert "equal" in statuses(function, formula)


@triton.jit
def by_way_of_integers(X, Y):
    x = tl.load(X + tl.arange(0, 32))
    sign = (x > 0).to(tl.int32) - (x < 0).to(tl.int32)
    tl.store(Y + tl.arange(0, 32), x * sign + x * tl.where(x > 1, 3, -2))


def test_a_mask_stays_open_through_integers_that_only_become_floats():
    def launcher(x):
        by_way_of_integers[(1,)](x, y := torch.empty(32))
        return y

    assert verify(launcher, lambda x: abs(x) + np.where(x <= 1, -2 * x, 3 * x), torch.zeros(32))
    assert verify(launcher, lambda x: abs(x) + np.where(x < 1, -2 * x, 3 * x), torch.zeros(32)).failed == ["equal"]


@triton.jit
def look_up(X, Y, N: tl.constexpr):
    x = tl.load(X + tl.arange(0, N))
    tl.store(Y, tl.load(X + tl.sum((x > 0).to(tl.int32))))


def launch_look_up(n):
    def launcher(x):
        y = torch.empty(1)
        look_up[(1,)](x, y, n)
        return y

    return launcher


def test_an_access_that_is_out_of_bounds_on_one_path_is_found():
    def formula(x):
        return x[[min(int((x[:2] > 0).sum()), len(x) - 1)]]

    assert verify(launch_look_up(2), formula, torch.zeros(3))
    assert verify(launch_look_up(2), formula, torch.zeros(2)).failed == ["in_bounds"]


def test_too_many_outcomes_are_undecided_and_point_to_field_mode():
    report = verify(launch_look_up(32), lambda x: x[[int((x[:32] > 0).sum())]], torch.zeros(33))
    assert unpassed(report)["equal"] == "undecided" and 'mode="field"' in str(report)


@triton.jit
def running_minimum_and_sum(x, c):
    return tl.cumsum(x, 0) - tl.min(x)


@triton.jit
def outer_sums(x, c):
    return tl.sum(x[:, None] * (x * x)[None, :], 1) + tl.cumprod(x, 0)


@triton.jit
def powers(x, c):
    return libdevice.pow(x, 3.0) + libdevice.sinh(x) + libdevice.erfc(x) + libdevice.atan(x) + libdevice.rint(x)


@MODES
def test_numpys_minimum_running_sum_and_einsum(mode):
    assert not statuses(running_minimum_and_sum, lambda x: np.cumsum(x) - np.min(x), mode=mode)
    assert statuses(running_minimum_and_sum, lambda x: x.cumsum(0) - x.max(), mode=mode) == {"equal": "failed"}
    assert not statuses(outer_sums, lambda x: np.einsum("...i,j,j", x, x, x) + x.cumprod(), mode=mode)
    assert statuses(outer_sums, lambda x: np.einsum("j,i,j->i", x, x * x, x) + x.cumprod(), mode=mode)


@MODES
def test_libdevice_on_unknowns(mode):
    def reference(x):
        return x**3 + (np.exp(x) - np.exp(-x)) / 2 + 1 - x.apply("erf") + np.arctan(x) + np.rint(x)

    assert verify(launcher_of(powers), reference, torch.zeros(4), mode=mode).verdicts["equal"].status == "passed"
