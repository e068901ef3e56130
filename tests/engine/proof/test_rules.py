"""Every rule, on enumerated small terms: whatever it accepts must hold at the edge sizes, by the evaluator.

Random rewriting misses holes at empty ranges; enumeration finds them. By default each test takes a seeded sample of its
cases, and under `--hypothesis-profile=deep` a sample 25 times as large.
"""

from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from itertools import combinations, product
from random import Random

import pytest

from paper2kernel.proof import (
    Abs,
    Array,
    BigMax,
    Edges,
    Eq,
    Evaluator,
    ForAll,
    Max,
    Prod,
    ProofError,
    Real,
    Size,
    Sum,
    Undefined,
    cos,
    define,
    delta,
    diff,
    exp,
    indices,
    inf,
    log,
    loop,
    sin,
    sqrt,
    where,
    within,
)
from paper2kernel.proof.core import rules
from paper2kernel.proof.core.definitions import check_defined
from paper2kernel.proof.core.signs import Sign, sign
from paper2kernel.proof.core.terms import Interval, apply, assign, bind, lift
from paper2kernel.proof.domains import samples
from paper2kernel.proof.justification import discharged, follows, justify

i, j, k, n, a = indices("i j k n a")
N, y, x, h, A, b = Size("N"), Real("y"), Array("x"), Array("h", 2), Array("A", domain="bit"), Edges("b")
m = loop("m", j, start=-inf, step=lambda m: Max(m[j], x[j]))
d = loop("d", j, start=0, step=lambda d: d[j] * exp(m[j] - m[j + 1]) + exp(x[j] - m[j + 1]))
lagging = loop("g", j, start=1, step=lambda g: g[j] + exp(m[j - 1]))
harmonic = loop("s", j, start=y, step=lambda s: s[j] + 1 / (j - 1))
latest = loop("l", j, start=0, step=lambda _: x[j])
swallowing = loop("w", j, start=0, step=lambda w: w[j] + exp(m[j] - log(y)))
share = define("p", j, exp(x[j]) / Sum(i, 0, N, A[i] * exp(x[i])))
solved = loop("u", j, start=y, step=lambda u: x[j] - Sum(i, 0, j + 1, h[j, i] * u[i]))
peeking = loop("v", j, start=1, step=lambda v: v[2 * j] + 1)  # from its second pass on, it contradicts itself
guarded = loop("z", j, start=1, step=lambda z: z[j] + where(j >= 1, z[j - 1], 0))
too_far = loop("o", j, start=1, step=lambda o: 1 + Sum(i, 0, j + 2, o[i]))
share_of_one, falling, weight = Real("p", "[0, 1]"), Array("q", domain="nonpositive"), Array("r", domain="(0, 2)")


class World(Evaluator):
    """Arrays without ends. Flavour 0 is generic, and the others have zeros, ties and negative numbers."""

    def __init__(self, n_value, k_value, flavour):
        super().__init__({n: n_value, k: k_value, N: max(n_value, 1)})
        self.flavour = flavour

    def read(self, symbol, position):
        if symbol in self.values:
            return self.values[symbol]
        if symbol == b:
            return position[0] + (position[0] // 2 if self.flavour else 0)
        random = Random(f"{symbol.name}{position}{self.flavour}{self.values[k.value]}")
        if isinstance(symbol.domain, Interval):  # the generic flavour stays clear of the ends
            inside = samples(symbol.domain)
            return random.choice(inside[:3]) if self.flavour else (random.choice(inside) * 996 + inside[-1]) / 997
        if symbol == A:
            return random.randint(0, 1) if self.flavour else 1
        return random.randint(-1, 1) if self.flavour else Fraction(random.randint(1, 9999), 5003)


class TotalWorld(World):
    """What has no value gets an arbitrary one. No rule may depend on which, or a later rule could exploit it."""

    def value(self, term, indices, bound):
        try:
            return super().value(term, indices, bound)
        except Undefined:
            return 7


GENERIC = World(5, 2, 0)
WORLDS = [World(*point) for point in product((-1, 0, 1, 2, 3), (-1, 0, 1, 3), (0, 1, 2))]
WORLDS += [TotalWorld(*point) for point in product((-1, 0, 1, 2), (-1, 0, 1), (1, 2))]


def value(world, term):
    """None where there is none."""
    with suppress(Undefined):
        result = world(term)
        return result if abs(result) < inf else None


def truth(world, claim):
    if claim.op not in ("eq", "le", "lt"):
        return value(world, claim)
    left, right = (value(world, side) for side in claim.args)
    if left is None or right is None:
        return None
    gap = 0 if abs(right - left) < 1e-25 * (1 + abs(left)) else right - left
    return {"eq": gap == 0, "le": gap >= 0, "lt": gap > 0}[claim.op]


@cache
def verdicts(claim):
    return [truth(world, claim) for world in WORLDS]


def check(sequent):
    """Where the hypotheses hold the claim is true, or has no value and could not be certified."""
    met = [all(row) for row in zip([True] * len(WORLDS), *map(verdicts, sequent.hypotheses), strict=True)]
    seen = {verdict for verdict, applies in zip(verdicts(sequent.claim), met, strict=True) if applies}
    assert False not in seen, f"accepted: {sequent.hypotheses} |- {sequent.claim}"
    if None in seen:
        with pytest.raises(ProofError):
            check_defined(sequent.hypotheses, sequent.claim)


@pytest.fixture
def sweep(request):
    factor = 25 if request.config.getoption("--hypothesis-profile") == "deep" else 1

    def run(rule, cases, count):
        cases, accepted = list(cases), 0
        for case in Random(0).sample(cases, min(count * factor, len(cases))):
            try:
                sequent = rule(*case)
            except ProofError:
                continue
            check(sequent)
            accepted += 1
        assert accepted >= 20, "too few cases were accepted for this to test the rule"

    return run


def combined(firsts, seconds, ops=("add", "mul", "div")):
    return [apply(op, first, second) for op in ops for first in firsts for second in seconds]


CONTEXTS = [(), (n >= 0,), (n >= 1,), (within(k, n),), (k <= n,)]
RANGES = [(0, n), (k, n), (0, k), (n, n + 1), (n, n), (b[k], b[n])]
CLOSED = [lift(1), n, exp(x[k]), Sum(j, 0, n, exp(x[j]))]
OPEN = [*CLOSED, exp(x[i]), x[i], delta(i, k), Sum(j, 0, n, h[i, j]), Sum(j, 0, i, x[j])]
BODIES = OPEN + combined(OPEN, OPEN)
SUMS = [Sum(i, low, high, body) for body in BODIES for low, high in RANGES]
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


def test_algebra_on_products(sweep):
    bodies = [lift(1), y, x[i], x[i] * y, y * x[i], x[i] * n / n, Prod(j, 0, i, x[j]), Sum(j, 0, i, x[j])]
    terms = [op(i, *span, body) for op in (Prod, Sum) for span in RANGES for body in bodies]
    terms += [lift(0), lift(1), y, x[n], y * x[n], *(y * u for u in terms)]
    sweep(rules.algebra, ((context, *pair) for pair in lookalikes(terms) for context in CONTEXTS[:3]), 200)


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
WIDER += [diff(solved[n], x[k]), diff(solved[k], x[k]), diff(solved[n], x[n]), diff(solved[n], y)]


def test_arithmetic_on_functions_products_and_intervals(sweep):
    numbers = WIDER[:-4]
    goals = [goal for goal in combined(numbers, numbers, ("eq", "le", "lt")) if truth(GENERIC, goal)]
    sweep(rules.arithmetic, product([()], [goal for goal in goals if set(goal.args) & set(numbers[:6])]), 400)
    sweep(rules.arithmetic, product([(y > 0,), (n <= 0,)], goals), 150)


def test_the_signs_of_functions_products_and_intervals():
    signed = [term for term in WIDER if sign(term)]
    assert len(signed) > 12
    for term in signed:
        assert False not in verdicts(term > 0 if sign(term) == Sign.POSITIVE else term >= 0), term


def test_the_derivative_of_an_entry_depends_on_each_index():
    known = (n >= 0, k >= 0)
    for first, second in product(WIDER[-4:], repeat=2):
        for rule in (partial(rules.algebra, known, first, second), partial(rules.arithmetic, known, Eq(first, second))):
            with suppress(ProofError):
                rule()
                assert first == second
    assert rules.algebra(known, diff(solved[n + k], x[k]), diff(solved[k + n], x[k]))


def test_a_loop_is_unfolded_only_where_it_looks_back(sweep):
    entries = [f[at] for f in (solved, peeking, guarded, too_far) for at in (0, 1, 2, 3, n, n + 1)]
    sweep(rules.unfold, product(CONTEXTS[:3], entries), 72)
    for entry, context in product((peeking[2], peeking[n + 1], too_far[1], too_far[n + 1]), CONTEXTS[:3]):
        with pytest.raises(ProofError):  # the evaluator gives these no value, so the sweep cannot call them false
            rules.unfold(context, entry)


def test_unfold(sweep):
    defined = (m, d, lagging, harmonic, latest, swallowing, share)
    entries = [f[at] for f in defined for at in (0, 1, 2, 3, n, n + 1, n - 1, k, b[n])]
    sweep(rules.unfold, product([*CONTEXTS, (n >= 2,), (n >= 3,), (Sum(i, 0, N, A[i] * exp(x[i])) > 0,)], entries), 400)


class StrictWorld(World):
    """Minus infinity is allowed as a start, and as no pass."""

    def compute(self, symbol, position):
        result = super().compute(symbol, position)
        if symbol.is_loop and position[0] > 0 and not abs(result) < inf:
            raise Undefined("a pass is not a number")
        return result


def small_loops():
    """Steps that divide, take logs, read other loops and other rows, and swallow operands in each way that there is."""
    renamed = define("M", j, m[j])
    reads = [x[j], y, 1 / y, 1 / (j - 1), 1 / (j + 1), 1 / (k - j), 1 / i, log(x[j]), BigMax(a, 0, j, x[a])]
    reads += [m[j], m[j + 1], m[j - 1], m[i], m[0], renamed[j], d[j], lagging[j], harmonic[j + 1], swallowing[j]]
    reads += [where(j >= 1, m[j], 0), where(j >= 1, m[j - 1], 0), Sum(a, 0, j, m[a + 1]), Sum(a, 0, j, 1 / a)]
    steps = [
        lambda f, u: f[j, i] + u,
        lambda f, u: f[j, i - 1] + u,
        lambda f, u: Sum(a, 0, 2, f[j, a]) + u,
        lambda f, u: Sum(a, 0, j, f[a, i]) + u,
        lambda f, u: f[j - 1, i] + u,
        lambda f, u: Max(f[j, i], u),
        lambda f, u: exp(f[j, i] - u),
        lambda f, u: exp(m[j] - u),
        lambda f, u: exp(m[j] * exp(u)),
        lambda f, u: where(j < 1, exp(m[j] - u), 1 / f[j, i]),
    ]
    for start, step, read in product((0, -inf, 1 / i, m[i]), steps, reads):
        yield partial(loop, "f", (j, i), start=start, step=partial(step, u=assign(read, [k.value], [N])))


def test_a_loop_that_is_certified_has_a_value_in_every_pass(request):
    contexts = [(n >= 0,), (n >= 1,), (n >= 1, k >= 1, y > 0), (n >= 1, n <= 1, k >= 1, ForAll(a, 0, n, x[a] > 0))]
    worlds = [StrictWorld(*point) for point in product((0, 1, 2, 3), (-1, 0, 1, 2), (0, 1, 2))]
    cases, accepted = list(product(small_loops(), contexts)), 0
    deep = request.config.getoption("--hypothesis-profile") == "deep"
    for make, context in cases if deep else Random(0).sample(cases, 350):
        entry = make()[n, k]
        with suppress(ProofError):
            rules.certify(context, entry <= entry, rules.arithmetic(context, entry <= entry))
            accepted += 1
            for world in worlds:
                assert not all(map(world, context)) or value(world, entry) is not None, (context, entry.value)
    assert accepted >= 40


def test_arithmetic_on_a_high_degree(sweep):
    """There, products and quotients are first tried as unknowns."""
    parts = [y, -y, y + 1, x[k], exp(y), lift(2), lift(-2), n, y / 2, 2 / y]
    terms = combined(parts, parts, ("mul", "div"))
    goals = combined([lift(0)], terms, ("le", "lt")) + combined(terms, [lift(0)], ("le",))
    contexts = [(x[0] ** 40 >= 0, *known) for known in ((), (y > 0,), (y >= 0, x[k] < 0))]
    sweep(rules.arithmetic, product(contexts, goals), 150)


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


def test_strong_induction(sweep):
    def induction(claim, start, low, beyond):
        earlier = bind("forall", n, low, n + beyond, claim)
        base = rules.arithmetic((), assign(claim, [n.value], [lift(start)]))
        known = (n >= start, earlier)
        uses = [rules.specialize(rules.arithmetic(known, earlier), at) for at in (n - 1, n, n + 1)]
        facts = [
            rules.cases(
                inside,
                follows(~inside | use.claim, discharged(use, (*known, inside))),
                rules.arithmetic((~inside,), ~inside | use.claim),
            )
            for use in uses
            for inside in [use.hypotheses[-2] & use.hypotheses[-1]]
        ]
        step = follows(assign(claim, [n.value], [n + 1]), *facts, context=known)
        return rules.induction(claim, n, lift(start), base, step)

    claims = [n >= 0, n >= 1, n <= 1, n <= 2, ~Eq(n, 1), ~Eq(n, 2), n * n >= n, b[n] >= n, b[n] >= 0, 2 * n >= n]
    spans = [(start, start + below, beyond) for start in range(4) for below, beyond in ((0, 1), (-1, 1), (0, 2))]
    sweep(induction, ((claim, *span) for claim in claims for span in spans), 120)


def test_instantiate_in_an_interval(sweep):
    facts = [share_of_one <= 1, share_of_one >= 0, falling[k] <= 0, weight[k] > 0, weight[k] < 2]
    values = [y, x[j], lift(0), lift(1), lift(2), -exp(x[j]), exp(falling[j]), share_of_one, weight[j], falling[j]]
    changes = [{share_of_one.value: ((), assign(u, [j.value], [k]))} for u in values]
    changes += [{f: ((j.value,), u)} for f in (falling, weight) for u in values]
    cases = product([rules.arithmetic((), fact) for fact in facts], changes)
    sweep(rules.instantiate, ((s, c) for s, c in cases if s.claim.symbols & c.keys()), 50)


def test_split(sweep):
    terms = [op(i, *span, body) for op in (Sum, Prod, BigMax) for span in RANGES for body in (x[i], lift(1), h[i, k])]
    sweep(rules.split, product(terms, [lift(0), lift(1), k, n, n - 1, b[k]]), 120)


@cache
def sequents():
    """A stock of premises."""
    goals = [k <= n, k >= 0, n >= 1, x[k] > 0, b[k] >= k, N >= 1, A[k] <= 1, Sum(i, 0, n, exp(x[i])) > 0]
    everywhere = [ForAll(i, 0, n, x[i] > 0), ForAll(i, k, n, i >= 0), ForAll(i, 0, k, x[i] > 0)]
    stock = [rules.algebra((), Sum(i, 0, N, y * x[i]), y * Sum(i, 0, N, x[i])), rules.unfold((n >= 1,), d[n + 1])]
    stock += [rules.differentiate((), diff(y * x[k], x[n])), rules.algebra((), Sum(i, 0, N, 1), N)]
    for context, goal in product(
        [*CONTEXTS, (~(n >= 1),), *((p,) for p in goals[:4] + everywhere)], goals + everywhere
    ):
        with suppress(ProofError):
            stock.append(rules.arithmetic(context, goal))
    return stock


def test_instantiate(sweep):
    changes = [{s.value: ((), lift(u))} for s in (k, n, N, y) for u in (0, k, n + 1, k - n, y, x[k], Fraction(1, 2))]
    changes += [{f: ((j.value,), u)} for f in (x, A, b) for u in (x[j], -x[j], h[k, j], j, b[j + 1], A[n], delta(j, k))]
    sweep(rules.instantiate, ((s, c) for s in sequents() for c in changes if s.claim.symbols & c.keys()), 700)


def test_cut_and_cases(sweep):
    pairs = list(product(sequents(), repeat=2))
    sweep(rules.cut, [(first, second) for first, second in pairs if first.hypotheses], 1500)
    sweep(rules.cases, [(c, *pair) for c in (n >= 1, k <= n) for pair in pairs if pair[0].claim == pair[1].claim], 1500)


def test_generalize_and_specialize(sweep):
    sweep(rules.specialize, product(sequents(), [lift(0), lift(1), k, n, n - 1, k + 1, k - 1, b[k]]), 600)

    def generalize(context, span, claim):
        goal = ForAll(k, *span, claim)
        return rules.generalize(rules.arithmetic((*context, *goal.covers(k)), claim), goal, k)

    claims = [k >= 0, k < n, x[k] > 0, b[k] < b[n], n >= 1, Eq(k, 0)]
    sweep(generalize, product([*CONTEXTS, (x[k] > 0,), (Eq(k, 0),)], RANGES, claims), 300)


def test_induction(sweep):
    def induction(context, claim, start, base_at, assumed):
        base = justify(context, assign(claim, [n.value], [lift(base_at)]), [], lambda: None)
        step = rules.arithmetic((*context, n >= assumed, claim), assign(claim, [n.value], [n + 1]))
        return rules.induction(claim, n, lift(start), base, step)

    claims = [n >= 1, n <= 1, n >= k, b[n] >= 1, n * n >= n, n * n > n, ~Eq(n, 1), Eq(n, 0)]
    sweep(induction, product([(), (k <= 0,), (n <= 0,), (n >= 2,)], claims, (0, 1, 2), (0, 1, 2), (0, 1, 2)), 900)


def test_rewrite(sweep):
    equations = [ForAll(i, 0, n, Eq(x[i], 0)), ForAll(i, k, n, Eq(x[i], 1)), Eq(x[k], 0), Eq(k, n), Eq(x[0], y)]
    terms = [
        op(i, *span, body) for op in (Sum, BigMax) for span in RANGES for body in (x[i], x[k], x[i + 1], x[0] * x[i])
    ]
    terms += [where(k < n, x[k], x[0])]
    derivatives = [diff(term, y) for term in (x[0], x[0] * y, x[k] * y, exp(x[0]))]

    def rewrite(context, equation, term):
        def propose(known, part):
            for replacement in (lift(0), lift(1), n, y):
                if part.op == "entry" and part != replacement:
                    with suppress(ProofError):
                        return rules.arithmetic(known, Eq(part, replacement))

        return rules.rewrite((*context, equation), term, propose)

    sweep(rewrite, product(CONTEXTS[:4:3], equations, terms), 60)
    sweep(rewrite, product(CONTEXTS[:2], equations, derivatives), 40)
