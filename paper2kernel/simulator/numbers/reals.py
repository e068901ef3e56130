"""The arrays that a formula computes with: numpy's notation over a symbolic domain's numbers."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..running.ir import Array
from .symbolic import Symbolic

_UFUNCS = {
    **{name: name for name in ("add", "exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "tanh", "sin", "cos")},
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "absolute": "abs",
    "erf": "erf",
    "maximum": "max",
    "minimum": "min",
    "equal": "eq",
    "less": "lt",
    "greater": "gt",
    "less_equal": "le",
    "greater_equal": "ge",
}
_REARRANGING = {np.reshape, np.transpose, np.swapaxes, np.moveaxis, np.broadcast_to, np.expand_dims, np.squeeze}
_REARRANGING |= {np.repeat, np.tile, np.flip, np.take, np.take_along_axis}
Axes = int | tuple[int, ...] | None


class Reals(np.lib.mixins.NDArrayOperatorsMixin):
    """An array of real numbers that depend on a launcher's inputs.

    It has numpy's arithmetic, comparisons, `@`, indexing, elementary functions, `sum`, `mean`, `max`, `where`, `stack`,
    `concatenate`, and the functions that only rearrange. A float in a formula is rounded to fp32, as a kernel's is.
    """

    def __init__(self, domain: Symbolic, values: Array) -> None:
        self.domain, self.values = domain, np.asarray(values, domain.dtype)

    @classmethod
    def of(cls, domain: Symbolic, x: Any) -> "Reals":
        """`x` itself, or the constants that it holds."""
        return x if isinstance(x, Reals) else cls(domain, domain.constant(np.asarray(x).astype(np.float32)))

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
        return self._like(self.values[index])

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

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "Reals":
        total = self.sum(axis, keepdims)
        return total / (self.values.size // math.prod(total.shape))

    def _reduced(self, name: str, axis: Axes, keepdims: bool) -> "Reals":
        axes = np.lib.array_utils.normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        values = self.values
        for one in sorted(axes, reverse=True):
            values = self.domain.reduction(name, None)(values, one)
        return self._like(np.expand_dims(values, axes) if keepdims else values)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__
        if method == "__call__" and not kwargs:
            if name in _UFUNCS:
                result = self.domain.function(_UFUNCS[name], None)(*map(self._values_of, inputs))
                return result if result.dtype == np.bool_ else self._like(result)
            if name == "not_equal":
                return ~np.equal(*inputs)
            if name == "matmul":
                return self._matmul(*map(self._values_of, inputs))
            if name == "square":
                return self * self
            if name == "power" and np.isscalar(inputs[1]) and 2 * inputs[1] in range(-32, 33):  # type: ignore[operator]
                return self._power(inputs[1])
        raise Unsupported(f"a formula cannot use np.{name} like this")

    def _power(self, n: Any) -> Any:
        if n < 0:
            return 1 / self._power(-n)
        factors = [self] * int(n) + [np.sqrt(self)] * (n != int(n))
        return reduce(np.multiply, factors) if factors else Reals.of(self.domain, np.ones(self.shape))

    def _matmul(self, a: np.ndarray, b: np.ndarray) -> "Reals":
        left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
        if left.shape[-1] != right.shape[-2]:
            raise ValueError(f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
        dropped = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
        return self._like(self.domain.matmul(left, right).squeeze(dropped))

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        first, *rest = args
        if function in (np.sum, np.max, np.mean):
            return getattr(self, function.__name__)(*rest, **kwargs)
        if function in (np.shape, np.ndim):
            return function(self.values)
        if function in _REARRANGING:
            return self._like(function(first.values, *rest, **kwargs))
        if function in (np.stack, np.concatenate):
            return self._like(function([self._values_of(x) for x in first], *rest, **kwargs))
        if function is np.where:
            return self._like(np.where(first, *map(self._values_of, rest)))
        raise Unsupported(f"a formula cannot use np.{function.__name__}")
