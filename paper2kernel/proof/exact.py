"""Numbers that rounding cannot mislead, to confirm a counterexample before it is shown.

A rational number is kept exactly. Any other is kept as an interval that holds it, with the operations that gave it. Two
numbers differ when their intervals are apart, and are equal when those operations cancel. Otherwise nothing is said.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partialmethod
from typing import Any

import mpmath

from .core.functions import PRIMITIVES
from .evaluation import EXPONENT_BITS, Arithmetic, Undefined

_BITS = 20_000  # of a fraction, beyond which only its interval is kept
_OPERATIONS = 3000  # behind two numbers, beyond which no attempt is made to cancel them
_TERMS = 10_000  # likewise, once they are multiplied out


class TooClose(Exception):
    """These digits cannot tell which of two numbers is the greater."""


@dataclass(eq=False)
class Number:
    """A real number or an infinity. Under a derivative it also has a slope."""

    numbers: Exact
    exact: Fraction | float | None  # a float is an infinity
    interval: Any = None
    recipe: tuple[Any, ...] = ()  # an operation's name, and its operands
    size: int = 1
    slope: Number | None = None

    def bounds(self) -> Any:
        if self.interval is None:
            assert isinstance(self.exact, Fraction)
            self.interval = self.numbers.iv.mpf(self.exact.numerator) / self.exact.denominator
        return self.interval

    def moving(self, slope: Number | None) -> Number:
        return Number(self.numbers, self.exact, self.interval, self.recipe, self.size, slope)

    @property
    def finite(self) -> bool:
        return not isinstance(self.exact, float)

    def __float__(self) -> float:
        return float(mpmath.mpf(self.bounds().mid)) if self.finite else float(self.exact or 0)

    def _with(self, name: str, reflected: bool, other: Number | int) -> Number:
        pair = (self, self.numbers.number(other))
        return self.numbers.binary(name, *pair[:: -1 if reflected else 1])

    __add__, __radd__ = partialmethod(_with, "add", False), partialmethod(_with, "add", True)
    __sub__, __rsub__ = partialmethod(_with, "sub", False), partialmethod(_with, "sub", True)
    __mul__, __rmul__ = partialmethod(_with, "mul", False), partialmethod(_with, "mul", True)
    __truediv__ = partialmethod(_with, "truediv", False)


class Exact(Arithmetic):
    """Arithmetic on `Number`s, with intervals of so many digits."""

    def __init__(self, digits: int) -> None:
        self.iv = mpmath.ctx_iv.MPIntervalContext()
        self.iv.dps = digits
        self.zero = self.number(0)

    def number(self, value: Any) -> Number:
        if isinstance(value, Number):
            return value
        return Number(self, value if value in (-math.inf, math.inf) else rational(value))

    def result(self, interval: Any, name: str, *operands: Number) -> Number:
        size = 1 + sum(operand.size for operand in operands)
        return Number(self, None, interval, (name, *operands) if size <= _OPERATIONS else (), size)

    def binary(self, name: str, a: Number, b: Number) -> Number:
        if a.slope is None and b.slope is None:
            return self.still(name, a, b)
        (u, du), (v, dv) = ((x.moving(None), x.slope or self.zero) for x in (a, b))
        value = self.still(name, u, v)
        if name == "mul":
            return value.moving(du * v + u * dv)
        return value.moving((du - value * dv) / v if name == "truediv" else self.still(name, du, dv))

    def still(self, name: str, a: Number, b: Number) -> Number:
        operate: Callable[[Any, Any], Any] = getattr(operator, name)
        if name == "truediv" and not self.sign(b):
            raise ZeroDivisionError
        if not (a.finite and b.finite):  # only the signs matter
            value = operate(*(float(self.sign(x)) if x.finite else x.exact for x in (a, b)))
            if math.isnan(value):
                raise Undefined("it subtracts infinity from itself, or multiplies it by zero")
            return self.number(value)
        if isinstance(a.exact, Fraction) and isinstance(b.exact, Fraction):
            value = operate(a.exact, b.exact)
            if value.numerator.bit_length() + value.denominator.bit_length() <= _BITS:
                return Number(self, value)
        if (name == "mul" and 0 in (a.exact, b.exact)) or (name == "sub" and a is b):
            return self.zero
        return self.result(operate(a.bounds(), b.bounds()), name, a, b)

    def exp(self, a: Number) -> Number:
        if not a.finite or a.exact == 0:
            value = self.number(math.exp(float(a)))
        elif not abs(a.bounds()) < 2**EXPONENT_BITS:
            raise TooClose
        else:
            value = self.result(self.iv.exp(a.bounds()), "exp", a)
        return value.moving(a.slope and value * a.slope)

    def log(self, a: Number) -> Number:
        if self.sign(a) <= 0:
            raise Undefined("it takes the log of a number that is not positive")
        if not a.finite or a.exact == 1:
            value = self.number(math.log(float(a)))
        else:
            value = self.result(self.iv.ln(a.bounds()), "log", a)
        return value.moving(a.slope and a.slope / a.moving(None))

    def sqrt(self, a: Number) -> Number:
        if (sign := self.sign(a)) < 0 or (a.slope and not sign):
            raise TooClose if sign == 0 else Undefined("it takes the square root of a negative number")
        if not sign or not a.finite:
            return a
        root = isinstance(a.exact, Fraction) and Fraction(*map(math.isqrt, a.exact.as_integer_ratio()))
        value = self.number(root) if root and root**2 == a.exact else self.result(self.iv.sqrt(a.bounds()), "sqrt", a)
        return value.moving(a.slope and a.slope / (2 * value))

    def sin(self, a: Number) -> Number:
        return self.wave("sin", a).moving(a.slope and self.wave("cos", a) * a.slope)

    def cos(self, a: Number) -> Number:
        return self.wave("cos", a).moving(a.slope and 0 - self.wave("sin", a) * a.slope)

    def wave(self, name: str, a: Number) -> Number:
        if not a.finite:
            raise Undefined("it takes the sine or cosine of infinity")
        if a.exact == 0:
            return self.number(int(name == "cos"))
        if not abs(a.bounds()) < 2**EXPONENT_BITS:
            raise TooClose
        return self.result(getattr(self.iv, name)(a.bounds()), name, a)

    def function(self, name: str, a: Number) -> Number:
        if not a.finite or not abs(a.bounds()) < 2**EXPONENT_BITS:
            raise TooClose
        if isinstance(a.exact, Fraction):
            super().function(name, super().number(a.exact))  # it may have no value
        value = self.result(self.enclosed(name, a.bounds(), 0), name, a)
        return value.moving(a.slope and self.result(self.enclosed(name, a.bounds(), 1), f"{name}'", a) * a.slope)

    def enclosed(self, name: str, interval: Any, order: int) -> Any:
        """A function or its derivative at both ends, in twice the digits, with a margin for any bend between them."""
        mp = mpmath.mp.clone()
        mp.prec = 2 * self.iv.prec
        ends = [mp.mpf(end) for end in interval._mpi_]
        values = [mp.diff(getattr(mp, name), end, order) for end in ends]
        if any(value.imag or not mp.isfinite(value) for value in values):
            raise TooClose
        margin = ends[1] - ends[0] + mp.ldexp(1 + abs(values[0]), -self.iv.prec)
        return self.iv.mpf([min(values) - margin, max(values) + margin])

    def max(self, a: Number, b: Number) -> Number:
        order = self.order(a, b) or self.order(a.slope or self.zero, b.slope or self.zero)
        return a if order > 0 or (order == 0 and a.slope) else b

    def compare(self, a: Number, b: Number) -> int:
        """Under a derivative, the order just after the point."""
        order = self.order(a, b) or self.order(a.slope or self.zero, b.slope or self.zero)
        if not order and (a.slope or b.slope):  # the second derivatives would have to decide
            raise TooClose
        return order

    def order(self, a: Number, b: Number) -> int:
        if not a.finite and a.exact == b.exact:
            return 0
        return self.sign(self.still("sub", a, b))

    def sign(self, a: Number) -> int:
        if a.exact is not None:
            return (a.exact > 0) - (a.exact < 0)
        if 0 not in a.bounds():
            return 1 if a.bounds() > 0 else -1
        if a.recipe and _cancels(a):
            return 0
        raise TooClose


def rational(value: Any) -> Fraction:
    """The exact value of an int, a float or a fraction, of Python, numpy or mpmath."""
    if hasattr(value, "_mpf_") and mpmath.isfinite(value):
        return Fraction(*mpmath.libmp.to_rational(value._mpf_))
    if hasattr(value, "denominator"):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(float(value))


def _cancels(number: Number) -> bool:
    """Whether algebra shows it to be zero. Each denominator and each log's argument is known to be allowed."""
    import sympy

    def expression(part: Number) -> Any:
        if isinstance(part.exact, Fraction):
            return sympy.Rational(part.exact.numerator, part.exact.denominator)
        name, *operands = part.recipe
        if name.endswith("'"):
            return getattr(sympy, name[:-1])(*map(expression, operands), evaluate=False).fdiff()
        return getattr(sympy if name in PRIMITIVES else operator, name)(*map(expression, operands))

    numerator = expression(number).as_numer_denom()[0]
    return _terms(numerator) <= _TERMS and bool(sympy.expand(numerator) == 0)


def _terms(x: Any) -> int:
    """A bound on the terms of a sympy expression once it is multiplied out, inside its functions too."""
    counts = list(map(_terms, x.args))
    if x.is_Pow and x.exp.is_Integer:
        return math.comb(min(counts[0], _TERMS + 1) + abs(int(x.exp)) - 1, abs(int(x.exp)))
    if x.is_Add or x.is_Mul:
        return sum(counts) if x.is_Add else math.prod(counts)
    return 1 if max(counts, default=0) <= _TERMS else _TERMS + 1
