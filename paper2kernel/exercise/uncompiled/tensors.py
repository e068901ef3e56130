"""The little of PyTorch that a launcher may use: allocating tensors, describing them, and taking views of them."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, partialmethod
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..running import not_for_a_launcher
from .program import lacking

_answer: ContextVar[Path | None] = ContextVar("the file whose launcher is running", default=None)
_OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"]
_OTHER_OPERATORS = ["neg", "abs", "lt", "le", "gt", "ge", "eq", "ne", "setitem", "float", "int", "bool", "array"]


@contextmanager
def launcher_of(file: Path) -> Iterator[None]:
    token = _answer.set(file)
    try:
        yield
    finally:
        _answer.reset(token)


def _not_in_a_launcher(call: str) -> None:
    if file := _answer.get():
        raise not_for_a_launcher(call, file, traceback.extract_stack())


def refuse(name: str) -> NoReturn:
    """Any other call: against the rules in a launcher, and beyond the stand-in in the learner's own trials."""
    _not_in_a_launcher(f"`{name}`")
    raise lacking(f"PyTorch's `{name}`")


def _sizes(sizes: tuple[Any, ...]) -> tuple[int, ...]:
    return tuple(sizes[0]) if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes


def _on_cpu(device: Any) -> None:
    if device not in (None, "cpu"):
        raise RuntimeError(f"there is no device {device!r} here")


class Tensor:
    """A numpy array, with PyTorch's names."""

    device, is_cuda, requires_grad = "cpu", False, False

    def __init__(self, array: np.ndarray, storage: np.ndarray) -> None:
        self._array, self._storage = array, storage
        self.shape, self.ndim, self.dtype = array.shape, array.ndim, array.dtype

    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(self._refuse, name)

    def _refuse(self, name: str, *arguments: Any, **keywords: Any) -> NoReturn:
        refuse(name)

    def __repr__(self) -> str:
        return f"tensor({np.array2string(self._array, precision=4, separator=', ', prefix='tensor(')})"

    def __len__(self) -> int:
        return len(self._array)

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> Any:
        strides = tuple(stride // self._array.itemsize for stride in self._array.strides)
        return strides if dim is None else strides[dim]

    def dim(self) -> int:
        return self.ndim

    def numel(self) -> int:
        return self._array.size

    def element_size(self) -> int:
        return self._array.itemsize

    def data_ptr(self) -> int:
        return self._array.__array_interface__["data"][0]

    def storage_offset(self) -> int:
        return (self.data_ptr() - self.untyped_storage().data_ptr()) // self._array.itemsize

    def untyped_storage(self) -> Any:
        return SimpleNamespace(
            data_ptr=Tensor(self._storage, self._storage).data_ptr, nbytes=lambda: self._storage.nbytes
        )

    def is_contiguous(self) -> bool:
        return self._array.flags.c_contiguous

    def is_floating_point(self) -> bool:
        return self.dtype.kind == "f"

    def _view(self, name: str, array: np.ndarray) -> "Tensor":
        if array.size and not np.may_share_memory(array, self._storage):
            _not_in_a_launcher(f"`{name}`, which here makes a copy")
            return Tensor(array, array)
        return Tensor(array, self._storage)

    def __getitem__(self, index: Any) -> "Tensor":
        index = index if isinstance(index, tuple) else (index,)
        if any(isinstance(item, slice) and (item.step or 1) < 0 for item in index):
            raise ValueError("step must be greater than zero")
        return self._view("__getitem__", self._array[index if any(i is ... for i in index) else (*index, ...)])

    def reshape(self, *shape: Any) -> "Tensor":
        return self._view("reshape", self._array.reshape(_sizes(shape)))

    def view(self, *shape: Any) -> "Tensor":
        if not np.may_share_memory(self._array.reshape(_sizes(shape)), self._storage):
            raise RuntimeError("view size is not compatible with input tensor's size and stride")
        return self.reshape(*shape)

    def flatten(self) -> "Tensor":
        return self._view("flatten", self._array.reshape(-1))

    def view_as(self, other: "Tensor") -> "Tensor":
        return self.view(other.shape)

    def reshape_as(self, other: "Tensor") -> "Tensor":
        return self.reshape(other.shape)

    def permute(self, *dims: Any) -> "Tensor":
        return self._view("permute", self._array.transpose(_sizes(dims)))

    def transpose(self, dim0: int, dim1: int) -> "Tensor":
        return self._view("transpose", self._array.swapaxes(dim0, dim1))

    def t(self) -> "Tensor":
        return self._view("t", self._array.T)

    def unsqueeze(self, dim: int) -> "Tensor":
        return self._view("unsqueeze", np.expand_dims(self._array, dim))

    def squeeze(self, dim: int | None = None) -> "Tensor":
        return self if dim is not None and self.shape[dim] != 1 else self._view("squeeze", self._array.squeeze(dim))

    def expand(self, *sizes: Any) -> "Tensor":
        sizes = _sizes(sizes)
        shape = [self.shape[axis] if size == -1 else size for axis, size in enumerate(sizes, -len(sizes))]
        return self._view("expand", as_strided(self._array, shape, np.broadcast_to(self._array, shape).strides))

    def contiguous(self) -> "Tensor":
        return self if self.is_contiguous() else self._view("contiguous", self._array.copy())

    def to(self, target: Any = None, dtype: np.dtype | None = None, device: Any = None) -> "Tensor":
        dtype, device = (target, device) if isinstance(target, np.dtype) else (dtype, target or device)
        _on_cpu(device)
        return self._view("to", self._array.astype(dtype or self.dtype, copy=False))

    def detach(self) -> "Tensor":
        return self

    def fill_(self, value: Any) -> "Tensor":
        self._array[...] = value
        return self

    def numpy(self) -> np.ndarray:
        _not_in_a_launcher("`numpy`")
        return self._array

    def new_full(self, size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> "Tensor":
        return full(size, fill_value, dtype=dtype or self.dtype, device=device)

    def _new(self, value: Any, *size: Any, **options: Any) -> "Tensor":
        return self.new_full(_sizes(size), value, **options)

    T = property(t)
    nelement, ravel, cpu = numel, flatten, detach
    float, double = partialmethod(to, np.dtype("float32")), partialmethod(to, np.dtype("float64"))
    new_empty, new_zeros, new_ones = partialmethod(_new, None), partialmethod(_new, 0), partialmethod(_new, 1)
    zero_ = partialmethod(fill_, 0)


for _name in _OPERATORS + _OTHER_OPERATORS:
    _called = {"truediv": "div", "setitem": "__setitem__"}.get(_name, _name)
    for _side in ("", "r", "i") if _name in _OPERATORS else ("",):
        setattr(Tensor, f"__{_side}{_name}__", partialmethod(Tensor._refuse, _called))


def _allocated(shape: Any, strides: Any, value: Any, dtype: Any, device: Any) -> Tensor:
    """With no value, floats are NaN: fresh memory may hold zeros, or an earlier right answer."""
    _on_cpu(device)
    dtype = np.dtype(dtype or "float32")
    length = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True)) if all(shape) else 0
    storage = np.full(length, (np.nan if dtype.kind == "f" else 0) if value is None else value, dtype)
    return Tensor(as_strided(storage, shape, [stride * dtype.itemsize for stride in strides]), storage)


def _dense(shape: Any, order: Any) -> list[int]:
    """The strides of a tensor with no gaps. `order` lists its axes, the one with the smallest stride first."""
    strides, step = [0] * len(shape), 1
    for axis in order:
        strides[axis], step = step, step * max(shape[axis], 1)
    return strides


def full(size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    return _allocated(size, _dense(size, reversed(range(len(size)))), fill_value, dtype, device)


def full_like(input: Tensor, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    """As in PyTorch, it keeps the order of the strides, and the strides themselves if they leave no gaps."""
    shape, strides = input.shape, input.stride()
    dense = _dense(shape, sorted(range(input.ndim), key=lambda axis: (strides[axis] or np.inf, -axis)))
    has_no_gaps = all(size == 1 or a == b for size, a, b in zip(shape, dense, strides, strict=True))
    return _allocated(shape, strides if has_no_gaps else dense, fill_value, dtype or input.dtype, device)


def empty_strided(size: Any, stride: Any, *, dtype: Any = None, device: Any = None) -> Tensor:
    return _allocated(size, stride, None, dtype, device)


def tensor(array: np.ndarray) -> Tensor:
    """An array as a float32 tensor with the same strides."""
    return empty_strided(array.shape, Tensor(array, array).stride()).fill_(array)


def _for_trials(name: str, make: Callable[..., Any], *arguments: Any, dtype: Any = None, device: Any = None) -> Tensor:
    _not_in_a_launcher(f"`{name}`")
    values = np.asarray(make(*arguments))
    return full(
        values.shape, 0, dtype=dtype or (None if values.dtype.kind == "f" else values.dtype), device=device
    ).fill_(values)


def _filled(value: Any, *size: Any, **options: Any) -> Tensor:
    return full(_sizes(size), value, **options)


_FILLS = {"empty": None, "zeros": 0, "ones": 1}
_TRIALS: dict[str, Callable[..., Any]] = {
    "tensor": np.array,
    "arange": np.arange,
    "rand": lambda *size: np.random.default_rng(0).random(_sizes(size)),
    "randn": lambda *size: np.random.default_rng(0).standard_normal(_sizes(size)),
}
TORCH: dict[str, Any] = {
    "Tensor": Tensor,
    "Size": tuple,
    "device": str,
    "inf": np.inf,
    "nan": np.nan,
    "full": full,
    "full_like": full_like,
    "empty_strided": empty_strided,
    **{name: partial(_filled, value) for name, value in _FILLS.items()},
    **{f"{name}_like": partial(full_like, fill_value=value) for name, value in _FILLS.items()},
    **{name: partial(_for_trials, name, make) for name, make in _TRIALS.items()},
    **{
        name: getattr(Tensor, name)
        for name in ("numel", "t", "transpose", "permute", "reshape", "squeeze", "unsqueeze")
    },
    **{name: np.dtype(name) for name in ("float16", "float32", "float64", "int32", "int64", "bool")},
    "half": np.dtype("float16"),
    "float": np.dtype("float32"),
    "double": np.dtype("float64"),
    "long": np.dtype("int64"),
    "cuda": SimpleNamespace(is_available=lambda: False),
}
