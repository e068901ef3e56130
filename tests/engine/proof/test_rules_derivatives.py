"""The rules about derivatives, on enumerated small terms."""

from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import combinations, product

import pytest

from paper2kernel.proof import (
    Abs,
    BigMax,
    Eq,
    ForAll,
    Max,
    Prod,
    ProofError,
    Sum,
    cos,
    define,
    delta,
    diff,
    exp,
    log,
    loop,
    sin,
    sqrt,
    where,
)
from paper2kernel.proof.core import rules
from paper2kernel.proof.core.functions import PRIMITIVES
from paper2kernel.proof.core.terms import apply, lift
from paper2kernel.workspace.tests.engine.proof.enumeration import (
    RANGES,
    WORLDS,
    A,
    N,
    World,
    combined,
    d,
    h,
    i,
    j,
    k,
    m,
    n,
    share,
    solved,
    value,
    x,
    y,
)

STEP = Fraction(1, 10**12)
SLOPES = [diff(solved[n], x[k]), diff(solved[k], x[k]), diff(solved[n], x[n]), diff(solved[n], y)]


def test_the_derivative_of_an_entry_depends_on_each_index():
    known = (n >= 0, k >= 0)
    for first, second in product(SLOPES, repeat=2):
        for rule in (partial(rules.algebra, known, first, second), partial(rules.arithmetic, known, Eq(first, second))):
            with suppress(ProofError):
                rule()
                assert first == second
    assert rules.algebra(known, diff(solved[n + k], x[k]), diff(solved[k + n], x[k]))


def test_differentiate(sweep):
    parts = [x[k], x[0], y, exp(x[k]), log(x[k]), Max(x[k], 0), where(k < n, x[k] * x[k], y), m[1], share[n]]
    parts += [Sum(i, 0, n, x[i] * x[i]), Sum(i, k, n, exp(x[i]) / n)]
    terms = parts + combined(parts, parts, ("sub", "mul", "div"))
    contexts = [(), (n >= 1, x[k] > 0, y > 0, x[0] > 0, Sum(i, 0, N, A[i] * exp(x[i])) > 0)]
    derivatives = [diff(term, varied) for term in terms for varied in (x[k], x[0], y, share[k])]
    sweep(rules.differentiate, product(contexts, derivatives), 200)


def test_differentiate_through_functions_kinks_and_loops(sweep):
    top, product_so_far = BigMax(i, 0, n, x[i]), loop("t", j, start=y, step=lambda t: t[j] * x[j] / (j - 1))
    terms = [f(u) for f in (sqrt, sin, cos, Abs) for u in (x[k], x[k] * x[k], x[k] * y)]
    terms += [Max(x[k], y), Max(x[k] * y, x[0]), top, *(Prod(i, *span, x[i] * y) for span in RANGES[:3])]
    terms += [f[at] for f in (solved, m, d, product_so_far) for at in (1, 2, n, n + 1)] + [solved[n] * exp(solved[1])]
    apart = (x[k] > 0, y > x[k], x[0] < x[1], x[k] * y > x[0])
    contexts = [(n >= 1,), (n >= 1, *apart[:2]), (n >= 1, n <= 1, *apart[2:]), (n >= 1, x[k] >= 0, x[0] <= x[1])]
    contexts += [(n >= 1, Eq(Sum(i, 0, n, delta(x[i], top)), 1))]
    cases = product(contexts, terms, (x[k], y))
    sweep(rules.differentiate, ((c, diff(u, by), u.op == "entry") for c, u, by in cases), 350)


def test_the_slope_of_each_function(sweep):
    derivatives = [diff(apply(name, u), y) for name in PRIMITIVES for u in (y, 3 * y, y * y + 1)]
    sweep(rules.differentiate, product([(), (y > 0,)], derivatives), 30)


def test_differentiate_through_a_condition(sweep):
    tests = [y > 0, y <= x[k], Eq(y, 0), ~(x[k] < 0), (y > 0) & (x[k] > 0), (y > 0) | (k < n), Abs(y) <= 1]
    tests += [where(y > 0, 2, 0) > 1, Max(y, x[k]) > 0, Max(where(y > 0, 2, 0), -1) > 1, ForAll(i, 0, n, x[i] > y)]
    terms = [where(test, *branches) for test in tests for branches in ((y, x[k]), (y * y, 1), (Abs(y), x[k] * y))]
    contexts = [(), (y > 0,), (y >= 0, x[k] >= 1), (~Eq(y, 0), ~Eq(x[k], 0)), (y < 1, y > -1), (y < 0, x[k] > 0)]
    sweep(with_no_kink, ((c, diff(u, by)) for c, u, by in product(contexts, terms, (y, x[k]))), 200)


def test_differentiate_at_a_tie(sweep):
    sides = [lift(0), x[k], x[0], -x[k], x[k] * x[k], x[k] + x[k] ** 3, y, x[k] * y]
    terms = [Max(*pair) for pair in combinations(sides, 2)] + [Sum(i, 0, n, Max(x[i], 0)), Abs(x[0]) * x[k]]
    contexts = [(), (x[k] > 0,), (k >= 1,), (Eq(x[k], 0),), (Eq(y, 0),)]
    sweep(with_no_kink, ((c, diff(u, x[k])) for c, u in product(contexts, terms)), 150)


def with_no_kink(context, derivative):
    """A central difference has a value at a kink and at a jump, so the two sides are compared too."""
    sequent = rules.differentiate(context, derivative)
    term, varied = derivative.args
    for world in WORLDS:
        if type(world) is World and all(value(world, p) for p in context):
            entry = (varied.value, tuple(map(world, varied.args)))
            left, here, right = (nudged(world, term, entry, step) for step in (-STEP, 0, STEP))
            assert abs((right - here) - (here - left)) < STEP * 1e-6, (context, derivative)
    return sequent


def nudged(world, term, entry, step):
    moved = World(world(n), world(k), world.flavour)
    moved.nudge = (entry, moved.arithmetic.number(step))
    return moved(term)


def test_no_derivative_is_given_through_a_pass_with_a_kink_or_a_pole():
    """A central difference has a value there, and the result only names the loop's derivative, so no sweep sees it."""
    steps = [lambda f: f[j] + Abs(y - j), lambda f: f[j] + sqrt(y * y), lambda f: f[j] + 1 / y, lambda f: Abs(f[j])]
    for step in steps:
        state = loop("f", j, start=y, step=step)
        with pytest.raises(ProofError):
            rules.differentiate((n >= 0,), diff(exp(state[n]), y))
    assert rules.differentiate((n >= 0, y < 0), diff(exp(loop("f", j, start=y, step=steps[0])[n]), y))


def test_differentiate_both(sweep):
    renamed, sides = define("e", j, 2 * x[j]), [y, y * y, x[k], 2 * x[k], A[k], A[k] * A[k], lift(0), Abs(y), y * n]
    premises = [rules.unfold((), renamed[k]), rules.unfold((n >= 0,), solved[n + 1])]
    for context, pair in product([(), (Eq(y, 0),), (Eq(x[k], y),), (y >= 0,), (Eq(n, 1),)], combinations(sides, 2)):
        with suppress(ProofError):
            premises.append(rules.arithmetic(context, Eq(*pair)))
    sweep(rules.differentiate_both, product(premises, (y, x[k], x[0], renamed[k], h[k, 0])), 200)
    with pytest.raises(ProofError):  # the evaluator would not nudge a bit as a real
        rules.differentiate_both(rules.arithmetic((), Eq(A[k] * A[k], A[k])), A[k])
