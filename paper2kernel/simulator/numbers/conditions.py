"""Comparisons whose outcome depends on the inputs, and what is known of them along one path through a kernel."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from . import algebra
from .algebra import Monomial, Number

Signs = frozenset[int]
ANY: Signs = frozenset({-1, 0, 1})
TIE: Signs = frozenset({0})
SIGNS: dict[str, Signs] = {
    "lt": frozenset({-1}),
    "le": frozenset({-1, 0}),
    "eq": TIE,
    "ge": frozenset({0, 1}),
    "gt": frozenset({1}),
}


class Test(NamedTuple):
    """That a number has one of these signs."""

    number: Number
    signs: Signs

    @classmethod
    def of(cls, number: Number, signs: Signs) -> "Test":
        """The same test of the number scaled so that it leads with 1, which multiples of it share."""
        lead = number.terms[algebra.leading(number)]
        scaled = number * algebra.rational(1 / Fraction(lead))
        return cls(scaled, signs if lead > 0 else frozenset(-sign for sign in signs))


Tree = Any
"""True, False, an undefined value, or a test with a tree for if it holds and one for if it does not."""


def graft(tree: Tree, yes: Tree, no: Tree) -> Tree:
    """The tree with these in place of True and False."""
    if yes is no or isinstance(tree, bool):
        return yes if tree is True else no
    return (tree[0], graft(tree[1], yes, no), graft(tree[2], yes, no)) if isinstance(tree, tuple) else tree


class Condition:
    """A lane of a mask. It can be combined with others, and choose between two numbers, while its value is open.

    Asked for that value, it has `decide` take one outcome, and leave the other for another run.
    """

    def __init__(self, tree: Tree, decide: Callable[[Tree], bool]) -> None:
        self.tree, self._decide = tree, decide

    def __invert__(self) -> "Condition":
        return Condition(graft(self.tree, False, True), self._decide)

    def __and__(self, other: Any) -> "Condition":
        return Condition(graft(self.tree, tree_of(other), False), self._decide)

    def __or__(self, other: Any) -> "Condition":
        return Condition(graft(self.tree, True, tree_of(other)), self._decide)

    def __xor__(self, other: Any) -> "Condition":
        return (self & Condition(graft(tree_of(other), False, True), self._decide)) | (~self & other)

    def __bool__(self) -> bool:
        return self._decide(self.tree)

    def __int__(self) -> int:
        return int(bool(self))

    def __float__(self) -> float:
        return float(bool(self))

    def __add__(self, other: Any) -> Any:
        return int(self) + other

    def __mul__(self, other: Any) -> Any:
        return int(self) * other

    def __rsub__(self, other: Any) -> Any:
        return other - int(self)

    __rand__, __ror__, __rxor__, __radd__, __rmul__ = __and__, __or__, __xor__, __add__, __mul__


def tree_of(lane: Any) -> Tree:
    """That of a `Condition` or of a plain truth value."""
    return lane.tree if isinstance(lane, Condition) else bool(lane)


def chosen(test: Test, yes: Number, no: Number) -> Number:
    """`yes` if the test holds and `no` if not. It is an atom, so what is shown about it holds either way."""
    if -1 in test.signs:
        test, yes, no = Test(test.number, ANY - test.signs), no, yes
    return yes if yes == no else algebra.power(algebra.atom("where", (test, yes, no), yes.sign == no.sign == 1))


class Facts(frozenset[Test]):
    """Tests that are taken to hold."""

    def given(self, test: Test) -> "Facts":
        """With one more."""
        return Facts(self | {test})

    def signs(self, number: Number) -> Signs:
        """Those that the number may have. Too many is safe: it only adds cases that cannot occur."""
        if (sign := number.sign) is not None:
            return frozenset({sign})
        linked: set[Test] = set()
        reach = set(_monomials(number))
        while more := {fact for fact in self - linked if reach & _monomials(fact.number)}:
            linked |= more
            reach.update(*(_monomials(fact.number) for fact in more))
        if all(fact.number == number for fact in linked) and not any(map(_definition, reach)):
            return ANY.intersection(*(fact.signs for fact in linked))
        return _solved(frozenset(linked), number)


def _definition(monomial: Monomial) -> Any:
    """The atom, if the monomial is just a maximum or a choice."""
    return next((f for f, n in monomial if n == 1 == len(monomial) and f.kind in ("max", "where")), None)


@cache
def _monomials(number: Number) -> frozenset[Monomial]:
    found = {monomial for monomial in number.terms if monomial}
    for atom in filter(None, map(_definition, number.terms)):
        found.update(*map(_monomials, algebra.parts(atom)))
    return frozenset(found)


@cache
def _solved(facts: frozenset[Test], number: Number) -> Signs:
    """By linear arithmetic, with a variable for each monomial."""
    import z3

    solver = z3.SimpleSolver()
    solver.set(rlimit=1_000_000)

    @cache
    def variable(monomial: Monomial) -> Any:
        x = z3.FreshReal()
        if all(factor.positive for factor, _ in monomial):
            solver.add(x > 0)
        if (atom := _definition(monomial)) and atom.kind == "max":
            rivals = [linear(part) for part in atom.argument]
            solver.add(*(x >= rival for rival in rivals), z3.Or([x == rival for rival in rivals]))
        elif atom:
            test, yes, no = atom.argument
            solver.add(x == z3.If(holds(*test), linear(yes), linear(no)))
        return x

    @cache
    def linear(x: Number) -> Any:
        return z3.Sum([z3.RealVal(0), *(z3.RealVal(c) * (variable(m) if m else 1) for m, c in x.terms.items())])

    def holds(x: Number, signs: Iterable[int]) -> Any:
        return z3.Or([linear(x) * sign > 0 if sign else linear(x) == 0 for sign in signs])

    solver.add([holds(*fact) for fact in facts])
    outcomes = {sign: holds(number, [sign]) for sign in ANY}
    return frozenset(sign for sign, outcome in outcomes.items() if solver.check(outcome) != z3.unsat)


def forget() -> None:
    """See `algebra.forget`."""
    _monomials.cache_clear()
    _solved.cache_clear()
