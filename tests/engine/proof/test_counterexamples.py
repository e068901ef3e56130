"""A counterexample is one in exact numbers, lies in the symbols' domains, and meets every hypothesis."""

import math
from fractions import Fraction
from functools import reduce
from random import Random

import mpmath
import pytest

from paper2kernel.proof import (
    Array,
    Edges,
    Eq,
    ForAll,
    Max,
    ProofError,
    Real,
    Size,
    Sum,
    diff,
    erratum,
    exp,
    indices,
    lemmas,
    log,
    loop,
    named,
    split,
    theorem,
    where,
)
from paper2kernel.proof.exact import Exact, TooClose

i, j, n = indices("i j n")
x, c, y, N, b = Array("x"), Real("c"), Real("y"), Size("N"), Edges("b")
w, A, z = Array("w", 1, "positive"), Array("A", 1, "bit"), Array("z", 1, "integer")
twice = named("T", 2 * c)
newton = reduce(lambda u, _: u * (2 - c * u), range(12), c)


def printed(statement, given=(), draw=None):
    return erratum("a.slip", statement, given=given, draw=draw, correction=lemmas.telescope, description="A slip.")


TRUE = {
    "softplus": printed(log(1 + exp(100 * c)) > 0),
    "softplus, past any number of digits": printed(log(1 + exp(10**9 * c)) > 0),
    "sigmoid": printed(1 / (1 + exp(-50 * c)) < 1),
    "cancellation": printed(Eq((exp(100 * c) + 1) - exp(100 * c), 1)),
    "a log of what rounds to 0": printed(log(log(1 + exp(100 * c))) < 10),
    "a condition that rounding flips": printed(Eq(where(1 + exp(100 * c) > 1, 1, 0), 1)),
    "convergence from below": printed(c * newton < 1, [c > 0, c < 1]),
    "a steep derivative": printed(Eq(diff(exp(10**8 * c), c), 10**8 * exp(10**8 * c))),
    "a derivative lost in a large sum": printed(Eq(diff(10**50 + c, c), 1)),
    "a second derivative": printed(Eq(diff(diff(c * c, c), c), 2)),
    "a hypothesis that only rounding meets": printed(c > 5, [exp(100 * c) <= 0]),
    "a size of 0": printed(Sum(i, 0, N, exp(x[i])) > 0, draw=lambda random: {N: random.randint(0, 4)}),
    "a negative positive": printed(w[0] > 0, draw=lambda random: {w: [random.gauss(0, 1)]}),
    "a bit of 2": printed(A[0] <= 1, draw=lambda _: {A: [2]}),
    "edges that fall": printed(b[1] < b[2], draw=lambda _: {b: [0, 2, 1]}),
    "edges from 1": printed(Eq(b[0], 0), draw=lambda _: {b: [1, 2]}),
    "infinity": printed(c < c + 1, draw=lambda _: {c: math.inf}),
    "a value for a definition": printed(Eq(twice, 2 * c), draw=lambda _: {twice: 1}),
    "an array that ends": printed(Eq(x[n] + x[n], 2 * x[n]), draw=lambda _: {x: [1]}),
}


@pytest.mark.parametrize("declared", TRUE.values(), ids=TRUE)
def test_a_true_formula_is_not_refuted(declared):
    with pytest.raises(ProofError, match="no counterexample was found"):
        declared.check()


@pytest.mark.parametrize("statement", [log(1 + exp(100 * c)) > 0, 1 / (1 + exp(-50 * c)) < 1], ids=str)
def test_rounding_does_not_fail_a_true_theorem(statement):
    assert theorem("", statement)(lambda proof: proof.conclude("Plain.")).check()["instances"] == 28


FALSE = {
    "a tie of fractions": (c / 3 + c / 3 < 2 * c / 3, [c > 0], "false at c = 1:"),
    "a tie of exponentials": (exp(c) * exp(c) < exp(2 * c), [c > 0], "false at c = 1:"),
    "a tie of logarithms": (log(4 * c) < 2 * log(2) + log(c), [c > 1], "false at c = 2:"),
    "under an irrational hypothesis": (y < 1, [Eq(y, exp(c)), c > 0], "false at c = 1, y = 2.718281828459045:"),
    "a value that is no decimal": (y > 1, [Eq(y, c / 3), c > 0], "false at c = 1, y = 1/3:"),
    "sides that nearly agree": (Eq(1 + c / 10**9, 1), [], "the left side is 1.000000001 and the right 1.0"),
    "a derivative": (Eq(diff(log(1 + exp(c)), c), 1), [], "false at c = 0: the left side is 0.5 and"),
}


@pytest.mark.parametrize(("statement", "given", "words"), FALSE.values(), ids=FALSE)
def test_a_false_formula_still_is(statement, given, words):
    assert words in str(printed(statement, given).counterexample)


def test_the_values_shown_are_those_that_were_tried():
    assert printed(w[0] > 1, draw=lambda _: {w: [1e-9]}).counterexample.values == {w[0]: Fraction(1e-9)}
    assert printed(z[0] < 0, draw=lambda _: {z: [0.5]}).counterexample.values == {z[0]: 0}


def test_a_kink_has_no_derivative_to_be_wrong():
    with pytest.raises(ProofError, match="not false but undefined at c = 0: it takes the derivative at a kink"):
        printed(Eq(diff(Max(c, 0), c), where(c > 0, 1, 0))).check()


def test_exact_numbers_never_disagree_with_many_digits():
    random, rough, fine, decided = Random(0), Exact(5), mpmath.mp.clone(), 0
    fine.dps = 200

    def draw(depth):
        if not depth:
            value = Fraction(random.randint(1, 4), random.randint(1, 3))
            return rough.number(value), fine.mpf(value.numerator) / value.denominator
        (a, u), (other, v) = draw(depth - 1), draw(random.randrange(depth))
        choices = [(a + other, u + v), (a * other, u * v), (a / other, u / v), (rough.max(a, other), max(u, v))]
        return random.choice([*choices, (rough.exp(0 - a), fine.exp(-u)), (rough.log(1 + a), fine.log(1 + u))])

    for _ in range(400):
        try:
            (a, u), (other, v) = draw(3), draw(2)
            for left, right, gap in (a, other, u - v), (a * other / other, a, 0), (a + other / 10**6, a, v):
                assert rough.compare(left, right) == (0 if abs(gap) < 1e-150 else fine.sign(gap))
                decided += 1
        except TooClose:
            continue
    assert decided > 300


def test_a_step_of_an_induction_is_not_refuted_against_the_hypotheses():
    product = loop("P", j, start=1, step=lambda P: P[j] * x[j])

    @theorem("", product[n] > 0, given=[n >= 0, ForAll(i, 0, n, x[n - 1 - i] > 0)])  # it does not plainly pass down
    def positive(proof):
        base, step = proof.induction(n)
        base.conclude("It starts at 1.", by=product)
        step.conclude("Both factors are positive.", by=product)

    with pytest.raises(ProofError, match=r"(?s)no counterexample was found.*not known here: .*x\[n - 1 - i\] > 0"):
        positive.check()


def test_a_false_step_of_an_induction_is_refuted_within_them():
    @theorem("", Sum(i, 0, n, x[i]) <= n, given=[n >= 0, ForAll(i, 0, n, x[i] > 1)])
    def small(proof):
        base, step = proof.induction(n)
        base.conclude("The sum is empty.")
        step.conclude("One more.", by=split(n))

    with pytest.raises(ProofError, match=r"is false at n = 0, x\[0\] = 2:"):
        small.check()


def increasing_from(offset):
    return ForAll(i, 0, n, ForAll(j, i + offset, n, x[i] < x[j]))


def test_hypotheses_that_only_an_empty_case_meets_are_reported():
    @theorem("", Eq(Sum(i, 0, n, x[i]), 0), given=[n >= 0, ForAll(i, 0, n, ForAll(j, i, n, x[i] < x[j]))])
    def sums_to_zero(proof):
        proof.have((n <= 0) | (x[0] < x[0]), "From the hypothesis.")

    result = sums_to_zero.check()
    assert result["warnings"] == [
        "only empty cases were found to meet the hypotheses: in each, the range of i is empty"
    ]
    assert result["detail"].endswith(f"; warning: {result['warnings'][0]}")


def test_so_are_hypotheses_under_which_a_loop_never_runs():
    total = loop("s", j, start=0, step=lambda s: s[j] + x[j])
    declared = theorem("", total[n] <= total[n], given=[n >= 0, n < 1])(lambda proof: proof.conclude("The same."))
    assert declared.check()["warnings"][0].endswith("s[n] is the loop's start")


@pytest.mark.parametrize("hypothesis", [increasing_from(1), ForAll(i, 0, n, Eq(x[i], 2))], ids=str)
def test_hypotheses_that_chance_seldom_meets_are_not(hypothesis):
    declared = theorem("", Sum(i, 0, n, exp(x[i])) >= 0, given=[hypothesis])(lambda proof: proof.conclude("Plain."))
    assert declared.check()["warnings"] == []


def test_rounding_does_not_hide_contradictory_hypotheses():
    absurd = theorem("", c > 5, given=[exp(100 * c) <= 0])(lambda proof: proof.conclude("Anything follows."))
    with pytest.raises(ProofError, match="no instance was found"):
        absurd.check()


def test_two_long_products_are_too_close_to_tell_and_are_not_multiplied_out():
    numbers = Exact(50)
    factors = [numbers.log(numbers.number(n)) + 1 for n in range(2, 42)]
    last = factors.pop()
    with pytest.raises(TooClose):  # 2⁴⁰ terms
        numbers.sign(math.prod(factors) * last - math.prod(factors) * (last - 1) - math.prod(factors))
    assert numbers.sign(factors[0] * last - factors[0] * (last - 1) - factors[0]) == 0
