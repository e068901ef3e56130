"""The rules that cut a range or make a theorem from others, on enumerated small premises."""

from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import product

from paper2kernel.proof import (
    BigMax,
    Eq,
    ForAll,
    Prod,
    ProofError,
    Sum,
    delta,
    diff,
    exp,
    where,
)
from paper2kernel.proof.core import rules
from paper2kernel.proof.core.terms import assign, bind, lift
from paper2kernel.proof.justification import discharged, follows, justify
from paper2kernel.workspace.tests.engine.proof.enumeration import (
    CONTEXTS,
    RANGES,
    A,
    N,
    b,
    d,
    falling,
    h,
    i,
    j,
    k,
    n,
    share_of_one,
    weight,
    x,
    y,
)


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
