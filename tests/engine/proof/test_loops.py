"""A theorem about a loop shows that every pass has a value, or says that it assumes so, or is refused."""

import pytest

from paper2kernel.proof import (
    Array,
    BigMax,
    Eq,
    ForAll,
    Max,
    ProofError,
    Real,
    Size,
    Sum,
    define,
    exp,
    indices,
    inf,
    log,
    loop,
    theorem,
    where,
)

i, j, n = indices("i j n")
x, w, c, N = Array("x"), Array("w"), Real("c"), Size("N")
m = loop("m", j, start=-inf, step=lambda m: Max(m[j], x[j]))
late = loop("g", j, start=0, step=lambda g: where(j >= 64, m[j - 64], 0))  # g[65] is minus infinity
squares = Sum(i, 0, N, x[i] ** 4) + 1  # positive, though the core cannot see it


def adding(term, name="f"):
    return loop(name, j, start=0, step=lambda f: f[j] + term)


def plain(statement, given=(), by=()):
    return theorem("", statement, given=given)(lambda proof: proof.conclude("Plain.", by=by))


def swallowed(operand):
    f = adding(exp(m[j] - operand))
    return plain(Eq(f[1], 0), by=f)


factor = adding(exp(m[j] * exp(1 / (c - 7))))
shifting = loop("f", (j, i), start=0, step=lambda f: f[j, i + 1] + 1 / (70 - i))
WITHOUT_A_VALUE = {
    "minus infinity at pass 65": plain(exp(late[n]) > 0, [n >= 0]),
    "division by zero at pass 65": plain(adding(x[j] / (64 - j))[n] ** 2 >= 0, [n >= 0]),
    "behind a definition": plain(exp(define("D", i, late[i])[n]) > 0, [n >= 0]),
    "behind another loop": plain(exp(adding(late[j])[n]) > 0, [n >= 0]),
    "under a sum": plain(exp(Sum(i, 0, n, late[i])) > 0),
    "in the start": plain(exp(loop("f", j, start=log(c + 9), step=lambda f: f[j])[n]) > 0, [n >= 0]),
    "a start that is another's": plain(exp(loop("f", (j, i), start=m[70 - i], step=lambda f: f[j, i])[0, n]) > 0),
    "at a far input": plain(exp(adding(1 / (x[j] - 100))[N]) > 0),
    "past the range that is given": plain(exp(adding(1 / (w[j] + 9))[N + 1]) > 0, [ForAll(i, 0, N, w[i] > 0)]),
    "in a hypothesis": plain(n < 60, [n >= 0, (n < 60) | (exp(late[n]) <= 0)]),
    "a swallowed log": swallowed(log(c + 3)),
    "a swallowed quotient": swallowed(1 / (c - 1234)),
    "a swallowed maximum": swallowed(BigMax(i, N, 70, x[i])),
    "swallowed minus infinity": swallowed(define("M", j, m[j])[j]),
    "a swallowed factor": plain(Eq(factor[1], 0), by=factor),
}


@pytest.mark.parametrize("declared", WITHOUT_A_VALUE.values(), ids=WITHOUT_A_VALUE)
def test_a_pass_without_a_value_is_refused_with_an_instance(declared):
    with pytest.raises(ProofError, match=r"(?s)may have no value: .*The statement is (false|undefined)"):
        declared.check()


SHOWN = {
    "a running mean": plain(exp(adding(x[j] / (j + 1))[N]) > 0),
    "the start of another loop, behind a guard": plain(exp(adding(where(j >= 1, m[j], 0))[N]) > 0),
    "a bound on the passes": plain(exp(adding(1 / (64 - j))[N]) > 0, [N <= 64]),
    "a hypothesis about the inputs": plain(exp(adding(log(w[j]))[N]) > 0, [ForAll(i, 0, N, w[i] > 0)]),
    "a loop in a hypothesis": plain(exp(m[n]) > 1, [n >= 1, m[n] > 0]),
    "a swallowed operand": swallowed(log(c * c + 3)),
}


@pytest.mark.parametrize("declared", SHOWN.values(), ids=SHOWN)
def test_plain_arithmetic_shows_most_passes_to_have_a_value(declared):
    assert declared.check()["assumes"] == []
    assert declared.hypotheses_latex == declared.stated_latex


UNSHOWN = {
    "in a row that only the passes reach": plain(exp(shifting[N, 0]) > 0),
    "true, for a reason that was not given": plain(exp(adding(1 / squares)[N]) > 0),
    "the same, swallowed": swallowed(log(squares)),
    "a pass too far off to try": plain(exp(adding(1 / (10**9 - j))[N]) > 0),
}


@pytest.mark.parametrize("declared", UNSHOWN.values(), ids=UNSHOWN)
def test_what_is_not_shown_becomes_a_visible_hypothesis(declared):
    assert declared.hypotheses_latex[-1] == r"\text{every pass of}\; f \;\text{that is read has a value}"
    assert "; assumes that every pass of f that is read has a value (cannot show that" in declared.check()["detail"]
    assert "has a value" in declared._repr_latex_()


def test_the_hypothesis_covers_a_start_that_may_have_no_value():
    f = loop("f", j, start=1 / squares, step=lambda f: f[j])
    assert plain(exp(f[n]) > 0, [n >= 0]).hypotheses_latex[-1].endswith("has a value, as has its start}")


def test_a_loop_behind_one_that_is_assumed_is_named_too():
    """exp of minus infinity has a value, so to assume that f has one would hide that g does not."""
    far = loop("g", j, start=0, step=lambda g: where(j >= 10**9, m[j - 10**9], 0))
    assumes = plain(exp(adding(exp(far[j]) / squares)[N]) > 0).check()["assumes"]
    assert [words.split()[5] for words in assumes] == ["f", "g"]


def test_a_fact_about_the_loop_itself_lifts_the_hypothesis():
    heron = loop("u", j, start=1, step=lambda u: (u[j] + c / u[j]) / 2)

    def write(proof):
        base, step = proof.induction(n)
        base.conclude("It starts at 1.", by=heron)
        step.conclude("A mean of positive numbers.", by=heron)

    positive = theorem("", heron[n] > 0, given=[n >= 0, c > 0])(write)
    assert positive.check()["assumes"]

    @theorem("", heron[n] > 0, given=[n >= 0, c > 0])
    def outright(proof):
        proof.have(ForAll(i, 0, n + 1, heron[i] > 0), "No pass divides by zero.", by=positive)

    assert outright.check()["assumes"] == []
