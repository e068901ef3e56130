"""Real expressions in a canonical form, so that equality for all inputs is (nearly always) equality of dictionaries.

A `Number` is a sum of rational multiples of monomials, and a monomial is a product of powers of atoms:

    an unknown       x[0, 1]
    exp(monomial)    with any rational power, so exp(2x - y) is exp(x)² exp(y)⁻¹
    a sum            a denominator, scaled so that its leading term is 1
    log, sqrt, max, a choice by a comparison, or any other function, of Numbers

Every rewrite here is an identity over the reals wherever the original is defined. So equal forms are equal functions.
The converse can fail: different forms are only "not shown equal".
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any

Rational = int | Fraction
Monomial = frozenset[tuple["Atom", Rational]]

_serials = itertools.count()
_EXPANSION_LIMIT = 50_000


class Atom:
    """A factor that the form does not look into. Make one with `atom`, so that equal atoms are one object."""

    __slots__ = ("argument", "kind", "positive", "serial")

    def __init__(self, kind: str, argument: Any, positive: bool) -> None:
        self.kind, self.argument, self.positive, self.serial = kind, argument, positive, next(_serials)


class Number:
    """A real expression. It is never changed once made."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: dict[Monomial, Rational]) -> None:
        self.terms = terms
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Number) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __add__(self, other: "Number") -> "Number":
        return total([self, other]) if self.terms and other.terms else self if self.terms else other

    def __neg__(self) -> "Number":
        return Number({monomial: -c for monomial, c in self.terms.items()})

    def __sub__(self, other: "Number") -> "Number":
        return self + -other

    def __mul__(self, other: "Number") -> "Number":
        if not (self.terms and other.terms):
            return ZERO
        for a, b in ((self, other), (other, self)):  # ℓ · (u / ℓ) must cancel before it is multiplied out
            if len(a.terms) > 1 and (divisors := _divisors(next(iter(b.terms)))):
                lead, rest = _factored(a)
                if rest in divisors:
                    return _expanded(_expanded(lead, power(rest)), b)
        return _expanded(self, other)

    @property
    def constant(self) -> Rational | None:
        """The value, if no atom is involved."""
        return self.terms.get(_UNIT) if len(self.terms) == 1 else None if self.terms else 0

    @property
    def sign(self) -> int | None:
        """-1, 0 or 1 if the form shows the sign for all inputs."""
        signs = {1 if c > 0 else -1 for c in self.terms.values()}
        if len(signs) > 1 or not all(factor.positive for monomial in self.terms for factor, _ in monomial):
            return None
        return signs.pop() if signs else 0


_UNIT: Monomial = frozenset()
ZERO, ONE = Number({}), Number({_UNIT: 1})


@cache
def atom(kind: str, argument: Hashable, positive: bool = False) -> Atom:
    """The one atom of this kind and argument."""
    return Atom(kind, argument, positive)


def power(base: Atom, exponent: Rational = 1) -> Number:
    """An atom to a power other than 0."""
    return Number({_shared(frozenset([(base, exponent)])): 1})


def rational(value: Rational | float) -> Number:
    """A constant. A float stands for exactly its own value."""
    return Number({_UNIT: _plain(Fraction(value))}) if value else ZERO


def total(numbers: Iterable[Number]) -> Number:
    """The sum."""
    return _collected(term for number in numbers for term in number.terms.items())


def inverse(x: Number) -> Number:
    """1 / x, for x other than ZERO."""
    if len(x.terms) > 1:
        lead, rest = _factored(x)
        return _expanded(inverse(lead), power(rest, -1))
    ((monomial, c),) = x.terms.items()
    return Number({_shared(frozenset((factor, -n) for factor, n in monomial)): _plain(1 / Fraction(c))})


def exp(x: Number) -> Number:
    """e^x. It undoes each logarithm that x holds a whole multiple of."""
    factors, undone = [], ONE
    for monomial, c in x.terms.items():
        match tuple(monomial):
            case ((Atom(kind="log", argument=argument), 1),) if isinstance(c, int) and abs(c) <= 8:
                for _ in range(abs(c)):
                    undone *= argument if c > 0 else inverse(argument)
            case _:
                factors.append((atom("exp", monomial, True), c))
    return _expanded(Number({_shared(frozenset(factors)): 1}), undone)


def log(x: Number) -> Number:
    """The natural logarithm of a positive x. A leading exponential comes out: log(eᵃ + eᵇ) = a + log(1 + eᵇ⁻ᵃ)."""
    kinds = ("exp", "sum") if len(x.terms) == 1 else ("exp",)
    outside = frozenset((factor, n) for factor, n in leading(x) if factor.kind in kinds and factor.positive)
    rest = _expanded(x, inverse(Number({outside: 1})))
    parts = [Number({f.argument: n}) if f.kind == "exp" else rational(n) * log(f.argument) for f, n in outside]
    return total(parts if rest == ONE else [*parts, power(atom("log", rest))])


def maximum(numbers: Iterable[Number]) -> Number:
    """The largest. It stays an atom, so what is shown about it holds whichever number it turns out to be."""
    pool = frozenset().union(*map(candidates, numbers))
    constants = [x.constant for x in pool if x.constant is not None]
    if len(constants) > 1:
        pool = frozenset(x for x in pool if x.constant in (None, max(constants)))
    return next(iter(pool)) if len(pool) == 1 else power(atom("max", pool))


@cache
def candidates(x: Number) -> frozenset[Number]:
    """Numbers that x is the maximum of: c · max(a, b) with c > 0 gives c · a and c · b. Anything else gives itself."""
    if len(x.terms) == 1:
        ((monomial, c),) = x.terms.items()
        for factor, n in monomial:
            if factor.kind == "max" and n == 1 and (rest := Number({monomial - {(factor, n)}: c})).sign == 1:
                return factor.argument if rest == ONE else frozenset(rest * leaf for leaf in factor.argument)
    return frozenset([x])


def applied(name: str, x: Number) -> Number:
    """A function of which little is known but that equal arguments give equal results."""
    if not x.terms:  # as in a tile's padding
        return ONE if name == "cos" else ZERO
    return power(atom(name, x, name == "sqrt" and x.sign == 1))


def parts(base: Atom) -> list[Number]:
    """The numbers that an atom is a function of."""
    match base.kind:
        case "unknown":
            return []
        case "exp":
            return [Number({base.argument: 1})]
        case "max":
            return list(base.argument)
        case "where":
            return [base.argument[0].number, *base.argument[1:]]
    return [base.argument]


def order(x: Number) -> float:
    """A key that sorts numbers in the same way each time."""
    return sum(math.cos(_weight(monomial)) * c for monomial, c in x.terms.items())


def is_zero(x: Number) -> bool:
    """Whether x is shown to be 0, if need be by clearing denominators and squaring roots, outermost first."""
    opened: set[Atom] = set()
    while x.terms:
        closed = {factor for monomial in x.terms for factor, _ in monomial if factor.kind in ("sum", "sqrt")} - opened
        if not closed:
            return False
        outer = max(closed, key=lambda factor: factor.serial)
        opened.add(outer)
        degree = 2 if outer.kind == "sqrt" else 1  # outer ** degree is its argument
        groups: defaultdict[int, dict[Monomial, Rational]] = defaultdict(dict)
        for monomial, c in x.terms.items():
            whole = int(dict(monomial).get(outer, 0) // degree)
            groups[whole][_times(monomial, frozenset([(outer, -whole * degree)]))] = c
        x = ZERO
        for whole in range(max(groups), min(groups) - 1, -1):  # Horner's rule
            if len(x.terms) * len(outer.argument.terms) > _EXPANSION_LIMIT:
                return False
            x = _expanded(x, outer.argument) + Number(groups[whole])
    return True


def forget() -> None:
    """Free the tables behind the Numbers made so far. Those Numbers must not be used again."""
    for table in (atom, candidates, _shared, _times, _divisors, _factored, _weight):
        table.cache_clear()


def _plain(c: Rational) -> Rational:
    return c.numerator if c.denominator == 1 else c  # ints are much faster than Fractions


def _collected(terms: Iterable[tuple[Monomial, Rational]]) -> Number:
    sums: dict[Monomial, Rational] = {}
    for key, c in terms:
        sums[key] = sums[key] + c if key in sums else c
    return Number({key: c if type(c) is int else _plain(c) for key, c in sums.items() if c})


def _expanded(a: Number, b: Number) -> Number:
    return _collected((_times(m, n), c * d) for m, c in a.terms.items() for n, d in b.terms.items())


@cache
def _shared(monomial: Monomial) -> Monomial:
    return monomial  # one object for equal monomials, which dictionaries then compare by identity


@cache
def _times(a: Monomial, b: Monomial) -> Monomial:
    powers = dict(a)
    for factor, n in b:
        if together := powers.pop(factor, 0) + n:
            powers[factor] = together if type(together) is int else _plain(together)
    return _shared(frozenset(powers.items()))


@cache
def _divisors(monomial: Monomial) -> frozenset[Atom]:
    return frozenset(factor for factor, n in monomial if factor.kind == "sum" and n < 0)


@cache
def _weight(monomial: Monomial) -> float:
    """A choice is light, so that a sum is not divided by it: in some case it may be 0."""
    return sum((math.sin(f.serial**2) - 100 * (f.kind in ("where", "max"))) * n for f, n in monomial)


def leading(x: Number) -> Monomial:
    """Weights add when monomials multiply, so x and any monomial multiple of x lead with corresponding terms."""
    return max(x.terms, key=_weight)


@cache
def _factored(x: Number) -> tuple[Number, Atom]:
    """A sum as its leading term times an atom."""
    monomial = leading(x)
    lead = Number({monomial: x.terms[monomial]})
    rest = _expanded(x, inverse(lead))
    return lead, atom("sum", rest, rest.sign == 1)
