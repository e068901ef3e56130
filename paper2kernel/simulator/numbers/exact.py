"""The exact domain: object arrays of `algebra.Number`s, the two infinities (as floats) and `Undefined`s."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Location, Unsupported
from ..running.ir import Array
from . import algebra, stability
from .algebra import ZERO, Number
from .floats import FUNCTIONS
from .symbolic import Symbolic

_WORK_LIMIT = 5_000_000  # terms made: about a minute


class Undefined:
    """A value that cannot be relied on. It spreads as NaN does, and matters only if it reaches an output."""

    def __init__(self, reason: str, location: Location | None, is_unstable: bool = False) -> None:
        self.reason, self.location, self.is_unstable = reason, location, is_unstable

    def __str__(self) -> str:
        return f"{self.reason} at {self.location}" if self.location else self.reason


class Saturating(Undefined):
    """A positive `number` that fp32 may hold as +inf. Its inverse is then 0, which is as good as right: a sigmoid."""

    def __init__(self, number: Number, location: Location | None) -> None:
        super().__init__("an exponential that may overflow", location, is_unstable=True)
        self.number = number


Value = Number | float | Undefined


class Exact(Symbolic):
    """With `guarded`, an exponential that may overflow, or a divisor that may underflow to 0, is `Undefined`."""

    dtype = np.dtype(object)

    def __init__(self, guarded: bool) -> None:
        self._guarded = guarded
        self.doubt: Undefined | None = None
        """An undefined value that was compared. That gave False, as NaN would, but garbage could give True."""
        self.is_partial = False
        """Whether the kernel has a divisor, a logarithm or a root that is not shown to have a value on all inputs."""
        self.has_saturated = False
        self.faint: Undefined | None = None
        """A divisor, or a logarithm's argument, that is made of sigmoids or probabilities and so may underflow."""
        self._work = 0
        super().__init__()

    def _map(self, function: Callable[..., Any], *arrays: Array) -> np.ndarray:
        result = np.empty(np.broadcast(*arrays).shape, object)
        np.frompyfunc(function, len(arrays), 1)(*arrays, out=result)
        self._spend(result.size)
        return result

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _WORK_LIMIT:
            raise Unsupported('these shapes are too large for exact mode: use smaller ones, or mode="field"')

    def numbers(self, values: np.ndarray) -> Array:
        def number(x: float) -> Value:
            return Undefined("a NaN", None) if math.isnan(x) else x if math.isinf(x) else algebra.rational(x)

        return self._map(number, values)

    def undefined(self, dtype: np.dtype, reason: str, location: Location | None) -> Array:
        return np.array(Undefined(reason, location))

    def unknowns(self, name: str, shape: tuple[int, ...]) -> Array:
        self._spend(100 * math.prod(shape))
        serials = np.arange(math.prod(shape)).reshape(shape)
        return self._map(lambda i: algebra.power(algebra.atom("unknown", (name, i))), serials)

    def positive_unknown(self, name: str, near: float) -> Array:
        return np.array(algebra.power(algebra.atom("unknown", name, True)))

    def add(self, a: Array, b: Array) -> Array:
        return self._map(lambda a, b: a + b if type(a) is Number is type(b) else self._sum([a, b]), a, b)

    def _sum(self, values: list[Value]) -> Value:
        special = [x for x in values if not isinstance(x, Number)]
        if not special:
            return algebra.total(values)  # type: ignore[arg-type]
        if isinstance(special[0], Saturating) and all(isinstance(x, Saturating) for x in special):
            rest = [x for x in values if isinstance(x, Number)]
            if stability.bounds(algebra.total(rest))[0] >= 0:
                positive = [x.number for x in values if isinstance(x, Saturating)]
                return Saturating(algebra.total(rest + positive), special[0].location)
        return _undefined(special) or (special[0] if len(set(special)) == 1 else Undefined("inf - inf", self.location))

    def neg(self, x: Array) -> Array:
        return self._map(lambda x: _undefined([x]) if isinstance(x, Undefined) else -x, x)

    def mul(self, a: Array, b: Array) -> Array:
        return self._map(self._product, a, b)

    def _product(self, a: Value, b: Value) -> Value:
        if isinstance(a, Number) and isinstance(b, Number):
            if work := len(a.terms) * len(b.terms):
                self._spend(work)
                return a * b
            return ZERO
        if undefined := _undefined([a, b]):
            return undefined
        first, second = (x.sign if isinstance(x, Number) else x for x in (a, b))
        if isinstance(first, int | float) and isinstance(second, int | float) and first and second:
            return first * second
        return Undefined("infinity times a number that may be 0", self.location)

    def inverse(self, x: Array) -> Array:
        def inverse(x: Value) -> Value:
            if isinstance(x, Saturating):
                x, self.has_saturated = x.number, True
            if not isinstance(x, Number):
                return x if isinstance(x, Undefined) else ZERO
            self._needs(x, -1, 1)
            return self._vanishing(x) or (
                algebra.inverse(x) if x.terms else Undefined("a division by 0", self.location)
            )

        return self._map(inverse, x)

    def _needs(self, x: Number, *signs: int) -> None:
        if x.terms and not self.in_formula and x.sign not in signs:
            self.is_partial = True

    def _vanishing(self, x: Number) -> Undefined | None:
        if self._guarded and not self.in_formula:  # the formula is mathematics, and may exponentiate what it likes
            if stability.can_underflow(x):
                return Undefined("a sum of exponentials that may underflow to 0", self.location, is_unstable=True)
            if self.faint is None and stability.may_fade(x):
                self.faint = Undefined("a quotient of exponentials that may underflow to 0", self.location)
        return None

    def exp(self, x: Array) -> Array:
        def exp(x: Value) -> Value:
            if not isinstance(x, Number):
                return _undefined([x]) or (ZERO if x == -math.inf else x)
            result = algebra.exp(x)
            if self._guarded and not self.in_formula and not stability.cannot_overflow(x, result):
                return Saturating(result, self.location)
            return result

        return self._map(exp, x)

    def log(self, x: Array) -> Array:
        def log(x: Value) -> Value:
            if x == -math.inf or (isinstance(x, Number) and x.sign == -1):
                return Undefined("the logarithm of a negative number", self.location)
            if not isinstance(x, Number):
                return _undefined([x]) or x
            self._needs(x, 1)
            return self._vanishing(x) or (algebra.log(x) if x.terms else -math.inf)

        return self._map(log, x)

    def opaque(self, name: str, x: Array) -> Array:
        def apply(x: Value) -> Value:
            if isinstance(x, float) and name in ("tanh", "erf"):
                return algebra.rational(math.copysign(1, x))
            if not isinstance(x, Number):
                return _undefined([x]) or Undefined(f"{name} of infinity", self.location)
            if name == "sqrt":
                self._needs(x, 1)
            return algebra.power(algebra.atom(name, x, name == "sqrt" and x.sign == 1))

        return self._map(lambda x: ZERO if name == "tanh" and x == ZERO else apply(x), x)  # as in a tile's padding

    def max(self, a: Array, b: Array) -> Array:
        return self._map(lambda a, b: _largest([a, b]), a, b)

    def reduce(self, name: str, x: Array, axis: int) -> Array:
        rows = np.moveaxis(x, axis, -1)
        result = np.empty(rows.shape[:-1], object)
        for index in np.ndindex(result.shape):
            result[index] = (self._sum if name == "add" else _largest)(rows[index].tolist())
        return result

    def matmul(self, a: Array, b: Array) -> Array:
        finite = all(type(x) is Number for operand in (a, b) for x in operand.flat)
        if finite:  # most of a padded tile is zeros, and they can be left out
            used = (a != ZERO).reshape(-1, a.shape[-1]).any(0) & (b != ZERO).any(-1).reshape(-1, a.shape[-1]).any(0)
            a, b = a[..., used], b[..., used, :]
        return self.reduce("add", self.mul(a[..., None], b[..., None, :, :]), -2)

    def compare(self, name: str, a: Array, b: Array) -> Array:
        def difference(a: Value, b: Value) -> float:
            if undefined := _undefined([a, b]):
                self.doubt = self.doubt or undefined
                return math.nan
            if isinstance(a, Number) and isinstance(b, Number):
                if (sign := (a - b).sign) is None:
                    raise Unsupported(
                        'exact mode cannot follow a comparison that depends on the inputs; use mode="field"'
                    )
                return sign
            return 0 if a == b else (a if isinstance(a, float) else 0) - (b if isinstance(b, float) else 0)

        return FUNCTIONS[name](self._map(difference, a, b).astype(float), 0)

    def concrete(self, x: Array, dtype: np.dtype) -> Array:
        def value(x: Value) -> float:
            if (constant := x.constant if isinstance(x, Number) else x) is None or isinstance(constant, Undefined):
                raise Unsupported(
                    "exact mode cannot take the bits or the integer part of a number that it does not know"
                )
            return float(constant)

        return self._map(value, x).astype(float).astype(dtype)


def same(a: Value, b: Value) -> bool:
    """Whether two values are shown equal for all inputs."""
    if isinstance(a, Number) and isinstance(b, Number):
        return a == b or algebra.is_zero(a - b)
    return isinstance(a, float) and a == b


def _undefined(values: list[Any]) -> Undefined | None:
    """The first, as the result of an operation on it."""
    found = next((x for x in values if isinstance(x, Undefined)), None)
    return Undefined(found.reason, found.location, is_unstable=True) if isinstance(found, Saturating) else found


def _largest(values: list[Value]) -> Value:
    numbers = [x for x in values if isinstance(x, Number)]
    return _undefined(values) or (
        math.inf if math.inf in values else algebra.maximum(numbers) if numbers else -math.inf
    )
