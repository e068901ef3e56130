"""Short results of papers that the workspace lacks, as their readers would spell them, and false ones just beside."""

from fractions import Fraction

import pytest

from paper2kernel.proof import (
    Abs,
    Array,
    Eq,
    ForAll,
    Max,
    Prod,
    ProofError,
    Real,
    Size,
    Sum,
    cos,
    define,
    diff,
    differentiate,
    exp,
    indicator,
    indices,
    lemmas,
    log,
    log2,
    loop,
    named,
    sigmoid,
    sin,
    split,
    sqrt,
    tanh,
    theorem,
    where,
    within,
)
from paper2kernel.proof.search import Trial, try_out

i, k, m, n, s, t = indices("i k m n s t")
N, c, p, u, gamma = Size("N"), Real("c"), Real("p", "positive"), Real("u", "nonnegative"), Real(r"\gamma", "(0, 1)")
x, dy, g, a = Array("x"), Array("dy"), Array("g", domain="nonpositive"), Array("a", domain="(0, 1]")
w, b = Array("w", domain="positive"), Array("b", domain="[0, 1]")
D = [differentiate]
HYPOTHESIS = object()

mu = named(r"\mu", Sum(i, 0, N, x[i]) / N)
sigma = named(r"\sigma", sqrt(Sum(i, 0, N, (x[i] - mu) ** 2) / N + p))
normal = define("z", i, (x[i] - mu) / sigma)
squares = Sum(i, 0, N, x[i] ** 2)
length = named("r", sqrt(squares))
rectified = Sum(i, 0, N, dy[i] * Max(x[i], 0))
retention = loop("S", n, start=0, step=lambda S: gamma * S[n] + x[n])
gated = loop("G", n, start=0, step=lambda G: a[n] * G[n] + x[n])
gru = loop("h", n, start=0, step=lambda h: (1 - sigmoid(dy[n])) * h[n] + sigmoid(dy[n]) * x[n])
rnn = loop("R", n, start=c, step=lambda R: tanh(p * R[n] + x[n]))
fibonacci = loop("F", n, start=1, step=lambda F: F[n] + where(n >= 1, F[n - 1], 0))
totals = loop("U", n, start=1, step=lambda U: Sum(i, 0, n + 1, U[i]))


def softplus(z):
    return log(1 + exp(z))


def elu(z):
    return where(z > 0, z, exp(z) - 1)


def layer_norm_gradient(sign):
    projected = normal[k] * Sum(i, 0, N, dy[i] * normal[i]) / N
    return Eq(diff(Sum(i, 0, N, dy[i] * normal[i]), x[k]), (dy[k] - Sum(i, 0, N, dy[i]) / N + sign * projected) / sigma)


def by_columns(first):
    return Eq(Sum(t, 0, n, a[t] * Sum(s, 0, t + 1, x[s])), Sum(s, 0, n, x[s] * Sum(t, first, n, a[t])))


def at_once(statement, given=(), by=()):
    return theorem("", statement, given=given)(lambda proof: proof.conclude("At once.", by=by))


def by_induction(statement, first=(), by=(), given=(), strong=False):
    def write(proof):
        base, step = proof.induction(n, strong=strong)
        base.conclude("The start.", by=first)
        step.conclude("One more.", by=[step.hypothesis if ground is HYPOTHESIS else ground for ground in by])

    return theorem("", statement, given=[n >= 0, *given])(write)


def pair(prove, true, false, *args, **options):
    return prove(true, *args, **options), prove(false, *args, **options)


huber = where(Abs(c) <= 1, c * c / 2, Abs(c) - Fraction(1, 2))
powers, since = Sum(i, 0, n, gamma ** (n - 1 - i)), Sum(i, s, t, g[i])
kept = Prod(i, 0, n, 1 - sigmoid(x[i]))

PAIRS = {  # a true theorem, and a false one with the same proof or nearly
    "LayerNorm": pair(
        at_once, layer_norm_gradient(-1), layer_norm_gradient(1), [within(k, N)], [*D, normal, sigma, mu]
    ),
    "a norm's gradient": (
        at_once(Eq(diff(length, x[k]), x[k] / length), [within(k, N), length > 0], [*D, length]),
        at_once(Eq(diff(length, x[k]), x[k] / length**2), [within(k, N), length > 0], [*D, length]),
    ),
    "a unit vector": (
        at_once(Eq(Sum(i, 0, N, (x[i] / length) ** 2), 1), [squares > 0], length),
        at_once(Eq(Sum(i, 0, N, (x[i] / length) ** 2), 1), [squares >= 0], length),
    ),
    "SiLU": pair(at_once, *(Eq(diff(c * sigmoid(c), c), sigmoid(c) * (1 + c * sigmoid(z))) for z in (-c, c)), [], D),
    "log of a gate": pair(at_once, *(Eq(log(1 - sigmoid(c)), -softplus(z)) for z in (c, -c))),
    "stable softplus": pair(at_once, *(Eq(softplus(c), Max(c, 0) + softplus(z)) for z in (-Abs(c), Abs(c)))),
    "ELU": (at_once(Eq(diff(elu(c), c), exp(c)), [c < 0], D), at_once(Eq(diff(elu(c), c), exp(c)), [c < 1], D)),
    "a step": (
        at_once(Eq(diff(indicator(c > 0), c), 0), [~Eq(c, 0)], D),
        at_once(Eq(diff(indicator(c > 0), c), 0), [c >= 0], D),
    ),
    "Huber": (at_once(Eq(diff(huber, c), c), [Abs(c) < 1], D), at_once(Eq(diff(huber, c), c), [Abs(c) < 2], D)),
    "a layer of ReLUs": (
        at_once(Eq(diff(rectified, x[k]), dy[k]), [within(k, N), x[k] > 0], D),
        at_once(Eq(diff(rectified, x[k]), dy[k]), [within(k, N), x[k] >= 0], D),
    ),
    "halves of an exponent": pair(at_once, *(Eq(exp(c / 2) * exp(c / 3), exp(z * c / 6)) for z in (5, 1))),
    "a root of an exponential": pair(at_once, *(Eq(sqrt(exp(c)), exp(c / z)) for z in (2, 4))),
    "scale split between q and k": pair(at_once, *(Eq((N ** Fraction(-1, z)) ** 2, 1 / sqrt(N)) for z in (4, 3))),
    "half an angle": pair(at_once, *(Eq(cos(c), 1 - 2 * f(c / 2) ** 2) for f in (sin, cos))),
    "logs of numbers": pair(at_once, *(Eq(log2(8) * 4**n, z * 2 ** (2 * n)) for z in (3, 4))),
    "log of a root": pair(at_once, *(Eq(log(sqrt(p)), log(p) / z) for z in (2, 3))),
    "squares of sizes": pair(at_once, *(Eq(Sum(i, 0, n, Abs(x[i]) ** z), Sum(i, 0, n, x[i] ** z)) for z in (2, 3))),
    "a decay is at most 1": pair(at_once, exp(since) <= 1, exp(since) < 1),
    "a product of gates": pair(at_once, Prod(i, s, t, a[i]) <= 1, Prod(i, s, t, w[i]) <= 1),
    "a gate may be 0": pair(at_once, kept > 0, Prod(i, 0, n, 1 - b[i]) > 0),
    "a sum may be empty": pair(at_once, *(Sum(i, 0, end, softplus(x[i])) > 0 for end in (N, n))),
    "weights of linear attention": pair(
        at_once, *(Eq(Sum(k, 0, end, (elu(x[k]) + 1) / Sum(i, 0, end, elu(x[i]) + 1)), 1) for end in (N, n))
    ),
    "a product in logs": pair(
        at_once, *(Eq(log(Prod(i, 0, n, f[i])), Sum(i, 0, n, log(f[i]))) for f in (a, b)), [n >= 0]
    ),
    "a short product": pair(at_once, *(Eq(Prod(i, 0, z, x[i]), x[0] * x[1] * x[2]) for z in (3, 4))),
    "a triangle": pair(at_once, by_columns(s), by_columns(s + 1), [n >= 0], lemmas.swap_triangle),
    "a cumulative sum": pair(
        at_once, *(Eq(diff(since, g[n]), indicator((s <= n) & z)) for z in (n < t, n <= t)), [], D
    ),
    "Adam's bias": pair(
        by_induction, *(Eq((1 - gamma) * powers, 1 - gamma**z) for z in (n, 2 * n)), (), [split(n), HYPOTHESIS]
    ),
    "a geometric sum": pair(
        at_once, *(Eq(Sum(i, 0, n, z**i), (1 - z**n) / (1 - z)) for z in (gamma, p)), [n >= 0], lemmas.geometric_sum
    ),
    "RetNet": pair(
        by_induction,
        *(Eq(retention[n], Sum(m, 0, n, gamma ** (z - m) * x[m])) for z in (n - 1, n)),
        retention,
        [retention, HYPOTHESIS, split(n)],
    ),
    "GLA": pair(
        by_induction,
        *(Eq(gated[n], Sum(m, 0, n, Prod(i, z, n, a[i]) * x[m])) for z in (m + 1, m)),
        gated,
        [gated, HYPOTHESIS, split(n), split(n)],
    ),
    "minGRU": pair(
        by_induction, *(Abs(gru[n]) <= z for z in (u, u / 2)), gru, [gru], [ForAll(i, 0, n, Abs(x[i]) <= u)]
    ),
    "vanishing gradients": pair(
        by_induction,
        *(Eq(diff(rnn[n], c), Prod(i, 0, n, p * (1 - rnn[z] ** 2))) for z in (i + 1, i)),
        D,
        [*D, HYPOTHESIS, split(n), rnn],
    ),
    "two passes back": pair(
        by_induction, *(fibonacci[n] <= z**n for z in (2, Fraction(5, 4))), fibonacci, [fibonacci], strong=True
    ),
    "every pass back": pair(by_induction, totals[n] > 0, totals[n] < 2, totals, [totals], strong=True),
}


@pytest.mark.parametrize("name", PAIRS)
def test_the_true_one_is_proved(name):
    result = PAIRS[name][0].check()
    assert result["assumes"] == result["warnings"] == []


@pytest.mark.parametrize("name", PAIRS)
def test_the_false_one_is_refused_with_the_second_check_off(name, monkeypatch):
    false = PAIRS[name][1]
    assert try_out(false.given, false.statement, per_scale=40, shrink=False).counterexample
    for module in ("checker", "declarations"):
        monkeypatch.setattr(f"paper2kernel.proof.{module}.try_out", lambda *_, **__: Trial(1, None))
    with pytest.raises(ProofError):
        false.check()


STUCK = {
    "Not put in: r.": at_once(Eq(length**2, squares)),
    r"Name R\[n\] itself": at_once(Abs(rnn[n]) < 1, [n >= 1], rnn),
    "Name it twice": by_induction(PAIRS["GLA"][0].statement, gated, [gated, HYPOTHESIS, split(n)]),
    r"write Prod\(i, 0, n, u\)": at_once(u**n >= 0, [n >= 0]),
    "an induction, or one of": at_once(Eq(Sum(i, 0, n, 2 * i), n * (n - 1)), [n >= 0]),
    r"left side becomes: r\n": at_once(Eq(diff(c * length, c), 0), [], D),  # and not 1 * r + c * 0
}


@pytest.mark.parametrize("advice", STUCK)
def test_a_step_that_is_stuck_says_what_to_try(advice):
    with pytest.raises(ProofError, match=advice):
        STUCK[advice].check()
