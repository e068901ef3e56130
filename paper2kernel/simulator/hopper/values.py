"""What a warp group holds in registers: numpy arrays with Triton's arithmetic."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np
import triton.language as tl

from ..running.integers import INTEGER_OPERATIONS

NUMPY = {
    tl.int1: np.dtype(bool),
    tl.int32: np.dtype(np.int32),
    tl.uint32: np.dtype(np.uint32),
    tl.int64: np.dtype(np.int64),
    tl.uint64: np.dtype(np.uint64),
    tl.float16: np.dtype(np.float16),
    tl.bfloat16: np.dtype(ml_dtypes.bfloat16),
    tl.float32: np.dtype(np.float32),
}
TRITON = {numpy: triton for triton, numpy in NUMPY.items()}

_TOWARDS_ZERO = {np.remainder: INTEGER_OPERATIONS["arith.remsi"], np.floor_divide: INTEGER_OPERATIONS["arith.divsi"]}


class Tensor(np.lib.mixins.NDArrayOperatorsMixin):
    type = SimpleNamespace(layout=None)

    def __init__(self, array: Any) -> None:
        self.array = np.asarray(array)
        self.shape = list(self.array.shape)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **out: Any) -> "Tensor":
        """`out` is ignored, so that x += 1 makes a new value."""
        return apply(_TOWARDS_ZERO.get(ufunc, ufunc), *operands)

    def __bool__(self) -> bool:
        return bool(self.array)

    def __index__(self) -> int:
        return self.array.__index__()

    def __getitem__(self, axes: Any) -> "Tensor":
        return Tensor(self.array[axes])

    @property
    def dtype(self) -> tl.dtype:
        return TRITON[self.array.dtype]

    def to(self, dtype: tl.dtype) -> "Tensor":
        return Tensor(self.array.astype(NUMPY[dtype]))

    def reshape(self, shape: Sequence[int]) -> "Tensor":
        return Tensor(self.array.reshape(shape))

    def permute(self, axes: Sequence[int]) -> "Tensor":
        return Tensor(self.array.transpose(axes))


def apply(function: Callable[..., Any], *operands: Any) -> Tensor:
    """`function` of tensors and Python numbers. Results have 32 bits unless a tensor among the operands has 64."""
    arrays = [x.array if isinstance(x, Tensor) else x for x in operands]
    result = np.asarray(function(*arrays))
    if result.dtype == np.float64:
        result = result.astype(np.float32)
    elif result.dtype == np.int64 and not any(getattr(x, "dtype", None) == np.int64 for x in arrays):
        result = result.astype(np.int32)
    return Tensor(result)


def exp2(x: np.ndarray) -> np.ndarray:
    """As the GPU's, it flushes subnormal results to zero."""
    y = np.exp2(x)
    return np.where(y < np.finfo(np.float32).tiny, 0, y)


def pack(x: np.ndarray, dtype: tl.dtype) -> np.ndarray:
    """Each pair of neighbours, rounded to 16 bits, as one word and a zero."""
    words = np.zeros(x.shape, np.int32)
    words[:, ::2] = np.ascontiguousarray(x.astype(NUMPY[dtype])).view(np.int32)
    return words


def unpack(words: np.ndarray, dtype: tl.dtype) -> np.ndarray:
    return np.ascontiguousarray(words[:, ::2]).view(NUMPY[dtype])
