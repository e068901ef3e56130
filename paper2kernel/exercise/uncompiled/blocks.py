"""What a kernel computes with, and Triton's rules for its types and shapes."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paper2kernel.simulator.running.integers import INTEGER_OPERATIONS, from_float

from ..advice import NEEDS_CONSTANT
from .program import current, lacking

Shape = tuple[int, ...]

_MOST_ELEMENTS = 1 << 20


@dataclass(frozen=True)
class DType:
    """A type of number, or of pointer to an `element_ty`. A pointer is held as a number: see `memory.py`."""

    numpy: np.dtype
    element_ty: "DType | None" = None

    def __repr__(self) -> str:
        if self.element_ty:
            return f"pointer<{self.element_ty}>"
        return self.numpy.name.replace("float", "fp").replace("bool", "int1")

    def is_floating(self) -> bool:
        return self.numpy.kind == "f"

    def is_int(self) -> bool:
        return not self.is_floating() and not self.element_ty


BOOL, INT32, INT64, FLOAT32 = (DType(np.dtype(name)) for name in ("bool", "int32", "int64", "float32"))


@dataclass(frozen=True)
class Block:
    """Triton's `tensor`, while a kernel is read: its numbers are not known yet. A scalar has the shape ()."""

    variable: str
    dtype: DType
    shape: Shape

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape) or ''}"

    def __bool__(self) -> bool:
        raise TypeError(NEEDS_CONSTANT)


def name_of(x: Any) -> str:
    return x.variable if isinstance(x, Block) else current().constant(x)


def apply(function: Callable[..., Any], *operands: Any, dtype: DType, shape: Shape) -> Block:
    """The block that `function` will give, of the arrays behind blocks and of constants."""
    return Block(current().compute(f"{name_of(function)}({', '.join(map(name_of, operands))})"), dtype, shape)


def constant(x: Any) -> Any:
    if isinstance(x, Block):
        raise TypeError(NEEDS_CONSTANT)
    return x


def valid(shape: Sequence[Any]) -> Shape:
    for axis, size in enumerate(shape):
        if not isinstance(size, int):
            raise TypeError(f"Shape element {axis} must have type `constexpr[int]`, got {size!r}")
        if size < 1 or size.bit_count() != 1:
            raise ValueError(f"Shape element {axis} must be a power of 2")
    if math.prod(shape) > _MOST_ELEMENTS:
        raise ValueError(f"numel ({math.prod(shape)}) exceeds triton maximum tensor numel ({_MOST_ELEMENTS})")
    return tuple(shape)


def type_of(x: Any) -> DType:
    """That of a block, or the one that a Python number gets."""
    match x:
        case Block():
            return x.dtype
        case bool():
            return BOOL
        case int() if -(2**63) <= x < 2**63:
            return INT32 if -(2**31) <= x < 2**31 else DType(np.dtype("uint32")) if 0 < x < 2**32 else INT64
        case float():
            fits = x == 0 or not math.isfinite(x) or 2**-126 <= abs(x) <= float(np.finfo(np.float32).max)
            return FLOAT32 if fits else DType(np.dtype("float64"))
    raise TypeError(f"cannot convert a {type(x).__name__!r} object to a tensor")


def _convert(x: Any, dtype: np.dtype) -> Any:
    return from_float(x, dtype)[()] if x.dtype.kind == "f" and dtype.kind != "f" else x.astype(dtype)


def cast(x: Any, dtype: DType | None = None) -> Block:
    """A block or a Python number, as a block of `dtype` or else of its own type."""
    own = type_of(x)
    dtype = own if dtype is None else dtype
    if not isinstance(dtype, DType):
        raise TypeError(f"a dtype is one such as tl.float32, not {dtype!r}")
    if own != dtype and (own.element_ty or dtype.element_ty):
        if own.is_floating() or dtype.is_floating():
            raise TypeError(f"invalid operands of type {own} and {dtype}")
        raise lacking("a cast of a pointer")
    if not isinstance(x, Block):
        return Block(name_of(np.array(x).astype(dtype.numpy)[()]), dtype, ())
    return x if own == dtype else apply(_convert, x, dtype.numpy, dtype=dtype, shape=x.shape)


def common_shape(*blocks: Block) -> Shape:
    try:
        return valid(np.broadcast_shapes(*(block.shape for block in blocks)))
    except ValueError as error:
        if "numel" in str(error):
            raise
        shapes = " and ".join(str(list(block.shape)) for block in blocks)
        raise ValueError(f"Cannot make_shape_compatible: incompatible dimensions, {shapes}") from None


def _spread(x: Any, shape: Shape) -> np.ndarray:
    full = np.empty(shape, x.dtype)
    full[...] = x
    return full


def spread(x: Block, shape: Shape) -> Block:
    return x if x.shape == shape else apply(_spread, x, shape, dtype=x.dtype, shape=shape)


def _rank(dtype: DType) -> tuple[int, int, bool]:
    return "biuf".index(dtype.numpy.kind.replace("u", "i")), dtype.numpy.itemsize, dtype.numpy.kind == "u"


def promoted(*operands: Any, dividing: bool = False) -> list[Block]:
    """The operands in the type that they are computed in. A Python number never widens a block of its own kind."""
    types = [type_of(x) for x in operands]
    if any(dtype.element_ty for dtype in types):
        raise TypeError(f"invalid operands of type {' and '.join(map(str, types))}")
    widest = max(types, key=_rank)
    of_blocks = max((x.dtype for x in operands if isinstance(x, Block)), key=_rank, default=widest)
    dtype = of_blocks if _rank(of_blocks)[0] == _rank(widest)[0] else widest
    for x in operands:
        if isinstance(x, int) and dtype.numpy.kind in "iu" and np.array(x).astype(dtype.numpy) != x:
            raise ValueError(f"Scalar {x} is out of range for type {dtype}")
    return [cast(x, FLOAT32 if dividing and dtype.numpy == np.float16 else dtype) for x in operands]


_COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_ON_BITS = {operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift, operator.floordiv}
_TOWARDS_ZERO: dict[Any, Callable[..., Any]] = {
    operator.floordiv: INTEGER_OPERATIONS["arith.divsi"],
    operator.mod: np.fmod,
}


def binary(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """One of Python's operators."""
    if not isinstance(a, Block) and not isinstance(b, Block):
        return function(a, b)
    if function is operator.pow:
        raise TypeError("a tensor has no __pow__")
    if function is operator.add and type_of(b).element_ty:
        a, b = b, a
    if function in (operator.add, operator.sub) and type_of(a).element_ty and type_of(b).is_int():
        b = cast(b, INT64)
        return apply(function, a, b, dtype=a.dtype, shape=common_shape(a, b))
    a, b = promoted(a, b, dividing=function in (operator.truediv, operator.mod))
    if function in _ON_BITS and a.dtype.is_floating():
        raise TypeError(f"invalid operands of type {a.dtype} and {b.dtype}: this operator takes integers")
    if function is operator.truediv and a.dtype.is_int():
        a, b = cast(a, FLOAT32), cast(b, FLOAT32)
    if function in (operator.add, operator.sub) and a.dtype == BOOL:
        function = operator.xor  # one bit wraps around
    dtype = BOOL if function in _COMPARISONS else a.dtype
    return apply(_TOWARDS_ZERO.get(function, function), a, b, dtype=dtype, shape=common_shape(a, b))


def unary(function: Callable[[Any], Any], x: Any) -> Any:
    if not isinstance(x, Block):
        return function(x)
    if function is operator.neg and not x.dtype.element_ty:
        return binary(operator.sub, cast(0, x.dtype), x)
    if (function is operator.invert and x.dtype.is_int()) or (function is operator.not_ and x.dtype == BOOL):
        return apply(operator.invert, x, dtype=x.dtype, shape=x.shape)
    raise TypeError(f"wrong type argument to unary {function.__name__.rstrip('_')} ({x})")
