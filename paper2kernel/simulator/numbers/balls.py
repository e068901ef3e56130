"""The ball domain: the value on one chosen real input, in float64, with a bound on its error.

It finds counterexamples. The radius covers float64's own rounding, and a unit in the last place of each constant that
was rounded to fp32. So two balls that lie apart differ over the reals, however ill-conditioned the input is.

A value that is ±inf or NaN is truly so. One of which too little is known is 0 with an infinite radius.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import Location, Unsupported
from ..running.ir import Array
from .floats import FUNCTIONS
from .margins import MIRRORED, Margins, Site
from .symbolic import LOG2E, STEPS, Symbolic

_PARTS = np.dtype([("value", "f8"), ("radius", "f8"), ("origin", "i8")])
_CONSTANT, _SCALAR, _TENSOR = range(3)  # origins; each greater one is the number of a fault that the value came through
_EPSILON, _TINY, _HUGE = 2.0**-51, 1e-150, 1e150  # no product of two known values leaves float64's range
_OVERFLOW, _UNDERFLOW = 88.73, -104  # the exponents between which fp32 holds an exponential
_SPARE_STEPS = 5000
_OVERHEAD = 1000  # the cost of an operation, in elements


class Balls(Symbolic):
    """See `Symbolic` for the methods.

    Args:
        samples: The value of each array of unknowns.
        strict: A formula has no value where it divides by 0 or takes the logarithm of 0.
        narrow: Exponentials overflow and underflow as fp32's do.
        like: The domain of another run. This one gives up if it takes far more steps, as in a loop that never ends.
    """

    dtype = np.dtype((np.void, _PARTS.itemsize))  # as in the field, for speed

    def __init__(
        self, samples: Mapping[str, np.ndarray], strict: bool, narrow: bool = False, like: Symbolic | None = None
    ) -> None:
        self._samples, self.is_strict, self._narrow = samples, strict, narrow
        self._step_limit = 10 * like.steps + _SPARE_STEPS if like else math.inf
        self._faults: dict[tuple[str, Location | None], int] = {}
        self.work = 0
        self.margins = Margins()
        self.is_blurred = False
        """Whether rounding may have decided a comparison. If so, the run shows nothing."""
        self.has_rounded_constant = False
        self.has_kink = False
        """Whether the formula took a maximum of equal numbers, or ordered them. It may have no derivative there."""
        self.has_left_range = False
        """Whether an exponential overflowed, or what underflowed to 0 was divided by or compared."""
        super().__init__()

    def opened(self, x: Array) -> Array:
        return np.asarray(x).view(_PARTS)

    def any_finite(self, x: Array) -> Array:
        """Numbers that every finite one is close to, wherever x has a value."""
        u, _, origin = _parts(x)
        return self._make(u, 1e100, origin)

    def fault(self, x: Array) -> str | None:
        """Where one opened number lost its value, if it did."""
        for (reason, location), origin in self._faults.items():
            if origin == x["origin"]:
                return f"{reason} at {location}" if location else reason
        return None

    def _origin(self, reason: str, location: Location | None) -> int:
        return self._faults.setdefault((reason, location), _TENSOR + 1 + len(self._faults))

    def _make(self, value: Any, radius: Any, origin: Any, fault: str = "a NaN", lost: Any = False) -> np.ndarray:
        """A NaN that is new gets the `fault`. Nothing is known of the lanes that are `lost`."""
        x = np.empty(np.shape(value), _PARTS)
        self.work += x.size + _OVERHEAD
        if self.steps > self._step_limit:
            raise Unsupported("the kernel runs far longer on this input than on others")
        known = np.asarray(abs(value) + radius < _HUGE)
        if not known.all() or (lost is not False and lost.any()):
            lost = lost | (np.isfinite(value) & ~known)
            radius = np.where(known, radius, 0)
            if lost.any():
                value, radius = np.where(lost, 0, value), np.where(lost, np.inf, radius)
            if (new := np.isnan(value) & (origin <= _TENSOR)).any():
                origin = np.where(new, self._origin(fault, self.location), origin)
        x["value"], x["radius"], x["origin"] = value, radius, origin
        return x.view(self.dtype)

    def numbers(self, values: np.ndarray) -> Array:
        return self._make(values, 0.0, _CONSTANT)

    def constant(self, values: Array) -> Array:
        """One that needs more than 12 bits, and is no small integer, may have been rounded."""
        self.reads_fractions = False  # the radius takes in whatever was meant
        x = super().constant(values)
        value, radius, _ = _parts(x)
        size = abs(value)
        rounded = (np.frexp(size)[0] * 2**12 % 1 > 0) & ((size % 1 > 0) | (size > 2**24))
        self.has_rounded_constant |= bool(np.any(rounded & (radius == 0)))
        radius += np.where(rounded, size * 2.0**-23, 0)
        return x

    def undefined(self, dtype: np.dtype, reason: str, location: Location | None) -> Array:
        return self._make(np.nan, 0.0, self._origin(reason, location))

    def unknowns(self, name: str, shape: tuple[int, ...]) -> Array:
        return self._make(self._samples[name], 0.0, _TENSOR)

    def positive_unknown(self, name: str, near: float) -> Array:
        return self._make(near, near * _EPSILON, _CONSTANT if near == LOG2E else _SCALAR)

    def add(self, a: Array, b: Array) -> Array:
        (u, r, i), (v, s, j) = _parts(a), _parts(b)
        value = u + v
        rounding = np.minimum(abs(value) * _EPSILON, np.minimum(abs(u), abs(v)))
        return self._make(value, r + s + rounding, np.maximum(i, j), "inf - inf")

    def neg(self, x: Array) -> Array:
        u, r, origin = _parts(x)
        return self._make(-u, r, origin)

    def mul(self, a: Array, b: Array) -> Array:
        (u, r, i), (v, s, j) = _parts(a), _parts(b)
        value, most_a, most_b = u * v, abs(u) + r, abs(v) + s
        radius = _rounded(value, most_a * s + abs(v) * r)
        if (small := abs(value) < _TINY).any():  # it may have underflowed
            radius = radius + np.minimum(np.minimum(most_a, most_b), _TINY) * small
        lost = False if np.isfinite(value).all() else (np.isinf(u) & _near_zero(b)) | (np.isinf(v) & _near_zero(a))
        return self._make(value, radius, np.maximum(i, j), "0 times infinity", lost)

    def inverse(self, x: Array) -> Array:
        u, r, origin = _parts(x)
        self._note_edge("divisor", x)
        radius = _rounded(1 / u, r / (abs(u) * (abs(u) - r)))
        return self._at_pole(x, self._make(1 / u, radius, origin, lost=_near_zero(x)), "a division by 0")

    def exp(self, x: Array) -> Array:
        u, r, origin = _parts(x)
        value = np.exp(u)
        rounding = np.where(np.isinf(u), 0, value * np.minimum(abs(u), _EPSILON) + _TINY * (value < _TINY))
        radius, lost = -np.exp(u + r) * np.expm1(-r) + rounding, np.isinf(value) & np.isfinite(u)
        if self._narrow:
            finite = np.isfinite(u)
            for beyond, limit, verb in (u - r > _OVERFLOW, np.inf, "overflow"), (u + r < _UNDERFLOW, 0, "underflow"):
                if (beyond := beyond & finite).any():
                    self.has_left_range |= limit > 0
                    origin = np.where(beyond, self._origin(f"an exponential that may {verb}", self.location), origin)
                    value, radius, lost = np.where(beyond, limit, value), np.where(beyond, 0, radius), lost & ~beyond
        return self._make(value, radius, origin, lost=lost)

    def log(self, x: Array) -> Array:
        u, r, origin = _parts(x)
        self._note_edge("argument", x)
        value = np.log(u)
        radius = r / (u - r) + abs(value) * _EPSILON
        result = self._make(value, radius, origin, "the logarithm of a negative number", _near_zero(x))
        return self._at_pole(x, result, "the logarithm of 0")

    def _at_pole(self, x: Array, result: Array, reason: str) -> Array:
        (u, r, origin), parts = _parts(x), self.opened(result)
        if (pole := (u == 0) & (r == 0)).any():
            self.has_left_range |= bool(np.any(pole & (origin > _TENSOR)))
            parts["origin"][pole & (origin <= _TENSOR)] = self._origin(reason, self.location)
            if self.is_strict and self.in_formula:
                parts["value"][pole] = np.nan
        return result

    def opaque(self, name: str, x: Array) -> Array:
        (u, r, origin), function = _parts(x), FUNCTIONS[name]
        value = function(u)
        if name == "sqrt":
            self._note_edge("argument", x)
            radius = _rounded(value, np.where(r > 0, r / value, 0))
            return self._make(value, radius, origin, "the square root of a negative number", _near_zero(x))
        if name in STEPS:
            return self._make(value, 0.0, origin, lost=np.isfinite(u) & (function(u - r) != function(u + r)))
        return self._make(value, 2 * r + abs(value) * _EPSILON, origin, f"{name} of infinity")  # no slope reaches 2

    def max(self, a: Array, b: Array) -> Array:
        self._note_pair("extreme", a, b)
        return self._larger(a, b)

    def min(self, a: Array, b: Array) -> Array:
        self._note_pair("extreme", a, b)
        return self.neg(self._larger(self.neg(a), self.neg(b)))

    def _larger(self, a: Array, b: Array) -> Array:
        """Of a maximum with a NaN nothing is known, since a GPU's may ignore it."""
        (u, r, i), (v, s, j) = _parts(a), _parts(b)
        value = np.maximum(u, v)
        radius = np.fmax(np.fmax(r - (value - u), s - (value - v)), 0)
        return self._make(value, radius, np.maximum(i, j), lost=np.isnan(value))

    def reduce(self, name: str, x: Array, axis: int) -> Array:
        u, r, origin = _parts(x)
        if name == "add":
            radius = r.sum(axis) + abs(u).sum(axis) * _EPSILON * (u.shape[axis] - 1)
            return self._make(u.sum(axis), radius, origin.max(axis, initial=0), "inf - inf")
        if (fixed := (origin == _CONSTANT) & np.isfinite(u)).any():  # such as the `other` of a masked load
            rivals = np.where(origin == _CONSTANT, -np.inf, u).max(axis)
            constants = np.where(fixed, u, -np.inf).max(axis)
            self._note_constants("extreme", rivals, constants, np.isfinite(rivals) & np.isfinite(constants))
        value = u.max(axis)
        if self.in_formula:
            self.has_kink |= bool((((u == np.expand_dims(value, axis)) & np.isfinite(u)).sum(axis) > 1).any())
        radius = np.fmax(r - (np.expand_dims(value, axis) - u), 0).max(axis)
        return self._make(value, radius, origin.max(axis), lost=np.isnan(value))

    def matmul(self, a: Array, b: Array) -> Array:
        (u, r, i), (v, s, j) = (map(np.ascontiguousarray, _parts(x)) for x in (a, b))
        value = u @ v
        radius = (abs(u) + r) @ (s + abs(v) * _EPSILON * u.shape[-1]) + r @ abs(v)
        if (small := abs(value) < _TINY).any():
            radius += _TINY * (small & (np.sign(abs(u) + r) @ np.sign(abs(v) + s) > 0))
        unsure = (np.isinf(u).any() and _near_zero(b).any()) or (np.isinf(v).any() and _near_zero(a).any())
        origin = np.maximum(i.max(-1, keepdims=True, initial=0), j.max(-2, keepdims=True, initial=0))
        return self._make(value, radius, origin, "0 times infinity, or inf - inf,", ~np.isfinite(value) & unsure)

    def compare(self, name: str, a: Array, b: Array) -> Array:
        (u, r, i), (v, s, j) = _parts(a), _parts(b)
        self._note_pair(name, a, b)
        self.has_left_range |= self._narrow and bool(np.any((u == 0) & (i > _TENSOR) | (v == 0) & (j > _TENSOR)))
        twins = (u == v) & (r == s) & (r < np.inf)  # the same computation twice
        self.is_blurred |= bool(np.any((abs(u - v) <= r + s) & (r + s > 0) & ~twins & (np.maximum(i, j) > _CONSTANT)))
        return FUNCTIONS[name](u, v)

    def fixed(self, x: Array) -> np.ndarray | None:
        u, _, origin = _parts(x)
        return np.asarray(u) if (origin == _CONSTANT).all() else None

    def concrete(self, x: Array, dtype: np.dtype) -> Array:
        u, r, origin = _parts(x)
        self.used.add("concrete")
        result = np.asarray(u).astype(dtype)
        reach = r + abs(result.astype(float) - u)
        self.is_blurred |= bool(np.any((abs(u - np.round(u)) <= reach) & (reach > 0) & (origin > _CONSTANT)))
        return result

    def _note_edge(self, test: str, x: Array) -> None:
        if not self.in_formula:
            u, r, origin = _parts(x)
            self.margins.note(Site(self.location, test, 0.0, False), u[(origin >= _TENSOR) & np.isfinite(u + r)])

    def _note_pair(self, test: str, a: Array, b: Array) -> None:
        a, b = np.broadcast_arrays(a, b)
        (u, r, i), (v, s, j) = _parts(a), _parts(b)
        known = (r + s < np.inf) & ~np.isnan(u) & ~np.isnan(v)
        if self.in_formula and test != "eq":
            self.has_kink |= bool(np.any(known & (abs(u - v) <= r + s) & (np.maximum(i, j) >= _TENSOR)))
        if test == "extreme":
            known &= np.isfinite(u) & np.isfinite(v)
        else:
            both = known & ((np.minimum(i, j) >= _TENSOR) | ((i == _SCALAR) & (j == _SCALAR)))
            self.margins.note(Site(self.location, test, None, self.in_formula), _difference(u[both], v[both]))
        self._note_constants(test, u, v, known & (j < _TENSOR) & (i > j))
        self._note_constants(MIRRORED.get(test, test), v, u, known & (i < _TENSOR) & (j > i))

    def _note_constants(self, test: str, values: Array, constants: Array, lanes: Array) -> None:
        if lanes.any():
            values, constants = np.asarray(values)[lanes], np.asarray(constants)[lanes]
            for c in sorted({float(constants.min()), float(constants.max())}):  # the ends of a table of them
                self.margins.note(Site(self.location, test, c, self.in_formula), _difference(values[constants == c], c))


def _parts(x: Array) -> tuple[Array, Array, Array]:
    x = np.asarray(x).view(_PARTS)
    return x["value"], x["radius"], x["origin"]


def _difference(a: Array, b: Array) -> Array:
    return np.where(a == b, 0, a - b)  # equal infinities differ by 0


def _near_zero(x: Array) -> Array:
    """Where the number may be 0, and may not be."""
    u, r, _ = _parts(x)
    return (abs(u) <= r) & (r > 0)


def _rounded(value: Array, radius: Array) -> Array:
    """The radius after a product, quotient or root. One of exact numbers that fits in fp32 was not rounded."""
    return radius + abs(value) * _EPSILON * ((radius > 0) | (value != value.astype(np.float32)))
