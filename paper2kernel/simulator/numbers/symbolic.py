"""What the exact and the field domain share: floats are real numbers, and casts between float types change nothing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..errors import Location, Unsupported
from ..running.ir import Array
from .floats import FUNCTIONS

LOG2E = math.log2(math.e)


class Symbolic(ABC):
    """A `Domain` built from a few primitives on arrays of `dtype`."""

    dtype: np.dtype

    def __init__(self) -> None:
        self.location: Location | None = None
        """The source line of the operation in progress."""
        self.in_formula = False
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
    def opaque(self, name: str, x: Array) -> Array:
        """A function of which nothing is known but that equal arguments give equal results."""

    def opened(self, x: Array) -> Array:
        """The numbers with their parts by name, if they have parts."""
        return x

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
        return self.numbers(values)

    def undefined(self, dtype: np.dtype, reason: str, location: Location | None) -> Array:
        return self.numbers(np.array(np.nan))

    def convert(self, x: Array, dtype: np.dtype, toward_zero: bool) -> Array:
        return x

    def dot(self, a: Array, b: Array, c: Array, tf32: bool) -> Array:
        return self.add(self.matmul(a, b), c)

    @cached_property
    def _functions(self) -> dict[str, Callable[..., Array]]:
        return {
            **{name: getattr(self, name) for name in ("add", "neg", "mul", "exp", "log", "max", "min")},
            **{name: partial(self.compare, name) for name in ("eq", "lt", "le", "gt", "ge")},
            **{name: partial(self.opaque, name) for name in ("sqrt", "tanh", "erf", "sin", "cos", "floor", "ceil")},
            "sub": lambda a, b: self.add(a, self.neg(b)),
            "div": lambda a, b: self.mul(a, self.inverse(b)),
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
        self.used.add(name)
        return function(*operands)
