"""How Python shows a term, and the spellings that stand for other terms. No rule of the core uses any of this."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import wraps
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from .errors import ProofError

if TYPE_CHECKING:
    from .core.terms import Operand, Term

Binder = TypeVar("Binder", bound=Callable[..., Any])

NO_INDEX = "{} is no Index: make one with indices(...). In place of a Size, use an index n that is given as n >= 1"

_PI = 'declare Real(r"\\pi", "(3.14159, 3.1416)")'
_ABSENT = {  # what other libraries call a thing, and how to say it here
    "pi": _PI,
    "e": "write exp(1)",
    "E": "write exp(1)",
    "rsqrt": "write 1 / sqrt(x)",
    "square": "write x**2",
    "Pow": "write a**b",
    "pow": "write a**b",
    "tan": "write sin(x) / cos(x)",
    "sinh": "write (exp(x) - exp(-x)) / 2",
    "cosh": "write (exp(x) + exp(-x)) / 2",
    "log1p": "write log(1 + x)",
    "expm1": "write exp(x) - 1",
    "softplus": "write log(1 + exp(x))",
    "logsigmoid": "write log(sigmoid(x))",
    "silu": "write x * sigmoid(x)",
    "relu": "write Max(x, 0)",
    "clamp": "write Min(Max(x, low), high)",
    "clip": "write Min(Max(x, low), high)",
    "sign": "write indicator(x > 0) - indicator(x < 0)",
    "erf": "GELU can be written in its form with tanh",
    "gelu": "write its form with tanh",
    "abs": "write Abs(x) or abs(x)",
    "floor": "write a // b, for integers",
    "ceil": "write ceil_div(a, b), for integers",
    "sum": "write Sum(i, 0, n, x[i]), or rowsum(A)",
    "mean": "write Sum(i, 0, n, x[i]) / n, or rowsum(A) / n",
    "max": "write Max(a, b), BigMax(i, 0, n, x[i]) or rowmax(A)",
    "min": "write Min(a, b) or BigMin(i, 0, n, x[i])",
    "prod": "write Prod(i, 0, n, x[i])",
    "Product": "write Prod(i, 0, n, x[i])",
    "cumsum": 'write define("s", n, Sum(i, 0, n + 1, x[i]))',
    "cumprod": 'write define("p", n, Prod(i, 0, n + 1, x[i]))',
    "logsumexp": "write log(Sum(i, 0, n, exp(x[i])))",
    "norm": "write sqrt(Sum(i, 0, n, x[i] ** 2))",
    "dot": "write Sum(i, 0, n, x[i] * y[i]), or A @ B",
    "transpose": "write A.T",
    "eye": "write identity(N)",
    "Piecewise": "write where(p, a, b)",
    "Ne": "write ~Eq(a, b)",
    "Implies": "write ~p | q",
}
_CONSTANTS = {
    math.pi: _PI,
    math.e: "write exp(1), and exp(x) for its powers",
    math.log(2): "write log(2)",
    math.log2(math.e): "write LOG2_E",
}


class Misspelled(ProofError, TypeError, AttributeError):
    """Python would have raised one of its own errors. This one says what to write instead."""


def refuse_import(name: str) -> NoReturn:
    """`from ... import` would drop the message of an AttributeError."""
    if name in _ABSENT:
        raise ImportError(f"{__package__} has no {name}: {_ABSENT[name]}")
    raise AttributeError(f"module {__package__!r} has no attribute {name!r}")


def advice(value: object) -> str:
    """What to write for something that is not a term."""
    if isinstance(value, float):
        return f": {_exactly(value)}"
    if isinstance(value, bool):
        return ": write Eq(a, b) for a == b, and ~Eq(a, b) for a != b"
    if isinstance(value, numbers.Rational):  # of numpy or sympy
        exact = Fraction(int(value.numerator), int(value.denominator))
        return f": write {exact if exact.denominator == 1 else repr(exact)}"
    if isinstance(value, Spelled | slice):
        return ": write one entry of an Array, or declare a Matrix"
    return ": write the term itself, with an index in it, and no function of the index" if callable(value) else ""


def _exactly(value: float) -> str:
    if not math.isfinite(value):
        return "only a loop may start at -inf, and every range is finite"
    if value in _CONSTANTS:
        return _CONSTANTS[value]
    exact = Fraction(str(value))
    if exact.denominator == 1:
        return f"write {exact}"
    if float(simple := exact.limit_denominator(1000)) == value:
        return f"write {simple!r}"
    is_rounded = len(str(exact.numerator)) > 12
    return f"write {exact!r}" + ", or if that is rounded, the formula that gave it, with a Real for pi" * is_rounded


def misfit(wanted: str, found: str) -> str:
    """What to say of an operand, {}, that is of the wrong sort."""
    if wanted == "p":
        return "{} is not a proposition"
    if found == "p":
        return "{} is not a number: write indicator(...) around it" if wanted == "r" else "{} is not an integer"
    return "{} is not a number" if wanted == "r" else '{} is not an integer: use +, -, *, //, % and "integer" arrays'


def _refusing(cure: str) -> Callable[..., NoReturn]:
    def refuse(self: object, *_: object, **__: object) -> NoReturn:
        raise Misspelled(f"{getattr(self, 'name', self)} {cure}")

    return refuse


def ranged(binder: Binder) -> Binder:
    """Make a function of (index, low, high, body) name that order when it is given sympy's."""

    @wraps(binder)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 2 and isinstance(arguments[1], tuple):
            raise Misspelled(f"write {binder.__name__}(i, low, high, body). Unlike sympy's end, high is left out")
        return binder(*arguments, **keywords)

    return cast(Binder, checked)


class Spelled:
    """A symbol or a term."""

    def __repr__(self) -> str:
        from .printing import text

        return text(self)

    def _repr_latex_(self) -> str:
        from .printing import latex

        return f"$\\displaystyle {latex(self)}$"

    def _no_matrix(self: Any, other: Any = None) -> Any:
        if getattr(other, "sort", None) == "m":  # it knows more
            return NotImplemented
        if isinstance(self, SpelledTerm):
            raise Misspelled(f"{self} is one number: .T and @ are for what is declared with Matrix")
        entry = f"{self.name}[{', '.join('ijklmn'[: self.rank]) or '()'}]"
        kind = "Matrix" if self.rank else "Real"
        raise Misspelled(f"{self.name} is a whole array: write an entry, {entry}, or declare it with {kind}")

    @classmethod
    def __torch_function__(cls, function: Any, *_: object, **__: object) -> NoReturn:
        cure = _ABSENT.get(function.__name__, "import exp, Max, where and the like from paper2kernel.proof")
        raise Misspelled(f"a term is no tensor: {cure}")

    if not TYPE_CHECKING:
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _no_matrix
        __matmul__ = __rmatmul__ = __pow__ = __neg__ = __abs__ = __le__ = __lt__ = __ge__ = __gt__ = _no_matrix
        T = property(_no_matrix)
        __iter__ = _refusing("has no list of entries: write Sum, Prod, BigMax or ForAll over an index")


for _name in filter(str.islower, _ABSENT.keys() - {"e", "pi"}):  # as methods, which np.log1p(term) calls too
    setattr(Spelled, _name, _refusing(f"has no {_name}: {_ABSENT[_name]}"))


class SpelledSymbol(Spelled):
    if not TYPE_CHECKING:
        __call__ = _refusing("is an array and no function: write its indices in square brackets")


class SpelledTerm(Spelled):
    def __reduce__(self: Any) -> tuple[Any, ...]:  # a copy must be built anew, to find its shape
        return type(self), (self.op, self.args, self.value, self.hint)

    def __pos__(self: Any) -> Term:
        return self

    def __mod__(self: Any, other: Operand) -> Term:
        return self - other * (self // other)

    def __rfloordiv__(self: Any, other: Operand) -> Term:
        from .core.terms import lift

        return lift(other) // self

    def __rmod__(self: Any, other: Operand) -> Term:
        return other - self * (other // self)

    def __pow__(self: Any, exponent: Operand) -> Term:
        from .functions import power

        return power(self, exponent)

    def __rpow__(self: Any, base: Operand) -> Term:
        from .functions import power

        caller = sys._getframe(1)
        if caller.f_code is Fraction.__pow__.__code__:  # it has rounded itself to a float, where it should give way
            base = caller.f_locals[caller.f_code.co_varnames[0]]
        return power(base, self)

    def __abs__(self) -> Term:
        from .functions import Abs

        return Abs(self)

    def __bool__(self) -> bool:
        cure = "write (a <= b) & (b <= c), and Eq(a, b) for an equation. For max, min and if, write Max, Min and where"
        raise ProofError(f"a term has no truth value: {cure}")

    def __float__(self) -> float:
        raise Misspelled(f"{self} is no float: import sqrt, exp and the like from paper2kernel.proof, or use evaluate")

    def __index__(self) -> int:
        raise Misspelled(f"{self} is no int: write Sum, Prod or loop for a range that ends at it")

    def _sympy_(self) -> NoReturn:
        raise Misspelled(f"{self} is not sympy's: import sin and the like from paper2kernel.proof, or use to_sympy")

    if not TYPE_CHECKING:
        __xor__ = __rxor__ = _refusing("has no ^: write ** for a power")
        __rshift__ = _refusing("has no >>: write ~p | q for an implication")
