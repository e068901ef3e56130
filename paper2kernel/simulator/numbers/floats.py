"""The float domain: every operation rounds to its own type, as IEEE 754 prescribes."""

import math
from collections.abc import Callable

import numpy as np

from ..errors import Location, Unsupported
from ..running.ir import Array


def _in_float64(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, *rest: np.asarray(function(x.astype(np.float64), *rest)).astype(x.dtype)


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
    "eq": np.equal,  # all five are false for a NaN
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


class Floats:
    """numpy's floats, and ml_dtypes' for bf16 and fp8. See `Domain` for the methods."""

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
