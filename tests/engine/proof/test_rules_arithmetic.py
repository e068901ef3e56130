"""The rule `arithmetic`, and the signs that it is told, on enumerated small terms."""

from itertools import product

from paper2kernel.proof import (
    Abs,
    BigMax,
    ForAll,
    Max,
    Prod,
    Sum,
    cos,
    exp,
    log,
    sin,
    sqrt,
    where,
)
from paper2kernel.proof.core import rules
from paper2kernel.proof.core.functions import PRIMITIVES
from paper2kernel.proof.core.signs import Sign, sign
from paper2kernel.proof.core.terms import apply, lift
from paper2kernel.workspace.tests.engine.proof.enumeration import (
    CONTEXTS,
    GENERIC,
    RANGES,
    A,
    N,
    b,
    combined,
    falling,
    i,
    k,
    m,
    n,
    share,
    share_of_one,
    truth,
    verdicts,
    weight,
    x,
    y,
)

NUMBERS = [
    *(
        lift(0),
        lift(1),
        y,
        n,
        k,
        N,
        n // 2,
        k // n,
        k % N,
        b[k],
        b[n],
        b[k + 1],
        A[k],
        x[k],
        x[0],
        x[n],
        -x[k],
        x[k] * x[k],
    ),
    *(
        exp(x[k]),
        exp(x[n]),
        exp(y - y),
        log(y),
        log(n),
        1 / y,
        y / y,
        Max(x[k], 0),
        where(k < n, x[k], 1),
        m[n],
        share[k],
    ),
    *(Sum(i, low, high, body) for low, high in RANGES[:3] for body in (exp(x[i]), A[i], x[i], lift(1), 1 / n)),
    BigMax(i, k, n, x[i]),
]


def test_arithmetic(sweep):
    contexts = [*CONTEXTS, (ForAll(i, 0, n, x[i] > 0),), (y > 0,), (x[k] <= x[n],)]
    goals = [goal for goal in combined(NUMBERS, NUMBERS, ("eq", "le", "lt")) if truth(GENERIC, goal)]
    sweep(rules.arithmetic, product(contexts, goals), 1000)


def test_arithmetic_against_zero(sweep):
    goals = combined([lift(0)], NUMBERS, ("le", "lt"))
    sweep(rules.arithmetic, product([*CONTEXTS, (ForAll(i, 0, n, x[i] > 0),)], goals), 600)


def test_signs():
    terms = NUMBERS + combined(NUMBERS, NUMBERS, ("add", "sub", "mul", "div", "max"))[::7]
    signed = [term for term in terms if sign(term)]
    assert len(signed) > 100
    for term in signed:
        assert False not in verdicts(term > 0 if sign(term) == Sign.POSITIVE else term >= 0), term


WIDER = [lift(0), lift(1), lift(-1), y, y + 1, y - 1, y * y, y * x[k], Abs(y), Max(y, -x[k]), exp(y), log(y), sqrt(y)]
WIDER += [
    sqrt(y * y),
    sqrt(y) * sqrt(y),
    sin(y),
    cos(y),
    sin(y) * sin(y),
    sin(y) * sin(y) + cos(y) * cos(y),
    1 - cos(y),
]
WIDER += [share_of_one, falling[k], -falling[k], weight[k], weight[k] / 2, sqrt(share_of_one), exp(falling[k])]
WIDER += [Prod(i, *span, body) for span in RANGES[:2] for body in (x[i], weight[i], share_of_one, falling[i])]


def test_arithmetic_on_functions_products_and_intervals(sweep):
    goals = [goal for goal in combined(WIDER, WIDER, ("eq", "le", "lt")) if truth(GENERIC, goal)]
    sweep(rules.arithmetic, product([()], [goal for goal in goals if set(goal.args) & set(WIDER[:6])]), 400)
    sweep(rules.arithmetic, product([(y > 0,), (n <= 0,)], goals), 150)


def test_each_function_against_bounds_and_the_edge_of_its_domain(sweep):
    """No sample is taken, so that a slip in one row of the table cannot be missed."""
    values = [apply(name, y) for name in PRIMITIVES]
    goals = combined(values, [lift(-1), lift(0), lift(1), y], ("le", "lt")) + [u * u >= 1 for u in values]
    goals += combined([lift(-1), lift(0), lift(1), y], values, ("le", "lt")) + [u <= u for u in values]
    sweep(rules.arithmetic, product([(), (y >= -1,), (y >= 0,)], goals), 270)


def test_the_signs_of_functions_products_and_intervals():
    signed = [term for term in (*WIDER, where(k < n, y, y), where(k < n, y * y, exp(y))) if sign(term)]
    assert len(signed) > 12
    for term in signed:
        assert False not in verdicts(term > 0 if sign(term) == Sign.POSITIVE else term >= 0), term


def test_arithmetic_on_a_high_degree(sweep):
    """There, products and quotients are first tried as unknowns."""
    parts = [y, -y, y + 1, x[k], exp(y), lift(2), lift(-2), n, y / 2, 2 / y]
    terms = combined(parts, parts, ("mul", "div"))
    goals = combined([lift(0)], terms, ("le", "lt")) + combined(terms, [lift(0)], ("le",))
    contexts = [(x[0] ** 40 >= 0, *known) for known in ((), (y > 0,), (y >= 0, x[k] < 0))]
    sweep(rules.arithmetic, product(contexts, goals), 150)
