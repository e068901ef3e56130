"""Shared parts cost what they would cost once, and what is too large is refused with its limit.

Written out, most of these terms would have 2^40 symbols or more, so a test that ends shows that none was.
"""

import copy
import sys
from functools import reduce

import pytest

from paper2kernel.proof import (
    All,
    Array,
    Eq,
    ProofError,
    Real,
    Size,
    Sum,
    diff,
    differentiate,
    evaluate,
    exp,
    indices,
    latex,
    loop,
    named,
    theorem,
    to_sympy,
    where,
)

i, j = indices("i j")
x, c, N = Array("x"), Real("c"), Size("N")


def unrolled(step, times=40, first=c):
    return reduce(lambda u, _: step(u), range(times), first)


def newton(u):
    return u * (2 - c * u)


def check(statement, given=(), by=()):
    return theorem("", statement, given=given)(lambda proof: proof.conclude("Plain.", by=by)).check()


def same(term):
    return Eq(term + 0, term)


def written_sum(count):
    return sum(x[k] for k in range(count))


def loops_on_loops():
    return unrolled(lambda g: loop(f"g{g.name}", j, start=0, step=lambda h: h[j] + g[j] + g[j + 1] / c), 20, x)


PROVED = {
    "ten Newton steps": lambda: check(same(unrolled(newton, 10))),
    "forty, built twice": lambda: check(Eq(unrolled(newton) + 0, unrolled(newton))),
    "the error of the last is squared": lambda: check(
        Eq(1 - c * unrolled(newton, 41), (1 - c * unrolled(newton)) ** 2)
    ),
    "an inequality": lambda: check(c * unrolled(newton) <= 1),
    "divisions": lambda: check(unrolled(lambda u: (u + c / u) / 2) > 0, [c > 0]),
    "conditions": lambda: check(same(unrolled(lambda u: where(u > 0, u / c, 2 * u))), [c > 0]),
    "sums": lambda: check(same(unrolled(lambda u: Sum(i, 0, N, u * x[i]) + Sum(j, 0, 2, u))), [N <= 2]),
    "a derivative": lambda: check(Eq(diff(unrolled(lambda u: u + u), c), 2**40), by=differentiate),
    "definitions": lambda: check(same(unrolled(lambda u: named(f"u{u.depth}", newton(u) / c), 100)), [c > 0]),
    "loops": lambda: check(same(loops_on_loops()[N]), [c > 0]),
    "400 written terms": lambda: check(Eq(written_sum(400), sum(x[k] for k in reversed(range(400))))),
    "400 exponentials": lambda: check(sum(exp(x[k]) for k in range(400)) > 0),
    "400 statements": lambda: check(All(*(x[k] < x[k] + 1 for k in range(400)))),
}


@pytest.mark.parametrize("attempt", PROVED.values(), ids=PROVED)
def test_a_large_theorem_is_proved(attempt):
    assert attempt()["instances"]


def test_a_large_false_step_is_refuted_in_a_short_message():
    with pytest.raises(ProofError, match="is false at c = 0") as caught:
        check(Eq(unrolled(newton) + 1, unrolled(newton)))
    assert len(str(caught.value)) < 2000


def test_the_deepest_term_can_be_used_and_python_is_left_as_it_was():
    before, deep = sys.getrecursionlimit(), written_sum(995)
    assert evaluate(Sum(i, 0, 2, deep * i), {x: [1] * 995}) == 995
    assert latex(deep).count("x") == str(deep).count("x") == len(to_sympy(deep).args) == 995
    assert evaluate(unrolled(lambda u: named("u", u + 1), 495), {c: 0}) == 495
    assert sys.getrecursionlimit() == before


def test_a_copy_of_a_term_equals_it():
    assert copy.deepcopy(unrolled(newton, 20)) == unrolled(newton, 20)


REFUSED = {
    "1,000 operations": lambda: written_sum(5000),
    "1,000 operations inside": lambda: unrolled(lambda u: named("u", u), 5000),
    "1,000 operations inside each other": lambda: c**10**9,
    "100,000 symbols": lambda: latex(unrolled(newton)),
    "100,000 symbols in a formula": lambda: to_sympy(unrolled(newton)),
    "50,000 terms in a product": lambda: check(Eq(unrolled(newton, 12), unrolled(lambda u: 2 * u - c * u * u, 12))),
    "50,000 terms in a common denominator": lambda: check(
        Eq(sum(1 / (1 + exp(x[k])) + 1 / (1 + exp(-x[k])) for k in range(30)), 30)
    ),
    "100,000 bits": lambda: check(Eq(unrolled(lambda u: u * u, 40, 2 * c), unrolled(lambda u: u * u, 39, 4 * c * c))),
    "10,000 bits": lambda: check(unrolled(exp, 12) > 0),
    "300,000 operations": lambda: check(same(loop("s", j, start=0, step=lambda s: s[j] + c)[10**9])),
}


@pytest.mark.parametrize("limit", REFUSED)
def test_a_refusal_states_the_limit(limit):
    with pytest.raises(ProofError, match=f"too large: the limit is {limit}"):
        REFUSED[limit]()
