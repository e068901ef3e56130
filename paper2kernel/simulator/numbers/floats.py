"""The float domain: every operation rounds to its own type, as IEEE 754 prescribes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Location, Unsupported
from ..running.ir import Array


def _in_float64(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, *rest: np.asarray(function(x.astype(np.float64), *rest)).astype(x.dtype)


def _special(function: Callable[[Any, Any], Any]) -> Callable[..., Array]:
    """A rare function, from mpmath, which is its first argument. It is NaN where it has no real value."""

    def one(x: float) -> float:
        import mpmath

        try:
            return float(function(mpmath, mpmath.mpf(x)))
        except (TypeError, ValueError):
            return math.nan

    return _in_float64(np.vectorize(one, otypes=[float]))


_erfc = np.vectorize(math.erfc, otypes=[float])

FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "rem": np.fmod,
    "neg": np.negative,
    "abs": np.abs,
    "max": np.fmax,  # max and min ignore a NaN; maximum and minimum return it
    "min": np.fmin,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "fma": _in_float64(lambda a, b, c: a * b + c),
    "rsqrt": _in_float64(lambda x: 1 / np.sqrt(x)),
    "erf": _in_float64(np.vectorize(math.erf, otypes=[float])),
    "pow": np.power,
    **{
        name: getattr(np, name)
        for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "sin", "cos", "tanh", "floor", "ceil")
    },
    **{name: getattr(np, name) for name in ("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "asinh", "acosh")},
    **{name: getattr(np, name) for name in ("atanh", "log10", "cbrt", "hypot", "trunc", "rint", "copysign")},
    "nextafter": np.nextafter,
    "round": _in_float64(lambda x: np.trunc(x + np.copysign(0.5, x))),
    "remainder": _in_float64(lambda x, y: x - y * np.rint(x / y)),
    "rcp": np.reciprocal,
    "rcbrt": _in_float64(lambda x: 1 / np.cbrt(x)),
    "exp10": _in_float64(lambda x: 10**x),
    "ldexp": _in_float64(lambda x, n: x * np.exp2(n.astype(float))),
    "fdim": _in_float64(lambda x, y: np.maximum(x - y, 0)),
    "saturate": _in_float64(lambda x: np.fmin(np.fmax(x, 0), 1)),
    "sinpi": _in_float64(lambda x: np.sin(np.pi * np.fmod(x, 2))),
    "cospi": _in_float64(lambda x: np.cos(np.pi * np.fmod(x, 2))),
    "erfc": _in_float64(_erfc),
    "normcdf": _in_float64(lambda x: _erfc(-x / math.sqrt(2)) / 2),
    "erfcx": _special(lambda mp, x: mp.exp(x * x) * mp.erfc(x)),
    "erfinv": _special(lambda mp, x: mp.erfinv(x)),
    "lgamma": _special(lambda mp, x: mp.inf if mp.isint(x) and x <= 0 else mp.loggamma(x).real),
    "tgamma": _special(lambda mp, x: mp.gamma(x)),
    **{f"j{n}": _special(lambda mp, x, n=n: mp.besselj(n, x)) for n in (0, 1)},  # type: ignore[misc]
    **{f"y{n}": _special(lambda mp, x, n=n: mp.bessely(n, x)) for n in (0, 1)},  # type: ignore[misc]
    **{f"cyl_bessel_i{n}": _special(lambda mp, x, n=n: mp.besseli(n, x)) for n in (0, 1)},  # type: ignore[misc]
    "eq": np.equal,  # all five are false for a NaN
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


class Floats:
    """numpy's floats, and ml_dtypes' for bf16 and fp8. See `Domain` for the methods."""

    defers = False

    def constant(self, values: Array) -> Array:
        return values

    def undefined(self, dtype: np.dtype, reason: str, location: Location | None) -> Array:
        return dtype.type(np.nan)

    def concrete(self, x: Array, dtype: np.dtype) -> Array:
        return x

    def convert(self, x: Array, dtype: np.dtype, toward_zero: bool) -> Array:
        nearest = x.astype(dtype)
        if not toward_zero:
            return nearest
        overshot = np.abs(nearest.astype(x.dtype)) > np.abs(x)
        return (nearest.view(f"u{dtype.itemsize}") - overshot).view(dtype)

    def function(self, name: str, location: Location | None) -> Callable[..., Array]:
        if name not in FUNCTIONS:
            raise Unsupported(f"the simulator does not know the function {name}")
        return FUNCTIONS[name]

    def reduction(self, name: str, location: Location | None) -> Callable[[Array, int], Array]:
        fold = {"add": np.add, "max": np.fmax, "maximum": np.maximum}[name]

        def reduce(x: Array, axis: int) -> Array:
            rows = x if axis == x.ndim - 1 else np.moveaxis(x, axis, -1)
            return fold.reduce(np.ascontiguousarray(rows), -1)  # only along a contiguous axis does numpy add as a tree

        return reduce

    def dot(self, a: Array, b: Array, c: Array, tf32: bool) -> Array:
        if tf32 and a.dtype == np.float32:  # tensor cores ignore the last 13 bits
            a, b = ((x.view(np.int32) & -(1 << 13)).view(np.float32) for x in (a, b))
        wide = np.promote_types(c.dtype, np.float32)
        product = np.ascontiguousarray(a, wide) @ np.ascontiguousarray(b, wide)
        return (product + c).astype(c.dtype, copy=False)
