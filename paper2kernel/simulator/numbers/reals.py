"""The arrays that a formula computes with: numpy's notation over a symbolic domain's numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..running.ir import Array
from .conditions import Condition
from .einsum import einsum
from .symbolic import Symbolic

_UFUNCS = {
    **{name: name for name in ("add", "exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "tanh", "sin", "cos")},
    **{name: name for name in ("tan", "sinh", "cosh", "log10", "hypot", "floor", "ceil", "trunc", "rint", "copysign")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "tan", "sinh", "cosh", "tanh")},
    "power": "pow",
    "reciprocal": "rcp",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "absolute": "abs",
    "erf": "erf",
    "maximum": "max",
    "minimum": "min",
}
_COMPARISONS = {"equal": "eq", "less": "lt", "greater": "gt", "less_equal": "le", "greater_equal": "ge"}
_METHODS = {np.sum, np.prod, np.mean, np.var, np.std, np.max, np.min, np.cumsum, np.cumprod, np.clip}
_REARRANGING = {np.reshape, np.transpose, np.swapaxes, np.moveaxis, np.broadcast_to, np.expand_dims, np.squeeze}
_REARRANGING |= {np.repeat, np.tile, np.flip, np.take, np.take_along_axis, np.roll, np.diagonal, np.ravel}
Axes = int | tuple[int, ...] | None


class Reals(np.lib.mixins.NDArrayOperatorsMixin):
    """An array of real numbers that depend on a launcher's inputs.

    It has numpy's arithmetic, comparisons, `@`, indexing, elementary functions, the common reductions, `cumsum`,
    `einsum`, `where`, and the functions that only rearrange. A float in a formula is rounded to fp32, as a kernel's is.
    """

    def __init__(self, domain: Symbolic, values: Array) -> None:
        self.domain, self.values = domain, np.asarray(values, domain.dtype)

    @classmethod
    def of(cls, domain: Symbolic, x: Any) -> "Reals":
        """`x` itself, or the constants that it holds."""
        if isinstance(x, Reals):
            return x
        if _is_open(x := np.asarray(x)):
            return cls(domain, domain.where(x, *(domain.numbers(np.array(value)) for value in (1.0, 0.0))))
        return cls(domain, domain.constant(x.astype(np.float32)))

    def apply(self, name: str, *others: Any) -> "Reals":
        """One of the domain's functions, of this array and the others."""
        return self._like(self.domain.function(name, None)(self.values, *map(self._values_of, others)))

    def choose(self, mask: Any, a: Any, b: Any) -> "Reals":
        """`np.where`, whatever a and b are."""
        return self._like(self.domain.where(mask, self._values_of(a), self._values_of(b)))

    def _values_of(self, x: Any) -> np.ndarray:
        return Reals.of(self.domain, x).values

    def _like(self, values: Array) -> "Reals":
        return Reals(self.domain, values)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def ndim(self) -> int:
        return self.values.ndim

    @property
    def T(self) -> "Reals":
        return self._like(self.values.T)

    @property
    def mT(self) -> "Reals":
        return self.swapaxes(-1, -2)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> "Reals":
        parts = index if isinstance(index, tuple) else (index,)
        return self._like(self.values[tuple(part.astype(bool) if _is_open(part) else part for part in parts)])

    def __bool__(self) -> bool:
        raise Unsupported("a formula cannot branch on an unknown number; use np.where")

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise Unsupported("a formula's unknown numbers cannot become a plain numpy array")

    def reshape(self, *shape: Any) -> "Reals":
        return self._like(self.values.reshape(*shape))

    def swapaxes(self, a: int, b: int) -> "Reals":
        return self._like(self.values.swapaxes(a, b))

    def sum(self, axis: Axes = None, keepdims: bool = False) -> "Reals":
        return self._reduced("add", axis, keepdims)

    def max(self, axis: Axes = None, keepdims: bool = False) -> "Reals":
        return self._reduced("max", axis, keepdims)

    def min(self, axis: Axes = None, keepdims: bool = False) -> "Reals":
        return -(-self).max(axis, keepdims)

    def prod(self, axis: Axes = None, keepdims: bool = False) -> "Reals":
        return self._reduced("mul", axis, keepdims)

    def var(self, axis: Axes = None, ddof: float = 0, keepdims: bool = False) -> "Reals":
        total = (np.square(self - self.mean(axis, keepdims=True))).sum(axis, keepdims)
        return total / (self.values.size // math.prod(total.shape) - ddof)

    def std(self, axis: Axes = None, ddof: float = 0, keepdims: bool = False) -> "Reals":
        return self.var(axis, ddof, keepdims).apply("sqrt")

    def clip(self, min: Any = None, max: Any = None) -> "Reals":
        raised = self if min is None else self.apply("max", min)
        return raised if max is None else raised.apply("min", max)

    def cumsum(self, axis: int | None = None) -> "Reals":
        return self._scanned("add", axis)

    def cumprod(self, axis: int | None = None) -> "Reals":
        return self._scanned("mul", axis)

    def _scanned(self, name: str, axis: int | None) -> "Reals":
        rows = np.moveaxis(self.values.ravel() if axis is None else self.values, axis or 0, 0).copy()
        for reach in (1 << level for level in range((len(rows) - 1).bit_length())):
            rows[reach:] = self.domain.function(name, None)(rows[:-reach], rows[reach:])
        return self._like(np.moveaxis(rows, 0, axis or 0))

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "Reals":
        total = self.sum(axis, keepdims)
        return total / (self.values.size // math.prod(total.shape))

    def _reduced(self, name: str, axis: Axes, keepdims: bool) -> "Reals":
        axes = np.lib.array_utils.normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        values = self.values
        for one in sorted(axes, reverse=True):
            if name == "mul":
                values = np.take(self._like(values).cumprod(one).values, [-1], one).squeeze(one)
            else:
                values = self.domain.reduction(name, None)(values, one)
        return self._like(np.expand_dims(values, axes) if keepdims else values)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__
        if method == "__call__" and not kwargs:
            if name in _UFUNCS:
                return Reals.of(self.domain, inputs[0]).apply(_UFUNCS[name], *inputs[1:])
            if name in _COMPARISONS:
                return self.domain.function(f"open {_COMPARISONS[name]}", None)(*map(self._values_of, inputs))
            if name == "sign":
                return self.choose(self > 0, 1, self.choose(self < 0, -1, 0))
            if name == "not_equal":
                return ~np.equal(*inputs)
            if name == "matmul":
                return self._matmul(*map(self._values_of, inputs))
            if name == "square":
                return self * self
        raise Unsupported(f"a formula cannot use np.{name} like this")

    def _matmul(self, a: np.ndarray, b: np.ndarray) -> "Reals":
        left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
        if left.shape[-1] != right.shape[-2]:
            raise ValueError(f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
        dropped = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
        return self._like(self.domain.matmul(left, right).squeeze(dropped))

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        first, *rest = args
        if function in _METHODS and not kwargs.keys() & {"dtype", "out", "where", "initial"}:
            return getattr(Reals.of(self.domain, first), function.__name__)(*rest, **kwargs)
        if function is np.einsum and isinstance(first, str):
            return einsum(first, [Reals.of(self.domain, x) for x in rest])
        if function in (np.tril, np.triu):
            return self.choose(function(np.ones(self.shape[-2:], bool), *rest, **kwargs), self, 0)
        if function in (np.shape, np.ndim):
            return function(self.values)
        if function in _REARRANGING:
            return self._like(function(first.values, *rest, **kwargs))
        if function in (np.stack, np.concatenate):
            return self._like(function([self._values_of(x) for x in first], *rest, **kwargs))
        if function is np.where:
            return self.choose(first != 0 if isinstance(first, Reals) else first, *rest)
        raise Unsupported(f"a formula cannot use np.{function.__name__}" + " like this" * (function in _METHODS))


def _is_open(x: Any) -> bool:
    """Whether x is a mask whose lanes depend on the inputs."""
    return isinstance(x, np.ndarray) and x.dtype == object and any(isinstance(lane, Condition) for lane in x.flat)
