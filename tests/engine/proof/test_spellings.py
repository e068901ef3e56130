"""What an author would naturally write works, or its error names what does."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy

from paper2kernel.proof import (
    Abs,
    Array,
    Matrix,
    Max,
    Min,
    Prod,
    ProofError,
    Real,
    Size,
    Sum,
    Undefined,
    define,
    evaluate,
    exp,
    indices,
    latex,
    loop,
    sigmoid,
    sqrt,
    theorem,
    tril,
    where,
)
from paper2kernel.proof.core.terms import lift

i, k, n = indices("i k n")
N, c, p = Size("N"), Real("c"), Real("p", "(0, 1]")
x, g, A = Array("x"), Array("g", domain="nonpositive"), Matrix("A", N, N)


def test_natural_spellings():
    assert [c**-2, c ** Fraction(3, 2), abs(c)] == [1 / (c * c), c * sqrt(c), Abs(c)]
    assert evaluate(2**n * p**c * c**0, {n: 3, p: 0.25, c: 1.5}) == pytest.approx(1)
    assert [latex(term) for term in ((1 + p) ** n, p ** (n + 1), Prod(i, 0, n, x[i]))] == [
        r"{\left(1 + p\right)}^{n}",
        "{p}^{n + 1}",
        r"\prod_{i < n} x_{i}",
    ]
    assert theorem("", p * exp(g[k]) <= 1)(lambda proof: None).hypotheses_latex == [r"g \le 0", r"p \in (0, 1]"]
    with pytest.raises(Undefined, match="square root"):
        evaluate(sqrt(c), {c: -1})


@pytest.mark.parametrize(
    ("write", "cure"),
    [
        (lambda: c**0.5, r"write Fraction\(1, 2\)"),
        (lambda: c + 1e-5, r"write Fraction\(1, 100000\)"),
        (lambda: math.sqrt(c), "import sqrt"),
        (lambda: sympy.sin(c), "import sin"),
        (lambda: max(c, 0), "write Max"),
        (lambda: range(n), "write Sum"),
        (lambda: Array("Q", 2) @ Array("K", 2), r"Q\[i, j\], or declare it with Matrix"),
        (lambda: Array("Q", 2).T, "declare it with Matrix"),
        (lambda: Array("z", 0) + 1, "declare it with Real"),
        (lambda: where(c != 0, 1, 0), r"~Eq\(a, b\)"),
        (lambda: define("f", c, c), "write a Python function"),
        (lambda: Real("z", "small"), r"an interval such as '\(0, 1\]'"),
        (lambda: 0.9**n, r"write Fraction\(9, 10\)"),
        (lambda: c * (1 / 3), r"write Fraction\(1, 3\)"),
        (lambda: c * math.pi, "declare Real"),
        (lambda: math.e**c, r"write exp\(1\)"),
        (lambda: sqrt(2 / math.pi), "the formula that gave it"),
        (lambda: c * np.int64(2), "write 2"),
        (lambda: c * sympy.Rational(1, 2), r"write Fraction\(1, 2\)"),
        (lambda: c ^ 2, r"write \*\*"),
        (lambda: (c > 0) >> (c > -1), r"write ~p \| q"),
        (lambda: (c > 0) * c, "write indicator"),
        (lambda: np.log1p(c), r"write log\(1 \+ x\)"),
        (lambda: np.sum(x), "write Sum"),
        (lambda: A.sum(1), "rowsum"),
        (lambda: x(i), "square brackets"),
        (lambda: sum(x), "write Sum"),
        (lambda: list(A), "write Sum"),
        (lambda: A.shape, "sizes that you declared"),
        (lambda: Sum(x[i], (i, 0, n)), r"write Sum\(i, low, high, body\).*high is left out"),
        (lambda: Prod(x[i], (i, 0, n)), r"write Prod\(i, low, high, body\)"),
        (lambda: c.relu(), "write Max"),
        (lambda: Prod(i, 0, n, lambda i: x[i]), "no function of the index"),
        (lambda: Prod(k, 0, n, A.T @ A), "write a loop"),
        (lambda: Array("z", "positive"), r'write Array\("x", 1, "positive"\)'),
        (lambda: Array("z", (N, N)), "a Matrix has"),
        (lambda: Sum(N, 0, n, 1), "given as n >= 1"),
        (lambda: loop("h", n, start=0, step=lambda h, n: h[n]), "takes the state alone"),
        (lambda: Real("z", "[1, 0]"), "must end above its start"),
    ],
)
def test_a_spelling_that_does_not_work_names_one_that_does(write, cure):
    with pytest.raises(ProofError, match=cure):
        write()


def test_spellings_of_python_numpy_and_sympy():
    assert [+c, 5 // n, 5 % n, c.sigmoid()] == [c, lift(5) // n, lift(5) % n, sigmoid(c)]
    assert Fraction(1, 3) ** n == (lift(Fraction(1, 3))) ** n
    assert evaluate(Max(c, 3, 1) - Min(2, 4, c), {c: 0.5}) == 2.5
    assert indices("i, k,n") == (i, k, n) and len(indices("i_{a,b}")) == 1
    assert Real("z", "[0, oo)") == Real("z", "[0, ∞)") == Real("z", "nonnegative")
    assert Real("z", "(0, 1e-3]") == Real("z", "(0, 1/1000]") and Real("z", "(-inf, inf)") == Real("z")
    assert define("f", [i, k], x[i]) == define("f", (i, k), x[i])
    assert Prod(k, 0, n, A[k]).term == Prod(k, 0, n, A[k].term)


def test_the_entry_of_a_strict_triangle_is_shown_as_one_would_write_it():
    assert str(tril(A, -1)[i, k]) == "where(k < i, A[i, k], 0)"
    assert str(c <= c + -1) == "c <= c + (-1)"


def test_a_name_from_another_library_says_how_to_write_it():
    with pytest.raises(ImportError, match=r"write log\(1 \+ exp\(x\)\)"):
        from paper2kernel.proof import softplus  # noqa: F401
    with pytest.raises(ImportError, match="cannot import name"):
        from paper2kernel.proof import nothing  # noqa: F401
