"""`verify` on small kernels: what it proves, what it refutes, and what it must leave undecided."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from paper2kernel import ops
from paper2kernel.proof import LOG2_E, Array, BigMax, Size, Sum, define, exp2, indices, loop
from paper2kernel.simulator import Scalar, Terms, verify
from paper2kernel.workspace.tests.engine.simulator.elementwise import MODES, apply, launcher_of, softmax, statuses


@triton.jit
def safe(x, c):
    e = tl.exp(x - tl.max(x))
    return e / tl.sum(e)


@triton.jit
def naive(x, c):
    return tl.exp(x) / tl.sum(tl.exp(x))


@triton.jit
def floor_at_zero(x, c):
    e = tl.exp(x - tl.maximum(tl.max(x), 0.0))
    return e / tl.sum(e)


@triton.jit
def short_literal(x, c):
    e = tl.exp2((x - tl.max(x)) * 1.4427)
    return e / tl.sum(e)


@triton.jit
def base_2_logarithms(x, c):
    x *= c * 1.4426950408889634
    return x - tl.max(x) - tl.log2(tl.sum(tl.exp2(x - tl.max(x))))


@triton.jit
def relu_by_comparison(x, c):
    return tl.where(x > 0, x, 0.0)


@triton.jit
def relu(x, c):
    return tl.maximum(x, 0.0)


@triton.jit
def nearly_the_identity(x, c):
    return x + x * x * 1e-12


@triton.jit
def common_denominator(x, c):
    return 2 * x / (x * x - 1)


@triton.jit
def assembly(x, c):
    return tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, True, 1)


@triton.jit
def scaled(x, c):
    return x * c


@MODES
def test_identities(mode):
    assert not statuses(safe, softmax, mode=mode)
    assert not statuses(relu, lambda x: np.maximum(0, x), mode=mode)
    assert not statuses(common_denominator, lambda x: 1 / (x - 1) + 1 / (x + 1), mode=mode)
    assert not statuses(base_2_logarithms, lambda x, c: np.log2(softmax(x * c)), Scalar(0.5), mode=mode)


def test_exponentials_must_stay_in_range():
    assert statuses(naive, softmax) == statuses(floor_at_zero, softmax) == {"stable": "failed"}


@MODES
def test_an_error_below_any_tolerance_is_no_pass(mode):
    assert statuses(nearly_the_identity, lambda x: x, mode=mode) == {"equal": "undecided"}
    assert "equal" in statuses(short_literal, softmax, mode=mode)


@MODES
def test_a_comparison_is_followed(mode):
    assert not statuses(relu_by_comparison, lambda x: np.maximum(x, 0), mode=mode)


@MODES
def test_a_scalar_is_an_unknown_and_a_float_is_not(mode):
    assert not statuses(scaled, lambda x, c: x * c, Scalar(-0.5), mode=mode)
    assert statuses(scaled, lambda x, c: x * -0.5, Scalar(-0.5), mode=mode) == {"equal": "failed"}
    assert not statuses(scaled, lambda x, c: x * -0.5, -0.5, mode=mode)


def test_a_counterexample_shows_the_value_of_a_scalar():
    verdict = verify(launcher_of(scaled), lambda x, c: x * -0.5, torch.zeros(4), Scalar(-0.5)).verdicts["equal"]
    assert verdict.message.endswith(f"\ninput 1: {verdict.inputs[1]:.7g}")


@MODES
@pytest.mark.parametrize(
    ("launcher", "formula", "words"),
    [
        (launcher_of(assembly), softmax, "tt.elementwise_inline_asm"),
        (lambda x: launcher_of(safe)(x).digamma(), softmax, "digamma"),
        (lambda x: launcher_of(scaled)(x, x.max().item()), softmax, "item"),
        (lambda x: x + 0, lambda x: x, "launched no Triton kernel"),
        (launcher_of(safe), np.sort, "np.sort"),
        (launcher_of(safe), lambda x: 0 * x / 0, "formula"),
    ],
)
def test_what_cannot_be_run_is_undecided_and_named(launcher, formula, words, mode):
    report = verify(launcher, formula, torch.zeros(4), mode=mode)
    assert not report and not report.failed
    with pytest.raises(AssertionError, match=words):
        report.require()


@MODES
def test_the_launchers_own_copies_and_sums_are_followed(mode):
    def launcher(x):
        rows = [launcher_of(safe)(row.contiguous()) for row in x.T]
        padded = torch.zeros(6)
        padded[1:5] = torch.stack(rows).sum(0) * 2
        return padded.bfloat16()

    def formula(x):
        return np.concatenate([[0], 2 * softmax(x.T).sum(0), [0]])

    assert verify(launcher, formula, torch.zeros(4, 2), mode=mode)
    assert verify(launcher, lambda x: formula(x)[::-1], torch.zeros(4, 2), mode=mode).failed == ["equal"]


def test_a_registered_operator_is_followed_inside():
    verify(ops.softmax, softmax, torch.zeros(2, 5)).require()


@triton.jit
def running_total(X, Y, Total):
    i = tl.program_id(0)
    tl.store(Y + i, tl.atomic_add(Total, tl.load(X + i)))


def test_a_result_that_needs_one_order_of_programs_is_no_pass():
    def launcher(x):
        running_total[(3,)](x, y := torch.empty(3), torch.zeros(1))
        return y

    report = verify(launcher, lambda x: np.tri(3, k=-1) @ x, torch.zeros(3))
    assert [report.verdicts[name].status for name in ("equal", "race_free")] == ["passed", "undecided"]


def test_large_shapes_are_refused_in_exact_mode():
    assert "too large for exact mode" in str(verify(launcher_of(safe), softmax, torch.zeros(300, 300)))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: verify(launcher_of(safe), softmax, x, mode="float"), ValueError, "mode"),
        (lambda x: verify(launcher_of(safe), lambda x: x[:3], x), ValueError, "shape"),
        (lambda x: verify(launcher_of(safe), lambda x: (x, x), x), ValueError, "outputs"),
        (lambda x: verify(lambda x: apply[(1,)](x, x, 0.0, safe), softmax, x), TypeError, "must return"),
        (lambda x: Scalar(0.0), ValueError, "other than 0"),
    ],
)
def test_wrong_usage(call, error, words):
    with pytest.raises(error, match=words):
        call(torch.zeros(4))


@MODES
def test_a_derivations_terms_serve_as_the_formula(mode):
    x, V, (i, j) = Array("x"), Size("V"), indices("i j")
    e = define("e", i, exp2(LOG2_E * (x[i] - BigMax(j, 0, V, x[j]))))

    def check(term):
        return verify(launcher_of(safe), lambda X: Terms({x: X, V: 4})(term, {i: 4}), torch.zeros(4), mode=mode)

    assert check(e[i] / (Sum(j, 0, i, e[j]) + Sum(j, i, V, e[j])))
    assert check(e[i] / Sum(j, 1, V, e[j])).failed == ["equal"]
    d = loop("d", j, start=0, step=lambda d: d[j] + e[j])
    assert check(e[i] / d[V]) and check(e[i] / d[V - 1]).failed == ["equal"]


@triton.jit
def sum_of_earlier(x, c):
    return tl.cumsum(x, 0) - x


@MODES
@pytest.mark.parametrize("N", [1, 4])
def test_a_terms_sum_may_be_empty(mode, N):
    x, (i, t) = Array("x"), indices("i t")

    def check(term):
        launcher = launcher_of(sum_of_earlier)
        return verify(lambda X: launcher(X)[:N], lambda X: Terms({x: X})(term, {t: N}), torch.zeros(4), mode=mode)

    assert check(Sum(i, 0, t, x[i])) and check(Sum(i, 0, t, x[t - 1 - i]))
    assert check(Sum(i, 0, t, x[i]) + Sum(i, 3, 2, x[i + 9]))
    assert check(Sum(i, 0, t + 1, x[i])).failed == ["equal"]


@triton.jit
def pack(Key, Out, LOW_BITS: tl.constexpr):
    i = tl.arange(0, 4)
    tl.store(Out + i, tl.load(Key + i).to(tl.int64) << 32 | i * LOW_BITS)


@MODES
@pytest.mark.parametrize("key", [2**30, 1])
def test_integers_are_compared_bit_for_bit(mode, key):
    def check(low_bits):
        def launcher(keys):
            pack[(1,)](keys, out := torch.empty(4, dtype=torch.int64), low_bits)
            return out

        keys = torch.full((4,), key, dtype=torch.int32)
        return verify(launcher, lambda keys: keys.astype(np.int64) << 32 | np.arange(4), keys, mode=mode)

    assert check(1)
    assert check(0).failed == ["equal"] and f"is {key << 32}, but the formula gives {key << 32 | 1}" in str(check(0))


@triton.jit
def times_one_minus(x, c):
    return (1 - c) * x


@MODES
def test_a_constant_that_is_rounded_before_a_cancellation_is_no_failure(mode):
    report = verify(launcher_of(times_one_minus), lambda x, c: (1 - c) * x, torch.zeros(4), 0.999, mode=mode)
    assert not report.failed and "constant may be rounded differently" in str(report)
    assert statuses(times_one_minus, lambda x, c: (1 - 0.9989) * x, 0.999, mode=mode) == {"equal": "failed"}


@triton.jit
def root_of_square(x, c):
    return tl.sqrt(x * x)


@MODES
def test_an_unknown_law_is_not_blamed_on_a_constant(mode):
    message = verify(launcher_of(root_of_square), abs, torch.zeros(4), mode=mode).verdicts["equal"].message
    assert "sqrt" in message and "constant" not in message
