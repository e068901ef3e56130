"""What the exact and the field domain share: floats are real numbers, and casts between float types change nothing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ..errors import Location, Unsupported
from ..running.ir import Array
from .floats import FUNCTIONS
from .fractions import meant

LOG2E = math.log2(math.e)
STEPS = ("floor", "ceil", "trunc", "rint", "round")
_COMPARISONS = ("eq", "lt", "le", "gt", "ge")


class Limits(NamedTuple):
    """The interval in which an input's entries lie. `ends` are its brackets."""

    low: float = -math.inf
    high: float = math.inf
    ends: str = "()"


class Symbolic(ABC):
    """A `Domain` built from a few primitives on arrays of `dtype`."""

    dtype: np.dtype
    defers = False

    def __init__(self) -> None:
        self.location: Location | None = None
        """The source line of the operation in progress."""
        self.limits: dict[str, Limits] = {}
        """Of the arrays of unknowns that have any, by name."""
        self.in_formula = False
        self.reads_fractions = False
        """Whether a float stands for the number that was meant by it. See `fractions.py`."""
        self.steps = 0
        self.used: set[str] = set()
        """The names of the functions applied so far."""
        self.log2e = self.positive_unknown("log2(e)", LOG2E)
        self._ln2 = self.inverse(self.log2e)
        self._recognised = {LOG2E: self.log2e, 1 / LOG2E: self._ln2}

    @abstractmethod
    def numbers(self, values: np.ndarray) -> Array:
        """Exactly these float64 values."""

    @abstractmethod
    def unknowns(self, name: str, shape: tuple[int, ...]) -> Array:
        """Independent real unknowns."""

    @abstractmethod
    def positive_unknown(self, name: str, near: float) -> Array:
        """One positive unknown."""

    @abstractmethod
    def add(self, a: Array, b: Array) -> Array: ...
    @abstractmethod
    def neg(self, x: Array) -> Array: ...
    @abstractmethod
    def mul(self, a: Array, b: Array) -> Array: ...
    @abstractmethod
    def inverse(self, x: Array) -> Array: ...
    @abstractmethod
    def exp(self, x: Array) -> Array: ...
    @abstractmethod
    def log(self, x: Array) -> Array: ...
    @abstractmethod
    def max(self, a: Array, b: Array) -> Array: ...
    @abstractmethod
    def matmul(self, a: Array, b: Array) -> Array: ...
    @abstractmethod
    def reduce(self, name: str, x: Array, axis: int) -> Array: ...
    @abstractmethod
    def compare(self, name: str, a: Array, b: Array) -> Array: ...
    @abstractmethod
    def concrete(self, x: Array, dtype: np.dtype) -> Array: ...

    @abstractmethod
    def fixed(self, x: Array) -> np.ndarray | None:
        """The values in float64, if none depends on the inputs."""

    @abstractmethod
    def opaque(self, name: str, x: Array) -> Array:
        """A function of which nothing is known but that equal arguments give equal results."""

    def opened(self, x: Array) -> Array:
        """The numbers with their parts by name, if they have parts."""
        return x

    def condition(self, name: str, a: Array, b: Array) -> Array:
        """A comparison whose mask only `where` will take."""
        return self.compare(name, a, b)

    def where(self, mask: Array, a: Array, b: Array) -> Array:
        return np.where(mask, a, b)

    def power(self, x: Array, y: Array) -> Array:
        """By products and a root if 2y is a small whole number, which a negative x needs."""
        n = self.fixed(y)
        if n is None or n.size == 0 or (n != n.flat[0]).any() or 2 * n.flat[0] not in range(-32, 33):
            return self.exp(self.mul(y, self.log(x)))
        size = abs(n.flat[0])
        factors = [x] * int(size) + ([self._functions["sqrt"](x)] if size % 1 else [])
        self.used |= {"sqrt"} if size % 1 else set()
        result = reduce(self.mul, factors, self.numbers(np.ones(np.broadcast(x, y).shape)))
        return self.inverse(result) if n.flat[0] < 0 else result

    def min(self, a: Array, b: Array) -> Array:
        return self.neg(self.max(self.neg(a), self.neg(b)))

    def scalar(self, name: str, probe: float) -> Array:
        """An unknown with the sign of `probe`, the float that stands for it while the launcher's Python runs."""
        size = self.positive_unknown(name, abs(probe))
        self._recognised[abs(probe)] = size
        self._recognised[abs(probe) * LOG2E] = self.mul(size, self.log2e)
        self._recognised[1 / abs(probe)] = self.inverse(size)
        return size if probe > 0 else self.neg(size)

    def constant(self, values: Array) -> Array:
        """A float stands for itself, unless it is ±2ᵏ times the fp32 rounding of log2(e), ln 2 or a scalar's probe."""
        values = np.asarray(values).astype(np.float64)
        if values.size == 1 and math.isfinite(value := values.item()) and value:
            for known, number in self._recognised.items():
                factor = math.copysign(2.0 ** min(round(math.log2(abs(value)) - math.log2(known)), 1023), value)
                if math.isclose(value, factor * known, rel_tol=2**-24 + 2**-29):
                    return self.mul(self.numbers(np.full(values.shape, factor)), number)
        if self.reads_fractions:
            distinct, places = np.unique(values, return_inverse=True)
            if any(fractions := [meant(value) for value in distinct.tolist()]):
                pairs = [x.as_integer_ratio() if x else (v, 1) for x, v in zip(fractions, distinct, strict=True)]
                above, below = (self.numbers(np.array(side, float)) for side in zip(*pairs, strict=True))
                return self.mul(above, self.inverse(below))[places.ravel()].reshape(values.shape)
        return self.numbers(values)

    def undefined(self, dtype: np.dtype, reason: str, location: Location | None) -> Array:
        return self.numbers(np.array(np.nan))

    def convert(self, x: Array, dtype: np.dtype, toward_zero: bool) -> Array:
        return x

    def dot(self, a: Array, b: Array, c: Array, tf32: bool) -> Array:
        return self.add(self.matmul(a, b), c)

    @cached_property
    def _functions(self) -> dict[str, Callable[..., Array]]:
        def number(value: float) -> Array:
            return self.numbers(np.array(value, float))

        def sub(a: Array, b: Array) -> Array:
            return self.add(a, self.neg(b))

        def div(a: Array, b: Array) -> Array:
            return self.mul(a, self.inverse(b))

        def root(x: Array, sign: int, c: int) -> Array:
            """√(±x² + c)"""
            return self.opaque("sqrt", self.add(self.mul(self.mul(x, x), number(sign)), number(c)))

        def ratio(x: Array) -> Array:
            return div(self.add(number(1), x), sub(number(1), x))

        return {
            **{name: getattr(self, name) for name in ("add", "neg", "mul", "exp", "log", "max", "min", "where")},
            **{name: partial(self.compare, name) for name in _COMPARISONS},
            **{f"open {name}": partial(self.condition, name) for name in _COMPARISONS},
            **{name: partial(self.opaque, name) for name in ("sqrt", "tanh", "erf", "sin", "cos", "atan", *STEPS)},
            "sub": sub,
            "div": div,
            "rcp": self.inverse,
            "pow": self.power,
            "sinh": lambda x: self.mul(sub(self.exp(x), self.exp(self.neg(x))), number(0.5)),
            "cosh": lambda x: self.mul(self.add(self.exp(x), self.exp(self.neg(x))), number(0.5)),
            "tan": lambda x: div(self.opaque("sin", x), self.opaque("cos", x)),
            "asin": lambda x: self.mul(self.opaque("atan", div(x, self.add(root(x, -1, 1), number(1)))), number(2)),
            "asinh": lambda x: self.log(self.add(x, root(x, 1, 1))),
            "acosh": lambda x: self.log(self.add(x, root(x, 1, -1))),
            "atanh": lambda x: self.mul(self.log(ratio(x)), number(0.5)),
            "exp10": lambda x: self.exp(self.mul(x, self.log(number(10)))),
            "log10": lambda x: div(self.log(x), self.log(number(10))),
            "hypot": lambda a, b: self.opaque("sqrt", self.add(self.mul(a, a), self.mul(b, b))),
            "erfc": lambda x: sub(number(1), self.opaque("erf", x)),
            "fdim": lambda a, b: self.max(sub(a, b), number(0)),
            "saturate": lambda x: self.min(self.max(x, number(0)), number(1)),
            "copysign": lambda a, b: self.mul(
                self.max(a, self.neg(a)), self.where(self.condition("lt", b, number(0)), number(-1), number(1))
            ),
            "fma": lambda a, b, c: self.add(self.mul(a, b), c),
            "exp2": lambda x: self.exp(self.mul(x, self._ln2)),
            "log2": lambda x: self.mul(self.log(x), self.log2e),
            "expm1": lambda x: self.add(self.exp(x), self.numbers(np.array(-1.0))),
            "log1p": lambda x: self.log(self.add(x, self.numbers(np.array(1.0)))),
            "rsqrt": lambda x: self.inverse(self.opaque("sqrt", x)),
            "abs": lambda x: self.max(x, self.neg(x)),
            "maximum": self.max,
            "minimum": self.min,
        }

    def function(self, name: str, location: Location | None) -> Callable[..., Array]:
        if name not in self._functions:
            raise Unsupported(f"the function {name} " + ("runs on floats only" if name in FUNCTIONS else "is unknown"))
        return partial(self._apply, name, location, self._functions[name])

    def reduction(self, name: str, location: Location | None) -> Callable[[Array, int], Array]:
        return partial(self._apply, name, location, partial(self.reduce, name))

    def _apply(self, name: str, location: Location | None, function: Callable[..., Array], *operands: Any) -> Array:
        self.location = location
        self.steps += 1
        self.used.add(name.removeprefix("open "))
        return function(*operands)
