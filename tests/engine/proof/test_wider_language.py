"""Functions, powers, domains, loops that look back, and derivatives through them, as an author meets them."""

import runpy

import numpy as np
import pytest

from paper2kernel.proof import (
    Abs,
    Array,
    Axis,
    BigMax,
    Edges,
    Eq,
    ForAll,
    Matrix,
    Max,
    Prod,
    ProofError,
    Real,
    Size,
    Sum,
    block,
    cos,
    define,
    delta,
    diff,
    differentiate,
    evaluate,
    exp,
    identity,
    indices,
    inverse,
    inverse_laws,
    lemmas,
    log,
    loop,
    sigmoid,
    sin,
    split,
    sqrt,
    tanh,
    theorem,
    tril,
    where,
)
from paper2kernel.proof.matrices.printing import definition_latex
from paper2kernel.workspace.tests.engine.proof import examples

i, j, k, n, t = indices("i j k n t")
N, c, e, p = Size("N"), Real("c"), Real("y"), Real("p", "(0, 1]")
x, w, g = Array("x"), Array("w", domain="positive"), Array("g", domain="nonpositive")
h = loop("h", t, start=c, step=lambda h: w[t] * h[t] + x[t])
rectified = loop("r", t, start=c, step=lambda r: Max(r[t], x[t]))


def in_one_step(statement, given=(), by=()):
    return theorem("", statement, given=given)(lambda proof: proof.conclude("At once.", by=by))


def test_the_short_proofs_run_with_their_kernel(tmp_path):
    (script := tmp_path / "short_proofs.py").write_text("\n".join(examples.BLOCKS))
    names = runpy.run_path(str(script))
    wrong = lambda X, G, DY, epsilon: names["formula"](X, G, DY, 2 * epsilon)  # noqa: E731
    inputs = [names["torch"].randn(3) for _ in range(3)]
    assert names["verify"](names["launch"], wrong, *inputs, names["Scalar"](0.5)).failed == ["equal"]


LAWS = [
    (Sum(i, 0, n, x[i] ** 2) >= 0,),
    (1 + c <= exp(c),),
    (log(p) <= p - 1,),
    (Eq(log(w[0] * w[1] / p), log(w[0]) + log(w[1]) - log(p)),),
    (Eq(Sum(i, 0, n, log(w[i] * p)), Sum(i, 0, n, log(w[i]) + log(p))),),
    (Eq(sqrt(c * c), Abs(c)),),
    (Eq(sqrt(4), 2),),
    (Eq(Sum(i, 0, n, sqrt(w[i]) ** 2), Sum(i, 0, n, w[i])),),
    (Eq(1 / sqrt(p), sqrt(p) / p),),
    (Eq(p ** (n + 1), p * p**n),),
    (Eq(p**c * p**-c, 1),),
    (p**n <= 1, [n >= 0]),
    (Eq(sin(c) ** 2 + cos(c) ** 2, 1),),
    (Eq(sin(2 * c), 2 * sin(c) * cos(c)),),
    (Abs(cos(c)) <= 1,),
    (Eq(tanh(c), 2 * sigmoid(2 * c) - 1),),
    (Eq(sigmoid(-c), 1 - sigmoid(c)),),
    ((sigmoid(c) > 0) & (sigmoid(c) < 1) & (Abs(tanh(c)) < 1),),
    (exp(g[k]) <= 1,),
    (Prod(i, k, n, w[i]) > 0,),
    (
        Eq(Sum(i, 0, n, Sum(j, 0, i + 1, w[i] * x[j])), Sum(j, 0, n, Sum(i, j, n, w[i] * x[j]))),
        [n >= 0],
        lemmas.swap_triangle,
    ),
    (Eq(diff(tanh(c), c), 1 - tanh(c) ** 2), [], differentiate),
    (Eq(diff(sigmoid(c), c), sigmoid(c) * (1 - sigmoid(c))), [], differentiate),
    (Eq(diff(sin(c) * cos(c), c), cos(2 * c)), [], differentiate),
    (Eq(diff(p**c, p), c * p ** (c - 1)), [], differentiate),
    (Eq(diff(Max(0, c), c), 1), [c > 0], differentiate),
    (Eq(diff(Abs(c), c), -1), [c < 0], differentiate),
    (Eq(diff(h[t + 1], x[k]), w[t] * diff(h[t], x[k]) + delta(t, k)), [t >= 0], differentiate),
    (Eq(diff(h[t + 1], x[k]), w[t] * diff(h[t], x[k]) + delta(t, k)), [t >= 0], [h, differentiate]),
    (Eq(diff(rectified[1], c), 1), [c > x[0]], differentiate),
]


@pytest.mark.parametrize("law", LAWS, ids=lambda law: str(law[0]))
def test_a_law_takes_one_step(law):
    assert in_one_step(*law).check()["assumes"] == []


REFUSED = [
    ((sqrt(c) >= 0,), "square root"),
    ((c**n > 0,), "take its log"),
    ((Eq(sqrt(c * c), c),), "false at c = -1"),
    ((Eq(log(c * e), log(c) + log(e)), [c * e > 0]), "undefined"),
    ((p < 1,), "false at p = 1"),
    ((Eq(diff(Max(0, c), c), 1), [c >= 0], differentiate), "kink|derivative to exist"),
    ((Eq(diff(sqrt(c * c), c), where(c > 0, 1, -1)), [], differentiate), "derivative"),
    ((Eq(diff(rectified[2], c), 0), [x[1] > c + 1, x[1] > x[0] + 1], differentiate), "derivative to exist"),
    ((Eq(diff(BigMax(i, 0, 2, x[i]), x[0]), 1), [x[0] >= x[1]], differentiate), "kink|derivative to exist"),
    ((Eq(diff(h[t], c), 0), [t >= 0, Eq(h[t], 0)], [Eq(h[t], 0), differentiate]), "false at|does not apply"),
    ((exp(loop("u", t, start=0, step=lambda u: u[2 * t])[n]) > 0, [n >= 0]), "still to come"),
]


@pytest.mark.parametrize(("claim", "cause"), REFUSED, ids=[str(claim[0]) for claim, _ in REFUSED])
def test_outside_its_domain_a_law_is_refused(claim, cause):
    with pytest.raises(ProofError, match=cause):
        in_one_step(*claim).check()


def test_a_closed_form_may_be_differentiated_for_its_loop():
    total = loop("s", t, start=0, step=lambda s: s[t] + x[t] ** 2)

    @theorem("", Eq(total[n], Sum(i, 0, n, x[i] ** 2)), given=[n >= 0])
    def closed(proof):
        base, step = proof.induction(n)
        base.conclude("Empty.", by=total)
        step.conclude("One more.", by=[total, step.hypothesis, split(n)])

    assert in_one_step(Eq(diff(total[n], x[k]), 2 * x[k]), [k >= 0, k < n], [closed, differentiate]).check()


def test_a_maximum_has_a_derivative_where_one_term_is_the_greatest():
    top = BigMax(i, 0, N, x[i])
    alone = Eq(Sum(i, 0, N, delta(x[i], top)), 1)
    gradient = Eq(diff(top, x[k]), delta(x[k], top))
    assert in_one_step(gradient, [k >= 0, k < N, alone], differentiate).check()


def test_strong_induction_keeps_a_hypothesis_about_all_earlier_indices():
    u = loop("u", t, start=1, step=lambda u: Sum(i, 0, t + 1, x[i] * u[i]))

    def write(proof, strong=True):
        base, step = proof.induction(n, strong=strong)
        base.conclude("It starts at 1.", by=u)
        step.have(ForAll(i, 0, n + 1, x[i] * u[i] >= 0), "Both factors of each term are at least 0.")
        step.have(Sum(i, 0, n + 1, 0) <= Sum(i, 0, n + 1, x[i] * u[i]), "So is the sum.", by=lemmas.termwise)
        step.have(Eq(Sum(i, 0, n + 1, 0), 0), "Zeros add up to 0.")
        step.conclude("That is the next pass.", by=u)

    declared = theorem("", u[n] >= 0, given=[n >= 0, ForAll(i, 0, n, x[i] >= 0)])(write)
    assert declared.check()["assumes"] == []
    with pytest.raises(ProofError, match="step 2"):
        declared.with_proof(lambda proof: write(proof, strong=False)).check()


def test_an_induction_keeps_a_limit_and_no_equation():
    def write(proof):
        base, step = proof.induction(n)
        base.conclude("At 0.")
        step.conclude("At n + 1.")

    assert theorem("", n * n <= N * N, given=[n >= 0, n <= N])(write).check()
    with pytest.raises(ProofError, match="not known here: 0 = N"):
        theorem("", n >= N, given=[Eq(n, N)])(write).check()


def test_the_inverse_of_a_unit_triangular_matrix():
    A, b = Matrix("A", Axis(i, N), Axis(j, N)), Edges("b")
    X = inverse("X", identity(N) + tril(A, -1))
    values = np.random.default_rng(0).normal(size=(5, 5))
    expected = np.linalg.inv(np.eye(5) + np.tril(values, -1))
    np.testing.assert_allclose(evaluate(X[i, j], {A: values, N: 5}, over={i: 5, j: 5}), expected, atol=1e-12)
    assert definition_latex(X) == r"X = \left(I + \mathrm{tril}\left(A, -1\right)\right)^{-1}"

    tile = A[block(b, t), block(b, t)]
    each = inverse("T", identity(tile.axes[0]) + tril(tile, -1), per=t)
    for law in (*inverse_laws(X, slice(k, n)), *inverse_laws(each)):
        assert law.latex.endswith("= I") and law.check()["assumes"] == []
    with pytest.raises(ProofError, match=r"only identity\(N\) \+ tril"):
        inverse("Y", identity(N) + tril(A))


def test_a_step_that_fails_shows_both_sides_and_their_difference():
    s = define("s", n, Sum(i, 0, n, x[i] * (1 + w[i])))
    with pytest.raises(ProofError) as failure:
        in_one_step(Eq(s[n] + c, c + Sum(i, 0, n, x[i])), by=s).check()
    assert str(failure.value).splitlines()[-3:] == [
        "    the left side becomes: Sum(i, 0, n, x[i] * (1 + w[i])) + c",
        "    the right side becomes: c + Sum(i, 0, n, x[i])",
        "    left minus right is: Sum(i, 0, n, x[i] * w[i])",
    ]
    with pytest.raises(ProofError, match=r"(?s)no counterexample was found.*left minus right is: .*Prod"):
        in_one_step(Eq(Prod(i, 0, n, -x[i]) ** 2, Prod(i, 0, n, x[i]) ** 2)).check()
