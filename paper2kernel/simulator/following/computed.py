"""PyTorch's operators that are computed directly. Each takes the arguments of ATen's, with `Reals` for tensors.

A truth value or an index is a number like any other here, since in exact mode it may depend on the inputs.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..numbers.reals import Axes, Reals

_SORTED = 2048  # entries in a row


def _axes(x: Reals, dim: Any) -> Axes:
    return None if x.ndim == 0 or dim in (None, []) else dim if isinstance(dim, int) else tuple(dim)


def _reduction(name: str) -> Callable[..., Reals]:
    return lambda x, dim=None, keepdim=False, dtype=None: getattr(x, name)(_axes(x, dim), keepdims=keepdim)


def _moments(*names: str) -> Callable[..., Any]:
    def compute(x: Reals, dim: Any = None, *, correction: float | None = None, keepdim: bool = False) -> Any:
        spread = getattr(x, names[0])(_axes(x, dim), 1 if correction is None else correction, keepdim)
        return (spread, x.mean(_axes(x, dim), keepdim)) if "mean" in names else spread

    return compute


def _argmax(x: Any, dim: int | None = None, keepdim: bool = False) -> Reals:
    """The first place of the largest, by a tournament."""
    rows = x.reshape(-1) if dim is None or x.ndim == 0 else np.moveaxis(x, dim, 0)
    places = Reals(x.domain, x.domain.numbers(np.indices(rows.shape)[0].astype(float)))
    while len(rows) > 1:
        end = len(rows) // 2 * 2
        left, right = rows[0:end:2], rows[1:end:2]
        winners = x.choose(right > left, places[1:end:2], places[0:end:2])
        rows = np.concatenate([left.apply("max", right), rows[end:]])
        places = np.concatenate([winners, places[end:]])  # type: ignore[assignment]
    return places[0]


def _extreme(sign: int) -> Callable[..., Any]:
    def compute(x: Reals, dim: Any = None, keepdim: bool = False) -> Any:
        if isinstance(dim, Reals):
            return x.apply("max" if sign > 0 else "min", dim)
        value = (x.max if sign > 0 else x.min)(_axes(x, dim))
        return value if dim is None else (value, _argmax(x if sign > 0 else -x, dim))

    return compute


def _sort(x: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> tuple[Any, np.ndarray]:
    rows = np.moveaxis(-x if descending else x, dim, -1)
    if (n := rows.shape[-1]) > _SORTED:
        raise Unsupported(f"the simulator sorts at most {_SORTED:,} unknown numbers in a row, not {n:,}")
    i, j = np.triu_indices(n, 1)
    before = np.zeros((*rows.shape, n), bool)
    before[..., i, j] = x.domain.function("le", None)(rows[..., i].values, rows[..., j].values)
    before[..., j, i] = ~before[..., i, j]
    order = np.moveaxis(before.sum(-2).argsort(-1, kind="stable"), -1, dim)
    return np.take_along_axis(x, order, dim), order


def _topk(x: Reals, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return tuple(np.take(part, range(k), dim) for part in _sort(x, dim, largest))


def _divide(a: Reals, b: Any, rounding_mode: str | None = None) -> Any:
    return (a / b).apply(rounding_mode) if rounding_mode else a / b


def _equal(a: Reals, b: Reals) -> bool:
    return a.shape == b.shape and all(np.ravel(a == b))


def _item(x: Reals) -> float:
    if (value := x.domain.fixed(x.values)) is None:
        raise Unsupported("an unknown number cannot become a Python float, as by torch's item")
    return value.item()


def _added_product(c: Reals, a: Reals, b: Reals, beta: float = 1, alpha: float = 1) -> Any:
    return (a @ b) * alpha + (c * beta if beta else 0)


def _joined(parts: list[Reals], dim: int = 0) -> Any:
    return np.concatenate([x for x in parts if x.shape != (0,)] or parts, dim)  # torch skips those, whatever the rank


_SAME = "abs neg exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sin cos tan asin atan sinh cosh tanh asinh acosh atanh"
_SAME += " erf erfc floor ceil trunc maximum minimum hypot copysign"
_RENAMED = {"reciprocal": "rcp", "fmax": "max", "fmin": "min", "clamp_min": "max", "clamp_max": "min"}
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": operator.invert}

ON_OPEN_INTEGERS: dict[str, Callable[..., Any]] = {
    "add": lambda a, b, alpha=1: a + b * alpha,
    "sub": lambda a, b, alpha=1: a - b * alpha,
    "rsub": lambda a, b, alpha=1: b - a * alpha,
    "mul": operator.mul,
    "div": _divide,
    "sum": _reduction("sum"),
    "where": lambda mask, a, b: mask.choose(mask != 0, a, b),
    "masked_fill": lambda x, mask, value: x.choose(mask != 0, value, x),
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{
        f"{kind}_{name}": lambda *masks, combine=combine: combine(*(mask != 0 for mask in masks))
        for kind in ("logical", "bitwise")
        for name, combine in _LOGIC.items()
    },
}
"""These can also take integers that depend on the inputs, and need not know which they are."""

COMPUTED: dict[str, Callable[..., Any]] = {
    **ON_OPEN_INTEGERS,
    **{
        name: lambda x, *others, function=function: x.apply(function, *others)
        for name, function in ({name: name for name in _SAME.split()} | _RENAMED).items()
    },
    **{name: _reduction(name.removeprefix("a")) for name in ("mean", "prod", "amax", "amin")},
    **{name: _moments(*name.split("_")) for name in ("var", "std", "var_mean", "std_mean")},
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), operator.matmul),
    **dict.fromkeys(("addmm", "baddbmm", "addmv"), _added_product),
    **dict.fromkeys(("sign", "sgn"), np.sign),
    "pow": operator.pow,
    "round": lambda x, decimals=0: (x * 10**decimals).apply("rint") / 10**decimals,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: x.apply("max", 0),
    "clamp": Reals.clip,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == np.inf,
    "nan_to_num": lambda x, nan=0, posinf=None, neginf=None: reduce(
        lambda y, end: y.choose(x == end[0], np.sign(end[0]) * 3.4028235e38 if end[1] is None else end[1], y),
        ((np.inf, posinf), (-np.inf, neginf)),
        x.choose(x != x, nan or 0, x),
    ),
    "cumsum": lambda x, dim, dtype=None: x.cumsum(dim if x.ndim else None),
    "cumprod": lambda x, dim, dtype=None: x.cumprod(dim if x.ndim else None),
    "max": _extreme(1),
    "min": _extreme(-1),
    "argmax": _argmax,
    "argmin": lambda x, dim=None, keepdim=False: _argmax(-x, dim),
    "sort": _sort,
    "topk": _topk,
    "cat": _joined,
    "stack": lambda parts, dim=0: np.stack(parts, dim),
    "fill": lambda x, value: value,
    "zero": lambda x: 0,
    "equal": _equal,
    "_local_scalar_dense": _item,
}
