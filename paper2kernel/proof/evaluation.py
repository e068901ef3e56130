"""What a term is worth, by running it. This shares only the term type with the core, so it can check the core.

Loops run from a real minus infinity, sums are Python loops, and derivatives are central differences in 60 digits.
"""

import itertools
import math
import operator
from collections.abc import Mapping
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import Any

import mpmath

from .core.functions import PRIMITIVES
from .core.terms import INTEGER_DOMAINS, Operand, Symbol, Term, apply, lift, once
from .limits import at_most, room

_mp = mpmath.mp.clone()
_mp.dps = 60
_STEP, _TOLERANCE = _mp.mpf(10) ** -20, _mp.mpf(10) ** -28
_BINARY = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
EXPONENT_BITS = 10_000  # exp takes time in proportion to its argument's length, which a tower of them makes endless
_REMEMBERED = 200  # the written size from which a term's value is kept, in case it is a shared part

Entry = tuple[Symbol, tuple[int, ...]]
Values = Mapping[Any, Any]


class Undefined(ArithmeticError):
    """The term has no value here: it divides by zero, say."""


@lru_cache(maxsize=1 << 10)
def _quotient(numerator: int, denominator: int) -> Any:
    return _mp.mpf(numerator) / denominator


def _angle(a: Any) -> Any:
    if not _mp.isfinite(a):
        raise Undefined("it takes the sine or cosine of infinity")
    at_most(_mp.mag(a), EXPONENT_BITS, "bits before the point in an angle")
    return a


class Arithmetic:
    """Real numbers with 60 digits and no overflow. Override these methods to evaluate terms in other numbers, which
    must support +, -, * and / among themselves and with ints."""

    def number(self, value: Any) -> Any:
        """An input or a constant (a Fraction), or minus infinity (a float), as a number of this kind."""
        if isinstance(value, Fraction):
            return _quotient(value.numerator, value.denominator)
        return _mp.mpf(value if isinstance(value, int) or hasattr(value, "_mpf_") else float(value))

    def exp(self, a: Any) -> Any:
        if _mp.isfinite(a):
            at_most(_mp.mag(a), EXPONENT_BITS, "bits before the point in the argument of exp")
        return _mp.exp(a)

    def log(self, a: Any) -> Any:
        if a <= 0:
            raise Undefined("it takes the log of a number that is not positive")
        return _mp.log(a)

    def sqrt(self, a: Any) -> Any:
        if a < 0:
            raise Undefined("it takes the square root of a negative number")
        return _mp.sqrt(a)

    def sin(self, a: Any) -> Any:
        return _mp.sin(_angle(a))

    def cos(self, a: Any) -> Any:
        return _mp.cos(_angle(a))

    def function(self, name: str, a: Any) -> Any:
        """A function that has no method of its own here is mpmath's of that name."""
        value = getattr(_mp, name)(a)
        if value.imag or not _mp.isfinite(value):
            raise Undefined(f"it takes the {name} of a number that has none")
        return value

    def max(self, a: Any, b: Any) -> Any:
        return max(a, b)

    def compare(self, a: Any, b: Any) -> int:
        """-1, 0 or 1 as a is below, at or above b."""
        if _mp.isnan(a) or _mp.isnan(b):
            raise Undefined("it subtracts infinity from itself")
        if a == b or abs(a - b) < _TOLERANCE * min(abs(a), abs(b)):
            return 0
        return 1 if a > b else -1


class Evaluator:
    """Evaluates terms for one choice of the free symbols, and remembers each entry of a definition that it computes.

    `values` maps each scalar term to a number, and each array to anything that can be indexed. A value for a defined
    symbol takes the place of its definition.
    """

    def __init__(self, values: Values, arithmetic: Arithmetic | None = None) -> None:
        self.values = {key.value if isinstance(key, Term) else key: value for key, value in values.items()}
        self.arithmetic = arithmetic or Arithmetic()
        self.memo: dict[tuple[Any, ...], Any] = {}
        self.nudge: tuple[Entry, Any] | None = None
        self.work = 0

    @room()
    def __call__(self, term: Operand, at: Mapping[Term, int] | None = None) -> Any:
        """The term's value, with the indices in `at` set. Integers come back as ints and propositions as bools."""
        term, indices = lift(term), {index.value: int(value) for index, value in (at or {}).items()}
        return self.value(term, indices, ())

    def read(self, symbol: Symbol, position: tuple[int, ...]) -> Any:
        """An entry of a free symbol."""
        if symbol not in self.values:
            raise KeyError(f"no value was given for {symbol}")
        value = self.values[symbol]
        for index in position:
            if not 0 <= index < len(value):
                raise IndexError(f"{symbol[position]} is outside the array that was given")
            value = value[index]
        return value

    def holds(self, term: Term, indices: dict[Symbol, int], bound: tuple[int, ...]) -> bool:
        op, args = term.op, term.args
        if op == "forall":
            return all(self.value(args[2], indices, (*bound, i)) for i in self.span(term, indices, bound))
        if op == "not":
            return not self.value(args[0], indices, bound)
        if op in ("and", "or"):
            return (all if op == "and" else any)(self.value(arg, indices, bound) for arg in args)
        a, b = (self.value(arg, indices, bound) for arg in args)
        exact = isinstance(a, int) and isinstance(b, int)
        order = a - b if exact else self.arithmetic.compare(self.real(a), self.real(b))
        return bool(order == 0 if op == "eq" else order <= 0 if op == "le" else order < 0)

    def span(self, term: Term, indices: dict[Symbol, int], bound: tuple[int, ...]) -> range:
        return range(*(self.value(arg, indices, bound) for arg in term.args[:2]))

    def real(self, value: Any) -> Any:
        return self.arithmetic.number(Fraction(value)) if isinstance(value, int) else value

    def value(self, term: Term, indices: dict[Symbol, int], bound: tuple[int, ...]) -> Any:
        if term.size < _REMEMBERED:
            return self.operate(term, indices, bound)
        key = (term, tuple(indices.items()), bound[len(bound) - term.loose :])
        if key not in self.memo:
            self.memo[key] = self.operate(term, indices, bound)
        return self.memo[key]

    def operate(self, term: Term, indices: dict[Symbol, int], bound: tuple[int, ...]) -> Any:
        op, args = term.op, term.args
        self.work += 1
        if term.sort == "p":
            return self.holds(term, indices, bound)
        if op == "bound":
            return bound[-1 - term.value]
        if op == "entry":
            if not args and (index := indices.get(term.value)) is not None:
                return index
            return self.entry(term.value, tuple([self.value(arg, indices, bound) for arg in args]))
        if op in _BINARY:
            result = _BINARY[op](self.value(args[0], indices, bound), self.value(args[1], indices, bound))
            if op == "mul" and isinstance(result, int):
                at_most(result.bit_length(), 1_000_000, "bits in an integer")
            return result
        if op == "number":
            return int(term.value) if term.sort == "i" else self.arithmetic.number(term.value)
        if op == "where":
            return self.value(args[1] if self.value(args[0], indices, bound) else args[2], indices, bound)
        if op == "diff":
            varied = (args[1].value, tuple(self.value(arg, indices, bound) for arg in args[1].args))
            return self.slope(args[0], varied, indices, bound)
        if op in ("sum", "prod", "bigmax"):
            values = [self.value(args[2], indices, (*bound, i)) for i in self.span(term, indices, bound)]
            return sum(values) if op == "sum" else math.prod(values) if op == "prod" else self.greatest(values)
        values = [self.value(arg, indices, bound) for arg in args]
        if op == "max":
            return self.greatest(values)
        if op in PRIMITIVES:
            return getattr(self.arithmetic, op, partial(self.arithmetic.function, op))(self.real(values[0]))
        if op == "floordiv" and values[1] <= 0:
            raise Undefined("it divides into parts that are not positive")
        try:
            return values[0] // values[1] if op == "floordiv" else self.real(values[0]) / self.real(values[1])
        except ZeroDivisionError:
            raise Undefined("it divides by zero") from None

    def greatest(self, values: list[Any]) -> Any:
        if not values:
            raise Undefined("it takes the maximum of nothing")
        if all(isinstance(value, int) for value in values):
            return max(values)
        best = self.real(values[0])
        for value in values[1:]:
            best = self.arithmetic.max(best, self.real(value))
        return best

    def entry(self, symbol: Symbol, position: tuple[int, ...]) -> Any:
        key = (symbol, position)
        if (value := self.memo.get(key)) is None:
            value = self.compute(symbol, position)
            value = self.memo[key] = value + self.nudge[1] if self.nudge and self.nudge[0] == key else value
        return value

    def compute(self, symbol: Symbol, position: tuple[int, ...]) -> Any:
        definition = symbol.definition
        if definition is None or symbol in self.values:
            value = self.read(symbol, position)
            return int(value) if symbol.domain in (*INTEGER_DOMAINS, "bit") else self.arithmetic.number(value)
        indices = dict(zip(definition.parameters, position, strict=True))
        if definition.itself is None:
            return self.value(definition.body, indices, ())
        passes, *others = position
        if passes < 0:
            raise Undefined("it reads a loop before its start, or at a pass that is still to come")
        if passes == 0:
            start = definition.start
            return self.arithmetic.number(-float("inf")) if start is None else self.value(start, indices, ())
        strides = range(16, passes, 16)  # go forward in these, to keep the recursion shallow
        if strides and (symbol, (strides[-1], *others)) not in self.memo:
            for earlier in strides:
                self.entry(symbol, (earlier, *others))
        return self.value(step_of(symbol), {**indices, definition.parameters[0]: passes - 1}, ())

    def slope(self, term: Term, varied: Entry, indices: dict[Symbol, int], bound: tuple[int, ...]) -> Any:
        if self.nudge:
            raise Undefined("it takes a second derivative")
        self.value(term, indices, bound)  # it must have a value at the point itself
        saved, sides = self.memo, []
        try:
            for step in (_STEP, -_STEP):
                self.memo, self.nudge = {}, (varied, step)
                sides.append(self.value(term, indices, bound))
        finally:
            self.memo, self.nudge = saved, None
        return (sides[0] - sides[1]) / (2 * _STEP)


@cache
def step_of(loop: Symbol) -> Term:
    """A loop's body, with the loop in the place of its own name. A pass that is still to come has no value."""
    assert loop.definition
    itself, counter = loop.definition.itself, loop.definition.parameters[0][()]

    @once
    def tie(term: Term) -> Term:
        if term.value != itself:
            return term.rebuilt(map(tie, term.args))
        read, (count, *others) = loop[term.args], term.args
        return read if count == counter else apply("where", count <= counter, read, loop[-1, *others])

    return tie(loop.definition.body)


def evaluate(term: Operand, values: Values, over: Mapping[Term, int | range] | None = None) -> Any:
    """A term's value as a float (an int or a bool if it is one), computed with 60 digits and rounded once.

    `values` maps scalars to numbers and arrays to numpy arrays or lists. With `over={i: 4, j: range(1, 3)}` the result
    is a numpy array with an axis for each of those indices.
    """
    term, evaluator = lift(term), Evaluator(values)
    kind = {"r": float, "i": int, "p": bool}[term.sort]
    if over is None:
        return kind(evaluator(term))
    import numpy

    axes = [span if isinstance(span, range) else range(span) for span in over.values()]
    flat = [kind(evaluator(term, dict(zip(over, point, strict=True)))) for point in itertools.product(*axes)]
    return numpy.array(flat, dtype=kind).reshape([len(axis) for axis in axes])
