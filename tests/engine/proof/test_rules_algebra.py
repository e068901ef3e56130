"""The rule `algebra`, on enumerated small terms."""

from collections import defaultdict
from fractions import Fraction
from itertools import product

from paper2kernel.proof import (
    Abs,
    Eq,
    Max,
    Prod,
    Sum,
    cos,
    delta,
    exp,
    log,
    sin,
    sqrt,
    where,
)
from paper2kernel.proof.core import rules
from paper2kernel.proof.core.terms import lift
from paper2kernel.workspace.tests.engine.proof.enumeration import (
    CONTEXTS,
    GENERIC,
    RANGES,
    N,
    combined,
    h,
    i,
    j,
    k,
    n,
    value,
    x,
    y,
)

CLOSED = [lift(1), n, exp(x[k]), Sum(j, 0, n, exp(x[j]))]
OPEN = [*CLOSED, exp(x[i]), x[i], delta(i, k), Sum(j, 0, n, h[i, j]), Sum(j, 0, i, x[j])]
BODIES = OPEN + combined(OPEN, OPEN)
SUMS = [Sum(i, low, high, body) for body in BODIES for low, high in RANGES]


def lookalikes(terms):
    """Pairs that are equal at one generic point, which is where a careless rule would go wrong."""
    groups = defaultdict(list)
    for term in terms:
        if (number := value(GENERIC, term)) is not None:
            groups[f"{float(number):.12g}"].append(term)
    return [(first, second) for group in groups.values() for first in group[:2] for second in group[2:] or group[1:]]


def test_algebra_on_sums(sweep):
    terms = CLOSED + combined(CLOSED, CLOSED) + SUMS + combined(SUMS[:42], CLOSED)
    sweep(rules.algebra, ((context, *pair) for pair in lookalikes(terms) for context in CONTEXTS), 800)


def test_algebra_on_a_range_that_may_be_empty(sweep):
    terms = [*CLOSED, *(Sum(i, 0, n, body) for body in combined(OPEN, CLOSED, ["div"]))]
    sweep(rules.algebra, ((context, *pair) for pair in lookalikes(terms) for context in CONTEXTS), 200)


def test_algebra_on_nested_sums(sweep):
    bodies = [h[i, j], h[j, i], h[i, i], x[i] * x[j], delta(i, j) * h[i, j], delta(j, k) * h[i, j], h[i, j] * h[j, i]]
    outer, inner = [(0, n), (0, N), (k, n)], [(0, n), (0, N), (0, k), (0, i), (i, n)]
    terms = [Sum(i, *first, Sum(j, *second, body)) for body, first, second in product(bodies, outer, inner)]
    terms += [Sum(j, *second, Sum(i, *first, body)) for body, first, second in product(bodies, outer, inner[:3])]
    terms += [Sum(i, *first, body) for body in (h[i, i], h[i, k]) for first in outer]
    sweep(rules.algebra, ((context, *pair) for pair in lookalikes(terms) for context in CONTEXTS), 300)


def test_algebra_on_exp_log_and_conditions(sweep):
    parts = [y, x[k], -y, exp(y), lift(2), n, where(k < n, y, 0), where(~(k < n) | Eq(k, 2), y, x[k]), Max(y, x[k])]
    pairs = combined(parts, parts, ("add", "sub", "mul", "div"))
    terms = parts + pairs + [f(u) for u in parts + pairs for f in (exp, log, lambda u: exp(log(u)))]
    terms += combined([*map(log, parts), *map(exp, parts)], [*map(log, parts), *map(exp, parts)], ("add", "mul"))
    sweep(rules.algebra, ((context, *pair) for pair in lookalikes(terms) for context in [(), (y > 0,)]), 500)


def test_algebra_on_roots_and_waves(sweep):
    angles = [y, -y, 2 * y, y / 2, y + x[k], y - x[k], n * y, 9 * y, y - y]
    waves = [f(u) for u in angles for f in (sin, cos)]
    terms = [*waves, *(-u for u in waves), lift(0), lift(1), *combined(waves[:8], waves[:8], ["mul"])]
    terms += combined(
        [u * v for u in waves[:2] for v in (*waves[:2], sin(x[k]), cos(x[k]), 2 * cos(y))],
        [u * v for u in waves[:2] for v in (*waves[:2], sin(x[k]), cos(x[k]))],
        ("add", "sub"),
    )
    sweep(rules.algebra, (((), *pair) for pair in lookalikes(terms)), 120)

    roots = [y, x[k], Abs(y), sqrt(y), sqrt(y * y), sqrt(x[k]), sqrt(y * x[k]), exp(log(y) / 2), exp(log(y) / 3), y**n]
    terms = roots + combined(roots, roots, ("mul", "div")) + [u**3 for u in roots]
    terms += [Sum(i, 0, n, body) for body in (x[i], sqrt(x[i]) ** 2, sqrt(x[i] ** 2), x[i] * sqrt(y) ** 2 / y)]
    sweep(rules.algebra, ((context, *pair) for pair in lookalikes(terms) for context in [(), (y > 0,), (y >= 0,)]), 200)


def test_algebra_tells_near_misses_apart(sweep):
    """A wrong sign in a law equates terms that are equal nowhere, so no lookalike would show it."""
    s, c, empty = sin(y), cos(y), Prod(i, n, n, x[i])
    terms = [s, -s, sin(-y), c, -c, cos(-y), s * s, 1 - c * c, 1 + c * c, c * c - 1, cos(2 * y), 2 * c * c - 1]
    terms += [lift(0), lift(1), empty, Sum(i, n, n, x[i]), y, -y, sqrt(y) ** 2, sqrt(y * y)]
    sweep(rules.algebra, (((y > 0,), *pair) for pair in product(terms, repeat=2)), 400)


def test_algebra_tells_powers_apart(sweep):
    terms = [exp(log(y) * half / 2) for half in range(-3, 4)] + [y ** Fraction(half, 2) for half in range(-3, 4)]
    sweep(rules.algebra, (((y > 0,), *pair) for pair in product(terms, repeat=2)), 196)


def test_algebra_on_products(sweep):
    bodies = [lift(1), y, x[i], x[i] * y, y * x[i], x[i] * n / n, Prod(j, 0, i, x[j]), Sum(j, 0, i, x[j])]
    terms = [op(i, *span, body) for op in (Prod, Sum) for span in RANGES for body in bodies]
    terms += [lift(0), lift(1), y, x[n], y * x[n], *(y * u for u in terms)]
    sweep(rules.algebra, ((context, *pair) for pair in lookalikes(terms) for context in CONTEXTS[:3]), 200)
