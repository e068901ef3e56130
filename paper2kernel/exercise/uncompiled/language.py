"""The functions of `triton.language` that the stand-in has. Each checks its arguments, and adds to the program."""

import math
import operator
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import Any

import numpy as np

from paper2kernel.simulator.numbers.floats import FUNCTIONS as ON_FLOATS
from paper2kernel.simulator.numbers.floats import Floats

from .blocks import (
    BOOL,
    FLOAT32,
    INT32,
    Block,
    DType,
    Shape,
    apply,
    binary,
    cast,
    common_shape,
    constant,
    name_of,
    promoted,
    spread,
    valid,
)
from .memory import ACCESSES
from .program import current, lacking

PropagateNan = Enum("PropagateNan", "NONE ALL")

_FLOATS = Floats()
_FOLDS: dict[str, Callable[..., Any]] = {
    "sum": _FLOATS.reduction("add", None),
    "max": _FLOATS.reduction("max", None),
    "min": np.fmin.reduce,
    "argmax": np.argmax,
    "argmin": np.argmin,
}


def _of_grid(field: str, axis: int) -> Block:
    if constant(axis) not in (0, 1, 2):
        raise ValueError(f"program_id axis must be 0, 1, or 2 but got {axis}")
    return Block(current().compute(f"{name_of(np.int32)}(memory.{field}[{axis:d}])"), INT32, ())


def program_id(axis: int) -> Block:
    return _of_grid("program", axis)


def num_programs(axis: int) -> Block:
    return _of_grid("grid", axis)


def arange(start: int, end: int) -> Block:
    if not isinstance(start, int) or not isinstance(end, int):
        raise ValueError("arange's arguments must be of type tl.constexpr")
    if start >> 32 or end >> 32:
        raise ValueError("arange must fit in int32")
    if end <= start:
        raise ValueError("arange's end argument must be greater than the start argument")
    if (end - start).bit_count() != 1:
        raise ValueError("arange's range must be a power of 2")
    return apply(np.arange, start, end, 1, INT32.numpy, dtype=INT32, shape=valid([end - start]))


def full(shape: Sequence[int], value: Any, dtype: DType) -> Block:
    if cast(value).shape:
        raise ValueError("only accepts size-1 tensor")
    return spread(cast(value, dtype), valid(shape))


def zeros(shape: Sequence[int], dtype: DType) -> Block:
    return full(shape, 0, dtype)


def zeros_like(input: Block) -> Block:
    return zeros(input.shape, input.dtype)


def _listed(sizes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Triton takes `f(x, 2, 4)` and `f(x, (2, 4))` alike."""
    return sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple) else sizes


def _reshaped(x: np.ndarray, shape: Shape) -> np.ndarray:
    return x.reshape(shape)


def reshape(input: Block, *shape: Any, can_reorder: bool = False) -> Block:
    new = valid(_listed(shape))
    if math.prod(new) != math.prod(input.shape):
        raise ValueError("reshape() cannot change total number of elements in tensor")
    return apply(_reshaped, input, new, dtype=input.dtype, shape=new)


def ravel(x: Block, can_reorder: bool = False) -> Block:
    return reshape(x, math.prod(x.shape))


def _axis(axis: Any, rank: int) -> int:
    if not -rank <= constant(axis) < rank:
        raise ValueError(f"invalid axis {axis}. Expected {-rank} <= axis < {rank}")
    return axis % rank


def expand_dims(input: Any, axis: int) -> Block:
    input = cast(input)
    axis = _axis(axis, len(input.shape) + 1)
    return reshape(input, *input.shape[:axis], 1, *input.shape[axis:])


def index(x: Block, axes: Any) -> Block:
    """`x[axes]`, which can only add axes."""
    for axis, item in enumerate(axes if isinstance(axes, tuple) else [axes]):
        if item is None:
            x = expand_dims(x, min(axis, len(x.shape)))
        elif item != slice(None):
            raise ValueError(f"unsupported tensor index: {item}")
    return x


def broadcast_to(input: Any, *shape: Any) -> Block:
    input, new = cast(input), valid(_listed(shape))
    if input.shape and (len(input.shape) != len(new) or common_shape(input, Block("", BOOL, new)) != new):
        raise ValueError(f"Cannot broadcast {list(input.shape)} to {list(new)}")
    return spread(input, new)


def permute(input: Block, *dims: Any) -> Block:
    dims = _listed(dims)
    if sorted(map(constant, dims)) != list(range(len(input.shape))):
        raise ValueError(f"permute dims must be a permutation of the axes of {input}, but were {dims}")
    return apply(np.ndarray.transpose, input, dims, dtype=input.dtype, shape=tuple(input.shape[d] for d in dims))


def trans(input: Block, *dims: Any) -> Block:
    if not dims and (rank := len(input.shape)) < 2:
        raise ValueError("tl.trans invoked with a 0- or 1-dimensional tensor")
    return permute(input, *(dims or (*range(rank - 2), rank - 1, rank - 2)))


def _elementwise(function: Callable[..., Any], *operands: Any) -> Block:
    blocks = promoted(*map(cast, operands))
    return apply(function, *blocks, dtype=blocks[0].dtype, shape=common_shape(*blocks))


def _mathematical(name: str, x: Any) -> Block:
    if (dtype := cast(x).dtype).numpy not in (np.float32, np.float64):
        raise ValueError(f"Expected dtype ['fp32', 'fp64'] but got {dtype}")
    return _elementwise(ON_FLOATS[name], x)


def maximum(x: Any, y: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> Block:
    return _elementwise(np.maximum if PropagateNan(propagate_nan) == PropagateNan.ALL else np.fmax, x, y)


def minimum(x: Any, y: Any, propagate_nan: PropagateNan = PropagateNan.NONE) -> Block:
    return _elementwise(np.minimum if PropagateNan(propagate_nan) == PropagateNan.ALL else np.fmin, x, y)


def where(condition: Any, x: Any, y: Any) -> Block:
    are_pointers = cast(x).dtype.element_ty and cast(x).dtype == cast(y).dtype
    blocks = [cast(condition, BOOL), *((x, y) if are_pointers else promoted(x, y))]
    return apply(np.where, *blocks, dtype=blocks[1].dtype, shape=common_shape(*blocks))


def _widened(x: Block, floats_too: bool) -> Block:
    """Reductions count in at least 32 bits."""
    (x,) = promoted(x)
    if x.dtype.numpy.itemsize >= 4 or (x.dtype.is_floating() and not floats_too):
        return x
    return cast(x, FLOAT32 if x.dtype.is_floating() else INT32)


def _fold(name: str, x: np.ndarray, axis: int, dtype: np.dtype) -> Any:
    return _FOLDS[name](x, axis).astype(dtype)


def _reduce(name: str, input: Block, axis: int | None, keep_dims: bool) -> Block:
    x = ravel(input) if constant(axis) is None else input
    along = _axis(axis or 0, len(x.shape))
    dtype = INT32 if name.startswith("arg") else x.dtype
    result = apply(_fold, name, x, along, dtype.numpy, dtype=dtype, shape=x.shape[:along] + x.shape[along + 1 :])
    if not keep_dims:
        return result
    return reshape(result, *(1 for _ in input.shape)) if axis is None else expand_dims(result, along)


def _sum(input: Block, axis: int | None = None, keep_dims: bool = False, dtype: DType | None = None) -> Block:
    return _reduce("sum", cast(input, dtype) if dtype else _widened(input, floats_too=False), axis, keep_dims)


def _extreme(
    name: str, input: Block, axis: int | None = None, return_indices: bool = False, *, keep_dims: bool = False
) -> Any:
    values = _reduce(name, _widened(input, floats_too=True), axis, keep_dims)
    return (values, _reduce(f"arg{name}", input, axis, keep_dims)) if return_indices else values


def cumsum(input: Block, axis: int = 0) -> Block:
    x = _widened(input, floats_too=False)
    return apply(np.cumsum, x, _axis(axis, len(x.shape)), x.dtype.numpy, dtype=x.dtype, shape=x.shape)


def softmax(x: Block, dim: int | None = None, keep_dims: bool = False) -> Block:
    weights = _mathematical("exp", binary(operator.sub, x, _extreme("max", x, dim or 0, keep_dims=keep_dims)))
    return binary(operator.truediv, weights, _sum(weights, dim or 0, keep_dims))


def sigmoid(x: Block) -> Block:
    return binary(operator.truediv, 1, binary(operator.add, 1, _mathematical("exp", binary(operator.sub, 0, x))))


def dot(
    input: Block,
    other: Block,
    acc: Block | None = None,
    input_precision: str | None = None,
    allow_tf32: bool | None = None,
    *,
    out_dtype: DType = FLOAT32,
) -> Block:
    a, b = promoted(input)[0], promoted(other)[0]
    if input_precision is not None and allow_tf32 is not None:
        raise ValueError("Only one of input_precision and allow_tf32 can be specified")
    precision = (input_precision or ("ieee" if allow_tf32 is False else "tf32")).lower()
    if precision not in ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"):
        raise ValueError(f"input_precision must be one such as 'ieee' or 'tf32'. Got {input_precision}")
    if a.dtype != b.dtype:
        raise TypeError(f"Both operands must be same dtype. Got {a.dtype} and {b.dtype}")
    if a.dtype.numpy.itemsize == 1:
        raise lacking("`tl.dot` of integers")
    if not a.dtype.is_floating():
        raise TypeError(f"Unsupported lhs dtype {a.dtype}")
    if len(a.shape) != len(b.shape) or len(a.shape) not in (2, 3):
        raise ValueError(f"Both inputs must be either 2D or 3D; (lhs: {list(a.shape)} vs rhs: {list(b.shape)})")
    if a.shape[-1] != b.shape[-2] or a.shape[:-2] != b.shape[:-2]:
        raise ValueError(f"the shapes {list(a.shape)} and {list(b.shape)} are not compatible for matmul")
    shape: Shape = (*a.shape[:-1], b.shape[-1])
    dtype = out_dtype if a.dtype.numpy == np.float16 else a.dtype
    acc = zeros(shape, dtype) if acc is None else cast(acc)
    if (acc.shape, acc.dtype) != (shape, dtype):
        raise ValueError(f"the accumulator is {acc}, but the product is {dtype}{list(shape)}")
    return apply(_FLOATS.dot, a, b, acc, precision == "tf32", dtype=dtype, shape=shape)


def cdiv(x: Any, div: Any) -> Block:
    return cast(binary(operator.floordiv, binary(operator.add, x, binary(operator.sub, div, 1)), div))


def device_print(prefix: str, *args: Any) -> None:
    if not isinstance(prefix, str):
        raise TypeError(f"{prefix} is not string")
    label = prefix.strip().removesuffix(":") + ":" * bool(args)
    current().do(f"print({', '.join(map(name_of, [label, *map(cast, args)]))})")


def static_assert(cond: bool, msg: str = "") -> None:
    if not constant(cond):
        raise AssertionError(f"static_assert failed: {msg}")


_OWN: list[Callable[..., Any]] = [
    program_id,
    num_programs,
    arange,
    full,
    zeros,
    zeros_like,
    reshape,
    ravel,
    expand_dims,
    broadcast_to,
    permute,
]
_OWN += [trans, maximum, minimum, where, cumsum, softmax, sigmoid, dot, cdiv, device_print, static_assert]
MATHEMATICAL = ("exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sin", "cos", "erf", "floor", "ceil")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **ACCESSES,
    **{function.__name__: function for function in _OWN},
    **{name: partial(_mathematical, name) for name in MATHEMATICAL},
    "abs": lambda x: _elementwise(np.abs, x),
    "fma": lambda x, y, z: _elementwise(ON_FLOATS["fma"], x, y, z),
    "clamp": lambda x, min, max: minimum(maximum(x, min), max),
    "cast": lambda input, dtype: cast(input, dtype),
    "sum": _sum,
    "max": partial(_extreme, "max"),
    "min": partial(_extreme, "min"),
    "argmax": lambda input, axis, *, keep_dims=False: _reduce("argmax", input, axis, keep_dims),
    "argmin": lambda input, axis, *, keep_dims=False: _reduce("argmin", input, axis, keep_dims),
    "static_print": lambda *values: None,  # what a compiler prints is not shown
    "device_assert": lambda cond, msg="": None,  # Triton keeps it only when debugging
    "debug_barrier": lambda: None,
    "assume": lambda cond: None,
    **dict.fromkeys(("multiple_of", "max_contiguous", "max_constancy"), lambda input, values: input),
}
