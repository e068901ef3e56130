"""Whether two terms are equal by algebra alone.

A term becomes a rational function of atoms, which sympy sees as plain symbols. On the way, exp(a + b) becomes a
product, and a sum is spread over its monomials, loses the factors that do not depend on its index, collapses on a
Kronecker delta, and joins the sums inside it into one atom in which their order does not matter. Equal forms mean equal
values, because every denominator is first shown not to be zero. Sines and cosines of sums are expanded too.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import permutations
from typing import Any, TypeAlias

import sympy

from ..limits import VISITS, at_most, check_powers, check_product
from .solver import entails, need_a_value
from .terms import BINDERS, Context, Symbol, Term, assign, fresh, require

Form: TypeAlias = Any  # a sympy expression: a sum of monomials, with factored denominators
Range: TypeAlias = tuple[Form, Form, Form]  # index, low, high
ZERO, ONE = sympy.S.Zero, sympy.S.One


def equal(context: Context, a: Term, b: Term) -> bool:
    forms = Forms()
    gap = canonical(forms.of(a, context) - forms.of(b, context))
    return bool(gap == 0 or (forms.has_squares and forms.reduced(_expand(gap.as_numer_denom()[0])) == 0))


def _times(a: Form, b: Form) -> Form:
    left, right = sympy.Add.make_args(a), sympy.Add.make_args(b)
    check_product(left, right)
    return sympy.Add(*(p * q for p in left for q in right))


def _expand(form: Form) -> Form:
    """Multiply out, but leave denominators as they are."""
    if form.is_Add:
        return sympy.Add(*map(_expand, form.args))
    if form.is_Mul:
        return reduce(_times, map(_expand, form.args))
    if form.is_Pow and form.base.is_Add and form.exp > 0:
        check_powers(form.atoms(sympy.Pow))
        return reduce(_times, [_expand(form.base)] * int(form.exp))
    return form


def _factor(form: Form) -> Form:
    check_powers(form.atoms(sympy.Pow) if form.is_Add else set())
    return sympy.factor(form) if form.is_Add else form


def canonical(form: Form) -> Form:
    if any(power.base.is_Add for power in form.atoms(sympy.Pow)):
        check_powers(form.atoms(sympy.Pow))
        form = sympy.cancel(form)
    return _expand(form)


def _powers(monomial: Form) -> list[tuple[Form, int]]:
    return [(base, int(power)) for base, power in (f.as_base_exp() for f in sympy.Mul.make_args(monomial))]


def _leaves(parts: Any) -> Iterator[Form]:
    if isinstance(parts, tuple | frozenset):
        for part in parts:
            yield from _leaves(part)
    else:
        yield from parts.free_symbols


class Forms:
    """Normal forms over one table of atoms. An atom is a head and its parts: forms, in tuples and unordered sets."""

    def __init__(self) -> None:
        self.atoms: dict[tuple[Any, Any], Form] = {}
        self.meaning: dict[Form, tuple[Any, Any]] = {}
        self.within: dict[Form, set[Form]] = {}  # an atom, and all those inside it
        self.height: dict[Form, int] = {}  # of a binder: greater than that of any inside it
        self.known: dict[tuple[Term, Context], Form] = {}
        self.has_squares = False

    def atom(self, head: Any, parts: Any = ()) -> Form:
        if head == "eq" and all(part.is_Number for part in parts):
            return ONE if ZERO in parts else ZERO
        if (head, parts) not in self.atoms:
            atom = self.atoms[head, parts] = sympy.Symbol(f"a{len(self.atoms)}")
            self.meaning[atom] = (head, parts)
            self.within[atom] = {atom} | self.inside(parts)
            if isinstance(head, tuple) and head[0] in BINDERS:
                self.height[atom] = head[1]
            self.has_squares |= head in ("sqrt", "sin")
        return self.atoms[head, parts]

    def inside(self, parts: Any) -> set[Form]:
        return set().union(*(self.within[atom] for atom in _leaves(parts)))

    def rename(self, parts: Any, changes: dict[Form, Form]) -> Any:
        if isinstance(parts, tuple | frozenset):
            return type(parts)(self.rename(part, changes) for part in parts)
        for atom in parts.free_symbols:
            if atom not in changes and not self.within[atom].isdisjoint(changes):
                head, inner = self.meaning[atom]
                changes[atom] = self.atom(head, self.rename(inner, changes))
        return _expand(parts.xreplace(changes))

    def of(self, term: Term, context: Context) -> Form:
        if (term, context) not in self.known:
            at_most(len(self.known), VISITS, "parts in one term")
            self.known[term, context] = self.convert(term, context)
        return self.known[term, context]

    def convert(self, term: Term, context: Context) -> Form:
        """A number's form, or that of a proposition's indicator."""
        op = term.op
        if op == "number":
            return sympy.Rational(term.value.numerator, term.value.denominator)
        if op in ("sum", "prod", "bigmax"):
            return self.binder(term, context)
        if op == "diff" and term.args[0].op == "entry":
            of, by = term.args
            position = tuple(canonical(self.of(index, context)) for index in of.args + by.args)
            return self.atom((op, of.value, by.value), position)
        if op in ("diff", "forall"):  # opaque, but for the indices that they depend on
            indices = list(dict.fromkeys(t.value for t in term.walk() if t.value in term.indices))
            slots = [Symbol("", "index", serial=-n)[()] for n in range(len(indices))]
            return self.atom(assign(term, indices, slots), tuple(map(self.atom, indices)))
        if op != "floordiv":
            need_a_value(context, term)
        args = [self.of(arg, context) for arg in term.args]
        match op, args:
            case "add", (a, b):
                return a + b
            case "sub", (a, b):
                return a - b
            case "mul" | "and", (a, b):
                return _times(a, b)
            case "div", (a, b):
                return _times(a, self.power(b, -1))
            case "exp", (a,):
                return reduce(_times, map(self.exp, sympy.Add.make_args(canonical(a))))
            case "log", (a,):
                return self.log(a)
            case "cos" | "sin", (a,):
                return self.rotation(canonical(a))[op == "sin"]
            case "where", (c, a, b):
                return b + _times(c, a - b)
            case "not", (a,):
                return 1 - a
            case "or", (a, b):
                return a + b - _times(a, b)
            case "eq", (a, b):
                return self.atom("eq", frozenset([canonical(a - b), canonical(b - a)]))
            case "max", (a, b):
                return self.atom("max", frozenset([canonical(a), canonical(b)]))
            case "entry", (a,) if term.value.domain == "edges" and a == 0:
                return ZERO
        return self.atom(term.value or op, tuple(map(canonical, args)))

    def power(self, form: Form, exponent: int) -> Form:
        factored = _factor(form)
        require(factored != 0, "the hypotheses contradict each other")  # they showed that it is not zero
        return _expand(factored**exponent)

    def exp(self, monomial: Form) -> Form:
        coefficient, rest = monomial.as_coeff_Mul()
        head, parts = self.meaning.get(rest, (None, ()))
        if head == "log" and coefficient.q == 1:
            return self.power(parts[0], coefficient.p)
        if head == "log" and coefficient.q == 2:
            return self.atom("sqrt", parts) ** coefficient.p
        return self.atom("exp", (rest / coefficient.q,)) ** coefficient.p

    def rotation(self, angle: Form) -> tuple[Form, Form]:
        """Its cosine and sine, by turning through one monomial after another."""
        x, y = ONE, ZERO
        for coefficient, rest in (monomial.as_coeff_Mul() for monomial in sympy.Add.make_args(angle)):
            turns = abs(coefficient.p) if abs(coefficient.p) <= 8 else 1
            for _ in range(turns):
                c, s = (self.atom(name, (abs(coefficient) * rest / turns,)) for name in ("cos", "sin"))
                s *= sympy.sign(coefficient)
                x, y = _times(x, c) - _times(y, s), _times(x, s) + _times(y, c)
        return x, y

    def reduced(self, form: Form) -> Form:
        """With a for the square of sqrt(a), and 1 - cos^2 for that of a sine."""
        changes = {}
        for power in form.atoms(sympy.Pow) if self.has_squares else ():
            head, parts = self.meaning.get(power.base, (None, ()))
            if head in ("sqrt", "sin") and power.exp > 0:
                square = parts[0] if head == "sqrt" else 1 - self.atom("cos", parts) ** 2
                changes[power] = square ** (power.exp // 2) * power.base ** (power.exp % 2)
        return canonical(_expand(form.xreplace(changes))) if changes else form

    def log(self, form: Form) -> Form:
        """Only exponentials are taken out of a logarithm: they are positive, so what is left is positive too."""
        outside, rest = ZERO, ONE
        for base, power in _powers(_factor(form)):
            head, parts = self.meaning.get(base, (None, ()))
            if head == "exp":
                outside += power * parts[0]
            else:
                rest *= base**power
        return outside if rest == 1 else outside + self.atom("log", (canonical(rest),))

    def binder(self, term: Term, context: Context) -> Form:
        first, end = term.args[:2]
        low, high = self.of(first, context), self.of(end, context)
        if high - low == 1:
            return self.of(term.body_at(first), context)
        if term.op != "bigmax" and (high - low).is_Number and high - low <= 0:
            return ZERO if term.op == "sum" else ONE
        # Factors are about to leave the sum, so an empty range must not excuse a division: `first` always counts.
        index, body = term.opened()
        form = self.reduced(self.of(body, (*context, first <= index, (index < end) | (index <= first))))
        i = self.of(index, context)
        if term.op != "sum":
            return self.close(term.op, canonical(form), [(i, low, high)])

        spikes = {}  # the delta [i = k] -> k, for each k in the range
        for test in dict.fromkeys(t for t in body.walk() if t.op == "eq" and index in t.args and not t.loose):
            k = test.args[test.args[0] == index]
            if k.sort == "i" and index.value not in k.symbols and entails(context, (first <= k) & (k < end)):
                spikes[self.of(test, context)] = self.of(k, context)

        sums = []
        for monomial in sympy.Add.make_args(form):
            varying = sympy.Mul(*(f for f in sympy.Mul.make_args(monomial) if i in self.inside(f)))
            spike = next((f for f in sympy.Mul.make_args(varying) if f in spikes), None)
            if spike is not None:
                total = self.rename(varying / spike, {i: spikes[spike]})
            elif varying == 1 and entails(context, first <= end):
                total = high - low
            else:
                total = self.joined(varying, (i, low, high))
            sums.append(_times(monomial / varying, total))
        return sympy.Add(*sums)

    def joined(self, monomial: Form, outer: Range) -> Form:
        """The sum of a monomial, as one atom with those of its factors that are sums over independent ranges."""
        body, ranges = ONE, [outer]
        for base, power in _powers(monomial):
            if base in self.height and self.meaning[base][0][0] == "sum" and power > 0:
                inner_body, inner_ranges = next(iter(self.meaning[base][1]))
                if outer[0] not in self.inside(inner_ranges):
                    for _ in range(power):
                        names = {r[0]: self.atom(fresh("")) for r in inner_ranges}
                        ranges += [(names[r[0]], *r[1:]) for r in inner_ranges]
                        body *= self.rename(inner_body, names)
                    continue
            body *= base**power
        return self.close("sum", body, ranges)

    def close(self, op: str, body: Form, ranges: list[Range]) -> Form:
        """Bind the indices under standard names. The atom holds every order of them, so the order cannot matter."""
        require(len(ranges) <= 5, "more than five nested sums: name an inner one with define")
        height = 1 + max((self.height.get(atom, 0) for atom in self.inside(body)), default=0)
        versions = (
            self.rename((body, order), {r[0]: self.atom(("index", height, n)) for n, r in enumerate(order)})
            for order in permutations(ranges)
        )
        return self.atom((op, height), frozenset(versions))
