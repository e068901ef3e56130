"""The softmax family's arguments, read as PyTorch reads them."""

import functools
import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..impl.attention.checks import FLOATS
from .devices import require_float_tensor

Result = TypeVar("Result")

_SPELLINGS = {"input": "x", "axis": "dim", "keepdims": "keepdim"}  # the last two are numpy's, which PyTorch takes too


def with_torchs_names(function: Callable[..., Result]) -> Callable[..., Result]:
    """Let the function be called with `input=` for `x=`, and so on."""

    @functools.wraps(function)
    def renaming(*args: Any, **kwargs: Any) -> Result:
        for spelling in kwargs:
            if spelling in _SPELLINGS:
                if (name := _SPELLINGS[spelling]) in kwargs:
                    raise TypeError(f"{function.__name__}() got both {name} and {spelling}, which are one argument")
                return renaming(*args, **{name if key == spelling else key: kwargs[key] for key in kwargs})
        return function(*args, **kwargs)

    return renaming


def cast(x: Tensor, dtype: torch.dtype | None, out: Tensor | None) -> Tensor:
    """x, checked, in the result's dtype. Unless the call fixes that, autocast makes it float32 on a GPU."""
    if dtype is not None:
        if dtype not in FLOATS:
            raise TypeError(f"dtype must be None, torch.float32, torch.float16 or torch.bfloat16, not {dtype!r}")
        x = x.to(dtype) if isinstance(x, Tensor) else x
    require_float_tensor("x", x)
    if dtype is None and out is None and x.is_cuda and torch.is_autocast_enabled("cuda"):
        return x.float()
    return x


def require_out(out: Tensor, x: Tensor, dtypes: Sequence[torch.dtype]) -> None:
    require_float_tensor("out", out)
    if out.dtype not in dtypes:
        raise TypeError(f"out must have the result's dtype, {x.dtype}, not {out.dtype}")
    if out.device != x.device:
        raise ValueError(f"out must be on x's device, {x.device}, not {out.device}")
    if torch.is_grad_enabled() and (x.requires_grad or out.requires_grad):
        raise ValueError("out must be None when a gradient is needed, as in PyTorch")


def written(result: Tensor, out: Tensor | None) -> Tensor:
    """Multiplying by 1 copies exactly, and follows PyTorch's rules for resizing `out`."""
    return result if out is None else torch.mul(result, 1, out=out)


def axis(x: Tensor, dim: Any) -> int:
    if type(dim) is not int:
        require_int("dim", dim)
    count = x.ndim or 1
    if not -count <= dim < count:
        raise ValueError(f"dim must be from {-count} to {count - 1} for x of shape {tuple(x.shape)}, not {dim}")
    return int(dim) % count


def axes(x: Tensor, dims: Sequence[int]) -> list[int]:
    """Distinct axes, in order. As in PyTorch's reductions, none means all."""
    found = sorted(axis(x, dim) for dim in dims or range(x.ndim or 1))
    if len(set(found)) < len(found):
        raise ValueError(f"dim must not name an axis twice, as {dims} does")
    return found


def implicit_axis(x: Tensor, stacklevel: int) -> int:
    """What `torch.nn.functional.softmax` takes `dim=None` to mean."""
    dim = 0 if x.ndim in (0, 1, 3) else 1
    warnings.warn(f"dim=None is deprecated in PyTorch; here it means dim={dim}", stacklevel=stacklevel + 1)
    return dim


def require_int(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, torch.SymInt, Integral)):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
