"""Shows that an expression with maxima and choices in it is 0, by taking each outcome of each comparison in turn."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, reduce

from . import algebra
from .algebra import ONE, ZERO, Atom, Monomial, Number
from .conditions import SIGNS, TIE, Facts, Test, chosen

_BUDGET = 400_000  # terms rebuilt or multiplied out, for one expression: some seconds
_LOGARITHMS = 12
_CASE = 200  # what a case costs besides, in terms


class Stuck(Exception):
    """The budget is spent, or a form has lost its value, as x⁻¹ (1 + y/x)⁻¹ does at x = 0."""


def atoms(x: Number) -> list[Atom]:
    """All that x holds at any depth, each after those that it holds itself."""
    found: set[Atom] = set()
    waiting = [x]
    while waiting:
        new = {factor for monomial in waiting.pop().terms for factor, _ in monomial} - found
        found |= new
        waiting += [part for atom in new for part in algebra.parts(atom)]
    return sorted(found, key=lambda atom: atom.serial)


def open_test(x: Number) -> Test | None:
    """The test on which the innermost maximum or choice turns."""
    for atom in atoms(x):
        if atom.kind == "where":
            return atom.argument[0]
        if atom.kind == "max":
            a, b, *_ = sorted(atom.argument, key=algebra.order)
            return Test.of(a - b, SIGNS["ge"])
    return None


class Cases:
    """One attempt, with its budget.

    Args:
        excuses: Whether a tie, in which this number is 0, need not be shown.
    """

    def __init__(self, excuses: Callable[[Number], bool] = lambda _: False) -> None:
        self._excuses, self._left = excuses, _BUDGET
        self.has_excused = False

    def _spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise Stuck

    def is_zero(self, x: Number, facts: Facts) -> bool:
        """Whether x is shown to be 0 wherever the facts hold."""
        try:
            return self._is_zero(self.settled(x, facts), facts)
        except (Stuck, RecursionError):
            return False

    def _is_zero(self, x: Number, facts: Facts) -> bool:
        self._spend(_CASE)
        if algebra.is_zero(x):
            return True
        if (test := open_test(x)) is None:
            return self._is_zero_at_ties(x, facts)
        possible = facts.signs(test.number)
        outcomes = sorted(filter(None, (possible & test.signs, possible - test.signs)), key=TIE.__eq__)
        worlds = [facts.given(Test(test.number, signs)) for signs in outcomes]
        forms = [self.settled(x, world) for world in worlds]
        if len(worlds) > 1 and self._has_others(forms[0], forms[1]) and self._is_zero(forms[0], facts):
            forms = [form - forms[0] for form in forms]  # or a sum of n independent choices would take 2ⁿ cases
        return all(self._is_zero(self.settled(form, world), world) for form, world in zip(forms, worlds, strict=True))

    def _has_others(self, first: Number, second: Number) -> bool:
        """Whether two cases share terms that are still open."""
        return open_test(Number({m: c for m, c in first.terms.items() if second.terms.get(m) == c})) is not None

    def _is_zero_at_ties(self, x: Number, facts: Facts) -> bool:
        """Use each fact that a number is 0 to remove one atom; and as a last resort, write tanh with exponentials."""
        ties = [self.settled(fact.number, facts) for fact in facts if facts.signs(fact.number) == TIE]
        is_excused = any(tie.terms and open_test(tie) is None and self._excuses(tie) for tie in ties)
        try:
            while ties and not algebra.is_zero(x):
                if solution := next(_solutions(ties.pop()), None):
                    x, *ties = (self.settled(y, facts, dict([solution])) for y in (x, *ties))
            if algebra.is_zero(x) or _logarithms_cancel(x):
                return True
            if tanh := {atom: _tanh(atom.argument) for atom in atoms(x) if atom.kind == "tanh"}:
                return self._is_zero_at_ties(self.settled(x, facts, tanh), facts)
        except Stuck:
            self._spend(0)
        self.has_excused |= is_excused
        return is_excused

    def settled(self, x: Number, facts: Facts, values: dict[Atom, Number] | None = None) -> Number:
        """x with the maxima and choices that the facts settle taken out, and with these values for atoms."""

        @cache
        def number(x: Number) -> Number:
            self._spend(len(x.terms))
            forms = {m: monomial(m) for m in x.terms}
            if not any(forms.values()):
                return x
            return algebra.total(
                algebra.rational(c) * form if (form := forms[m]) else Number({m: c}) for m, c in x.terms.items()
            )

        @cache
        def monomial(m: Monomial) -> Number | None:
            """None if it stays as it is."""
            changed = [(factor, n, new) for factor, n in m if (new := atom(factor))]
            if not changed:
                return None
            factors = [Number({m - {(factor, n) for factor, n, _ in changed}: 1})]
            for factor, n, new in sorted(changed, key=lambda change: change[1]):
                if factor.kind == "exp":
                    factors.append(algebra.exp(algebra.rational(n) * new))
                elif n < 0 and not new.terms:
                    raise Stuck
                else:
                    factors += [new if n > 0 else algebra.inverse(new)] * abs(int(n))
            return reduce(self._product, factors)

        @cache
        def atom(old: Atom) -> Number | None:
            """Its new value, or for an exponential its new exponent; None if it stays as it is."""
            if values and old in values:
                return values[old]
            before = algebra.parts(old)
            parts = [number(part) for part in before] if old.kind != "where" else []
            if old.kind == "where":
                new = choice(*old.argument)
            elif old.kind == "max":
                new = algebra.maximum(self._unbeaten(parts, facts))
            elif parts == before:
                return None
            elif old.kind in ("exp", "sum"):
                return parts[0]
            elif old.kind == "log" and parts[0].sign in (0, -1):
                raise Stuck
            else:
                new = algebra.log(parts[0]) if old.kind == "log" else algebra.applied(old.kind, parts[0])
            return None if new == algebra.power(old) else new

        def choice(test: Test, yes: Number, no: Number) -> Number:
            signs = facts.signs(subject := number(test.number)) & facts.signs(test.number)
            if signs <= test.signs or not signs & test.signs:
                return number(yes if signs <= test.signs else no)
            return chosen(Test.of(subject, test.signs), number(yes), number(no))

        return number(x)

    def _product(self, a: Number, b: Number) -> Number:
        self._spend(len(a.terms) * len(b.terms))
        return a * b

    def _unbeaten(self, rivals: list[Number], facts: Facts) -> list[Number]:
        def is_at_most(a: Number, b: Number) -> bool:
            self._spend(10)
            test = Test.of(a - b, SIGNS["le"]) if a != b else Test(ZERO, TIE)
            return facts.signs(test.number) <= test.signs

        left = sorted(rivals, key=algebra.order)
        for rival in list(left):
            others = left[:]
            others.remove(rival)
            left = others if any(is_at_most(rival, other) for other in others) else left
        return left


def _solutions(zero: Number) -> Iterator[tuple[Atom, Number]]:
    """An atom that is a term by itself, and its value, given that the sum is 0."""
    for monomial, c in sorted(zero.terms.items(), key=lambda term: -max((f.serial for f, _ in term[0]), default=0)):
        match tuple(monomial):
            case ((atom, 1),) if atom.kind != "exp":
                rest = Number({m: d for m, d in zero.terms.items() if m != monomial})
                if atom not in atoms(rest):
                    yield atom, rest * algebra.rational(-1 / Fraction(c))


def _logarithms_cancel(x: Number) -> bool:
    """Whether x is a sum with logarithms among its terms, and some multiple of it has the exponential 1."""
    shares = [abs(Fraction(c)) for m, c in x.terms.items() if [(f.kind, n) for f, n in m] == [("log", 1)]]
    if not 0 < len(shares) <= _LOGARITHMS:
        return False
    return algebra.is_zero(algebra.exp(x * algebra.rational(1 / min(shares))) - ONE)


def _tanh(x: Number) -> Number:
    return ONE - algebra.rational(2) * algebra.inverse(algebra.exp(x + x) + ONE)
