"""Integer arithmetic as a GPU does it: it wraps around, and division truncates toward zero."""

import operator
from collections.abc import Callable

import numpy as np

from .ir import Array


def expand(x: Array, shape: tuple[int, ...]) -> np.ndarray:
    """A value at the full shape of its type."""
    x = np.asarray(x)
    if x.shape == shape:
        return x
    full = np.empty(shape, x.dtype)
    full[...] = x
    return full


def element_offsets(shape: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """The offset of each element of a view from its first one."""
    offsets = np.zeros(shape, np.int64)
    for index, stride in zip(np.indices(shape, sparse=True), strides, strict=True):
        offsets += index * stride
    return offsets


def unsigned(x: Array) -> Array:
    """The same bits, read as unsigned. The IR's integers are held as signed ones, and i1 as bool."""
    return x.view(f"u{x.dtype.itemsize}")


def signed(x: Array) -> Array:
    """The same bits, read as signed: the i1 that is set is -1."""
    return -x.astype(np.int8) if x.dtype == bool else x


def _on_unsigned(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda a, b: function(unsigned(a), unsigned(b)).view(a.dtype)


def _high_half_of_product(a: Array, b: Array) -> Array:
    wide = np.uint64 if a.dtype.itemsize < 8 else object
    product = np.asarray(a).astype(wide) * np.asarray(b).astype(wide)
    return np.asarray(product >> 8 * a.dtype.itemsize).astype(a.dtype)


INTEGER_OPERATIONS: dict[str, Callable[..., Array]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "arith.remsi": np.fmod,
    "arith.divui": _on_unsigned(operator.floordiv),
    "arith.remui": _on_unsigned(operator.mod),
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "arith.minui": _on_unsigned(np.minimum),
    "arith.maxui": _on_unsigned(np.maximum),
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.shrui": _on_unsigned(operator.rshift),
    "math.absi": np.abs,
    "tt.mulhiui": _on_unsigned(_high_half_of_product),
}


def comparison(predicate: str) -> Callable[..., Array]:
    """arith.cmpi with the predicate eq, ne, slt, ult and so on."""
    if predicate in ("eq", "ne"):
        return getattr(operator, predicate)
    compare, read = getattr(operator, predicate[1:]), signed if predicate[0] == "s" else unsigned
    return lambda a, b: compare(read(a), read(b))


def from_float(x: Array, dtype: np.dtype) -> Array:
    """Truncate floats to integers. NaN gives 0 and what does not fit saturates."""
    if dtype == np.bool_:
        return x != 0
    limits, x = np.iinfo(dtype), np.nan_to_num(x.astype(np.float64))
    return np.where(x >= limits.max, dtype.type(limits.max), np.maximum(x, limits.min).astype(dtype))
