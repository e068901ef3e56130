"""What is printed means what was proved."""

import re
from fractions import Fraction
from random import Random

import pytest

from paper2kernel import proof
from paper2kernel.proof import (
    Array,
    BigMax,
    Edges,
    Eq,
    ForAll,
    Max,
    Min,
    Real,
    Sum,
    Undefined,
    define,
    delta,
    diff,
    evaluate,
    exp,
    exp2,
    indices,
    latex,
    log,
    named,
    theorem,
    to_sympy,
)
from paper2kernel.proof.core.terms import lift
from paper2kernel.site.maths import mathml

i, m, n = indices("i m n")
x, a, b, sigma, rest = Array("x"), Real("a"), Real("b"), Real(r"\sigma"), Real(r"1 - \beta")
cos = Array(r"\cos(@\theta)")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (cos[m - n], r"\cos(\left(m - n\right)\theta)"),
        (cos[m], r"\cos(m\theta)"),
        (Array(r"\cos(\theta@)")[m], r"\cos(\theta{m})"),
        (Array("f(2@)")[3], r"f(2\left(3\right))"),
        (Array("f(1 - @)")[m - n], r"f(1 - \left(m - n\right))"),
        (Array("q^@")[m + 1], "q^{m + 1}"),
        (Array("m^{(@)}_{@:@}", 3)[m + 1, n - 1, 2 * i], r"m^{(m + 1)}_{n - 1:2\,i}"),
        (sigma**3, r"{\sigma}^{3}"),
        (a * b * b * b, r"a\,{b}^{3}"),
        (Array("q^{@}")[n] ** 2, r"{\left(q^{n}\right)}^{2}"),
        (exp(a) ** 2, r"{\left(e^{a}\right)}^{2}"),
        (rest * a, r"\left(1 - \beta\right)\,a"),
        (a - rest, r"a - \left(1 - \beta\right)"),
        (diff(rest, a), r"\frac{\partial \left(1 - \beta\right)}{\partial a}"),
        (Array("u + v")[i], r"\left(u + v\right)_{i}"),
        (Real(r"\cos\theta") * a, r"\left(\cos\theta\right)\,a"),
        (Real(r"\ell_{\min}") * Real("x^{-}"), r"\ell_{\min}\,x^{-}"),
        (lift(2) * Fraction(1, 2), r"2 \cdot \frac{1}{2}"),
        (2 * exp2(a), r"2 \cdot 2^{a}"),
        (exp(Real("e")), r"\exp\left(e\right)"),
        (Real("e") ** 2, r"{\left(e\right)}^{2}"),
        (Array(r"\delta", 2)[m, n] * delta(m, n), r"\delta_{m,n}\,\left[m = n\right]"),
        (ForAll(i, 0, n, x[i] > 0), r"x_{i} > 0 \quad\text{for all}\; 0 \le i < n"),
        (ForAll(i, 0, n, i * i >= i), r"i \le {i}^{2} \quad\text{for all}\; 0 \le i < n,\, i \in \mathbb{Z}"),
        (
            ForAll(i, 0, n, (a < 0) | (x[i] < 0)),
            r"\left(a < 0 \quad\text{or}\quad x_{i} < 0\right) \quad\text{for all}\; 0 \le i < n",
        ),
        (BigMax(i, 0, 2, i), r"\max_{i < 2,\, i \in \mathbb{Z}} i"),
        (
            (a < 0) & (b > 1) | Eq(a, b),
            r"\left(a < 0 \quad\text{and}\quad b > 1\right) \quad\text{or}\quad a = b",
        ),
        (define("f", i, Real("i") * x[i]), r"f_{i'} = i\,x_{i'}"),
    ],
    ids=str,
)
def test_latex_keeps_the_meaning(term, expected):
    assert latex(term) == expected
    assert mathml(expected)


def test_symbols_stay_apart_in_text_and_in_sympy():
    difference = Real(r"\ell") - Real("l") + Real("cell")
    assert str(difference) == r"\ell - l + cell"
    assert len(to_sympy(difference).free_symbols) == 3
    assert str(rest * a) == "(1-beta) * a"


def random_term(random, depth, whole=False):
    if not depth:
        return random.choice([m, n, lift(2), lift(-3), *(() if whole else (a, b, x[1], lift(Fraction(1, 2))))])
    u, v = (random_term(random, level, whole) for level in (depth - 1, random.randrange(depth)))
    choices = [u + v, u - v, v - u, u * v, v * u, -u, u**2, v * u * u * u, Min(u, v), Max(u, v)]
    if whole:
        return random.choice([*choices, u // v, u % v, proof.ceil_div(u, v)])
    k = random_term(random, depth - 1, whole=True)
    return random.choice([*choices, u / v, v / u, log(u), exp2(v / 99), Sum(i, 0, 2, u * x[i]), k * u, u - k])


def test_text_read_back_as_python_has_the_same_value():
    random, compared = Random(0), 0
    names = vars(proof) | {"lift": lift, "i": i, "m": m, "n": n, "a": a, "b": b, "x": x}
    values = {m: 7, n: 3, a: 1.25, b: -0.75, x: [0.5, 2.5]}
    for term in (random_term(random, 3) for _ in range(300)):
        again = eval(re.sub(r"(?<![\w*])(?<!\*\*)\d+", r"lift(\g<0>)", str(term)), names)
        try:
            expected = evaluate(term, values)
        except (Undefined, proof.ProofError):
            continue
        assert evaluate(again, values) == pytest.approx(expected), term
        compared += 1
    assert compared > 150


def plain(statement, given=()):
    return theorem("", statement, given=given)(lambda proof: proof.conclude("Arithmetic."))


def test_integers_are_shown_as_such():
    z, (tau,) = Array("z", 1, "integer"), indices(r"\tau")
    assert plain((z[i] ** 2 >= z[i]) & (tau >= 1), [tau > 0]).hypotheses_latex[1:] == [r"\tau, z \in \mathbb{Z}"]
    assert plain(Eq(cos[n], cos[n])).hypotheses_latex == [r"n \in \mathbb{Z}"]
    assert plain(Edges("b")[1] >= 1).hypotheses_latex == [r"b \in \mathbb{Z}", r"0 = b_{0} < b_{1} < \cdots"]
    assert plain(Array("p^{(@)}", 1, "positive")[0] > 0).hypotheses_latex == [r"p^{({\cdot})} > 0"]


def test_two_definitions_under_one_name_are_reported():
    (warning,) = plain(named("T", named("S", exp(a))) + named("S", exp(b)) > 0).check()["warnings"]
    assert warning.startswith("two different symbols are both named S")


def test_a_sums_index_is_not_printed_like_one_that_is_free_beside_it():
    (f,), K = proof.indices("f"), Array("K")
    assert proof.latex(K[f] * Sum(f, 0, 3, K[f])) == r"K_{f}\,\sum_{f' < 3} K_{f'}"
